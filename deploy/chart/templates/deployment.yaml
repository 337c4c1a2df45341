apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "raftup.operatorMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new replica serves conversion before an old one stops.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "raftup.operatorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "raftup.operatorLabels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "raftup.fullname" . | quote }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "raftup.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/raftup/bin/raftup, operator, run]
          args:
            - --certificate-lifetime={{ .Values.certificateLifetime }}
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
              value: {{ include "raftup.fullname" . | quote }}
            {{- if not .Values.crdMaintenance }}
            - name: DISABLE_CRD_MAINTENANCE
              value: "true"
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if .Values.nodeExecutable }}
          volumeMounts:
            - name: executable
              mountPath: /opt/raftup/bin
              readOnly: true
      volumes:
        - name: executable
          hostPath:
            path: /opt/raftup/bin
            type: Directory
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "raftup.operatorLabels" . | nindent 14 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "raftup.operatorMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "raftup.operatorLabels" . | nindent 6 }}
{{- end }}
