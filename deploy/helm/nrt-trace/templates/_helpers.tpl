{{/* SPDX-License-Identifier: Apache-2.0 */}}

{{/* A node has one daemon, so a cluster has one release, and the names do not depend on it. */}}
{{- define "selector" -}}
app.kubernetes.io/name: nrt-trace
{{- end }}

{{- define "labels" -}}
{{ include "selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* A value as it was typed. Helm reads a number in a file as a float, and would print 1073741824 as 1.073741824e+09. */}}
{{- define "text" }}{{ if kindIs "float64" . }}{{ toJson . }}{{ else }}{{ . }}{{ end }}{{ end }}

{{- define "image" -}}
{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:
{{- include "text" (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}

{{/* For the nodes that lack the label neuron.amazonaws.com/present. */}}
{{- define "neuronTypes" -}}
[inf2.xlarge, inf2.8xlarge, inf2.24xlarge, inf2.48xlarge,
 trn1.2xlarge, trn1.32xlarge, trn1n.32xlarge,
 trn2.3xlarge, trn2.48xlarge, trn2u.48xlarge,
 trn3.48xlarge, trn3n.48xlarge, trn3en.24xlarge, trn3s-es.48xlarge]
{{- end }}

{{/* With a dash in it, a pod could reach the claim as its ephemeral volume POD-VOLUME, which is writable. */}}
{{- define "claim" }}nrttrace{{ end }}

{{/* What both admission policies look at. */}}
{{- define "newJobPods" -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.jobs.namespaces }}}
resourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
{{- end }}

{{/* The newest API that can add the relay to a pod. Empty if there is none, or it is not wanted. */}}
{{- define "injectionApi" -}}
{{- $found := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}{{ $found = . }}{{ end }}
{{- end }}
{{- if and .Values.jobs.inject .Values.jobs.namespaces }}{{ $found }}{{ end }}
{{- end }}
