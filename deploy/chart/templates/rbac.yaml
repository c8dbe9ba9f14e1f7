{{- $name := include "trimsail.fullname" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "trimsail.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "trimsail.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $admin := dict "root" . "name" (printf "%s-lease" $name) "namespace" .Release.Namespace }}
{{- include "trimsail.grant" (set $admin "rules" (include "trimsail.adminRules" .)) }}
{{- $readers := dict "root" . "name" (printf "%s-lease-reader" $name) "namespace" .Release.Namespace "group" "system:authenticated" }}
{{- include "trimsail.grant" (set $readers "rules" (include "trimsail.leaseReaderRules" .)) }}

{{- $namespaces := list }}
{{- $clusterWide := false }}
{{- range include "trimsail.hosts" . | fromJsonArray }}
  {{- if .watchNamespaces }}{{ $namespaces = concat $namespaces .watchNamespaces }}{{ else }}{{ $clusterWide = true }}{{ end }}
{{- end }}
{{- if $clusterWide }}
  {{- include "trimsail.grant" (dict "root" . "name" $name "rules" (include "trimsail.clusterRules" .)) }}
{{- else }}
  {{- range $namespaces }}
    {{- include "trimsail.grant" (dict "root" $ "name" $name "namespace" . "rules" (include "trimsail.namespaceRules" $)) }}
  {{- end }}
{{- end }}
{{- end }}
