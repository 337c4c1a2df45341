{{/*
The objects' name. A release's name may hold dots, begin with a digit or be too
long for a Service. 50 characters leave room for a suffix.
*/}}
{{- define "raftup.fullname" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if not (contains "raftup" $name) -}}
{{- $name = printf "%s-raftup" $name -}}
{{- end -}}
{{- if not (regexMatch "^[a-z]" $name) -}}
{{- $name = printf "r-%s" $name -}}
{{- end -}}
{{- .Values.fullnameOverride | default ($name | trunc 50 | trimAll "-") -}}
{{- end -}}

{{- define "raftup.operatorLabels" -}}
app.kubernetes.io/name: raftup-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "raftup.operatorMetadata" -}}
name: {{ include "raftup.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "raftup.operatorLabels" . | nindent 2 }}
{{- end -}}

{{/* A values file gives a tag of digits as a float, which would print as 2.03e+07. */}}
{{- define "raftup.image" -}}
{{- $tag := .Values.image.tag -}}
{{- printf "%s:%v" .Values.image.repository (ternary $tag (int64 $tag) (kindIs "string" $tag)) | quote -}}
{{- end -}}
