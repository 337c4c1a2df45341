{{- define "raftup.monitorLabels" -}}
app.kubernetes.io/name: raftup-monitor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- if .Values.monitor.enabled }}
{{- $name := printf "%s-monitor" (include "raftup.fullname" .) }}
{{- /* Two namespaces may each have a release of one name. */}}
{{- $role := printf "%s:%s" .Release.Namespace $name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, events, persistentvolumeclaims]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $role }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ quote .Release.Namespace }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
spec:
  selector:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.monitor.metricsPort }}
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "raftup.monitorLabels" . | nindent 4 }}
spec:
  # A history has one writer.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "raftup.monitorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "raftup.monitorLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: monitor
          image: {{ include "raftup.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/opt/raftup/bin/raftup, monitor]
          args:
            - {{ printf "--cluster=%s" .Values.monitor.cluster | quote }}
            - --interval={{ .Values.monitor.interval }}
            - --sink=prometheus
            - --sink-opt=listen=:{{ .Values.monitor.metricsPort }}
            {{- range .Values.monitor.args }}
            - {{ quote . }}
            {{- end }}
          env:
            # Also tells `raftup why` and `raftup dashboard` under kubectl exec where to look.
            - name: RAFTUP_HISTORY
              value: /history/history.db
            - name: SQLITE_TMPDIR
              value: /history
          ports:
            - name: metrics
              containerPort: {{ .Values.monitor.metricsPort }}
          readinessProbe:
            tcpSocket: {port: metrics}
            periodSeconds: 5
          resources:
            {{- toYaml .Values.monitor.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: history
              mountPath: /history
            {{- if .Values.nodeExecutable }}
            - name: executable
              mountPath: /opt/raftup/bin
              readOnly: true
            {{- end }}
      volumes:
        - name: history
          {{- with .Values.monitor.historyClaim }}
          persistentVolumeClaim:
            claimName: {{ quote . }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- if .Values.nodeExecutable }}
        - name: executable
          hostPath:
            path: /opt/raftup/bin
            type: Directory
        {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
