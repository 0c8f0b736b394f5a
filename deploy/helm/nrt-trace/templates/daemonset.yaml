# SPDX-License-Identifier: Apache-2.0
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nrt-trace
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: daemon
    spec:
      # To know the jobs' pids, and to see them die.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- $anyNeuron := kindIs "invalid" .Values.instanceTypes }}
      {{- with ternary (include "neuronTypes" . | fromYamlArray) .Values.instanceTypes $anyNeuron }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                      {{- range . }}
                      - {{ . }}
                      - ml.{{ . }}
                      {{- end }}
              {{- if $anyNeuron }}
              - matchExpressions:
                  - {key: neuron.amazonaws.com/present, operator: Exists}
              {{- end }}
      {{- end }}
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: prepare
          image: {{ include "image" . | quote }}
          command: [prepare-node, /jobs, /var/lib/nrt-trace]
          resources: {{ toJson .Values.resources }}
          securityContext:
            # The kubelet makes the folders for root. Their owner needs no capability to open them to its group.
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: jobs, mountPath: /jobs}
            - {name: state, mountPath: /var/lib/nrt-trace}
      containers:
        - name: daemon
          image: {{ include "image" . | quote }}
          command:
            - nrt-traced
            - --producer-dir=/jobs
            - --set=HostName=$(NODE_NAME)
            {{- range $key, $value := .Values.settings }}
            {{- if not (kindIs "invalid" $value) }}
            - {{ printf "--set=%s=%s" $key (include "text" $value) | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 9464}
          # The daemon's one loop answers both. A restart costs the rings of ended jobs, so liveness is patient.
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [nrt-tracectl, cursors]}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: jobs, mountPath: /jobs}
            - {name: state, mountPath: /var/lib/nrt-trace}
            - {name: run, mountPath: /run/nrt-trace}
      volumes:
        - name: jobs
          hostPath: {path: {{ quote .Values.hostPaths.jobs }}, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ quote .Values.hostPaths.state }}, type: DirectoryOrCreate}
        # client.sock stays in this pod.
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
