---
# Source: raftup-operator/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "raftup-operator"
  namespace: "raftup-system"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"

---
# Source: raftup-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "raftup-operator"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hostvolumes.raftup.dev]
    verbs: [get, watch, create, patch, update]
  # Trimming status.storedVersions.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    resourceNames: [hostvolumes.raftup.dev]
    verbs: [update]
  # The volume controllers.
  - apiGroups: [raftup.dev]
    resources: [hostvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [raftup.dev]
    resources: [hostvolumes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]

---
# Source: raftup-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "raftup-operator"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "raftup-operator"
subjects:
  - kind: ServiceAccount
    name: "raftup-operator"
    namespace: "raftup-system"

---
# Source: raftup-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "raftup-operator"
  namespace: "raftup-system"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
rules:
  # The webhook's certificates. Server-side apply creates under the name limit.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [raftup-operator-certificates]
    verbs: [get, watch, create, patch, update]
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["raftup-operator"]
    verbs: [get, update]

---
# Source: raftup-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "raftup-operator"
  namespace: "raftup-system"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "raftup-operator"
subjects:
  - kind: ServiceAccount
    name: "raftup-operator"
    namespace: "raftup-system"

---
# Source: raftup-operator/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: "raftup-operator"
  namespace: "raftup-system"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
spec:
  selector:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
  ports:
    - name: conversion-webhook
      protocol: TCP
      port: 8443
      targetPort: webhook
    - name: metrics
      protocol: TCP
      port: 8080
      targetPort: metrics

---
# Source: raftup-operator/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "raftup-operator"
  namespace: "raftup-system"
  labels:
    app.kubernetes.io/name: raftup-operator
    app.kubernetes.io/instance: "raftup-operator"
spec:
  replicas: 1
  # A new replica serves conversion before an old one stops.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: raftup-operator
      app.kubernetes.io/instance: "raftup-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: raftup-operator
        app.kubernetes.io/instance: "raftup-operator"
    spec:
      serviceAccountName: "raftup-operator"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "raftup.local/pause:1"
          imagePullPolicy: IfNotPresent
          command: [/opt/raftup/bin/raftup, operator, run]
          args:
            - --certificate-lifetime=8760h
          env:
            - name: OPERATOR_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: OPERATOR_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: OPERATOR_SERVICE_NAME
              value: "raftup-operator"
          ports:
            # A container port's name has at most 15 characters.
            - name: webhook
              containerPort: 8443
            - name: metrics
              containerPort: 8080
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          # A kubelet that has just started puts the first probe off by up to a period.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 15
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # New connections arrive until the Service's routes have changed.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: executable
              mountPath: /opt/raftup/bin
              readOnly: true
      volumes:
        - name: executable
          hostPath:
            path: /opt/raftup/bin
            type: Directory
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: raftup-operator
              app.kubernetes.io/instance: "raftup-operator"
      priorityClassName: "system-cluster-critical"
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      tolerations:
        - effect: NoSchedule
          operator: Exists
