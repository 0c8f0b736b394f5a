# SPDX-License-Identifier: Apache-2.0
# Adds the relay to each container that asks for a Neuron device. It mounts /etc/ld.so.preload, since LD_PRELOAD would
# replace the image's own, and would not reach ranks that are started through ssh. For those ranks, the relay saves the
# container's settings in /run/nrt-trace-container.
{{- if include "injectionApi" . }}
apiVersion: {{ include "injectionApi" . }}
kind: MutatingAdmissionPolicy
metadata:
  name: nrt-trace
  labels: {{- include "labels" . | nindent 4 }}
spec:
  # An untraced job is better than none.
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    {{- include "newJobPods" . | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: nrt-trace, operator: NotIn, values: ["off", "false"]}
  matchConditions:
    - name: not-by-hand
      expression: >-
        !object.spec.?volumes.orValue([]).exists(volume, volume.name in ["nrt-trace", "nrt-trace-container"])
  variables:
    - name: mounts
      expression: >-
        [{"name": dyn("nrt-trace"), "mountPath": dyn("/run/nrt-trace"), "readOnly": dyn(true)},
         {"name": dyn("nrt-trace"), "mountPath": dyn("/etc/ld.so.preload"), "readOnly": dyn(true),
          "subPath": dyn("ld.so.preload")}]
    - name: env
      expression: >-
        [{"name": dyn("NRT_TRACE_TYPES"), "value": dyn({{ toJson .Values.jobs.types }})},
         {"name": dyn("POD_NAME"), "valueFrom": dyn({"fieldRef": {"fieldPath": "metadata.name"}})},
         {"name": dyn("POD_NAMESPACE"), "valueFrom": dyn({"fieldRef": {"fieldPath": "metadata.namespace"}})}]
    # By their paths in the pod. A second mount at one place would get the pod refused. A pod does not show which
    # devices a claim gives, so any claim counts.
    - name: containers
      expression: >-
        object.spec.containers.transformMapEntry(i, c,
          (c.?resources.limits.orValue({}).exists(name, name.startsWith("aws.amazon.com/neuron")) ||
           size(c.?resources.claims.orValue([])) > 0) &&
          !c.?volumeMounts.orValue([]).exists(own,
            own.mountPath in ["/run/nrt-trace", "/run/nrt-trace-container", "/etc/ld.so.preload"]),
          {"/spec/containers/" + string(i): c})
  mutations:
    # A patch can append only to a list that exists. This CEL cannot flatten, so Helm unrolls the two lists above.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (variables.containers.filter(path, !has(variables.containers[path].env)).map(path, path + "/env") +
           variables.containers.filter(path, !has(variables.containers[path].volumeMounts))
             .map(path, path + "/volumeMounts") +
           (size(variables.containers) > 0 && !has(object.spec.volumes) ? ["/spec/volumes"] : [])
          ).map(path, JSONPatch{op: "add", path: path, value: []}) +

          {{- range until 2 }}
          variables.containers.map(path,
            JSONPatch{op: "add", path: path + "/volumeMounts/-", value: variables.mounts[{{ . }}]}) +
          {{- end }}
          variables.containers.map(path, JSONPatch{op: "add", path: path + "/volumeMounts/-", value: {
            "name": dyn("nrt-trace-container"), "mountPath": dyn("/run/nrt-trace-container"),
            "subPath": dyn(variables.containers[path].name)}}) +
          {{- range until 3 }}
          variables.containers.map(path,
            !variables.containers[path].?env.orValue([]).exists(own, own.name == variables.env[{{ . }}].name),
            JSONPatch{op: "add", path: path + "/env/-", value: variables.env[{{ . }}]}) +
          {{- end }}

          (size(variables.containers) == 0 ? [] : [JSONPatch{op: "add", path: "/spec/volumes/-", value: {
            "name": dyn("nrt-trace"),
            "persistentVolumeClaim": dyn({"claimName": dyn("{{ include "claim" . }}"), "readOnly": dyn(true)})}},
            JSONPatch{op: "add", path: "/spec/volumes/-", value: {
              "name": dyn("nrt-trace-container"), "emptyDir": dyn({"medium": "Memory", "sizeLimit": "1Mi"})}}])
---
apiVersion: {{ include "injectionApi" . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nrt-trace
  labels: {{- include "labels" . | nindent 4 }}
spec:
  policyName: nrt-trace
{{- end }}
