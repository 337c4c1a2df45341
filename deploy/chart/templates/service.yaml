apiVersion: v1
kind: Service
metadata:
  {{- include "raftup.operatorMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "raftup.operatorLabels" . | nindent 4 }}
  ports:
    - name: conversion-webhook
      protocol: TCP
      port: 8443
      targetPort: webhook
    - name: metrics
      protocol: TCP
      port: 8080
      targetPort: metrics
