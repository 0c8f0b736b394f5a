# SPDX-License-Identifier: Apache-2.0
# docs/how-to/kubernetes.md explains the whole.

image:
  # Required: where you pushed the image of deploy/image/Dockerfile.
  repository: ""
  # Empty for the chart's version.
  tag: ""
  pullSecrets: []

jobs:
  # The namespaces whose jobs are traced. They must exist.
  namespaces: []
  # Adds the relay to each container with a Neuron device or a resource claim, given MutatingAdmissionPolicy.
  inject: true
  # NRT_TRACE_TYPES, for a container that does not set it.
  types: steps

# Any setting of nrt-traced.conf(5). HostName is the node's name.
settings:
  HistoryDirectory: /var/lib/nrt-trace/history
  SpoolDirectory: /var/lib/nrt-trace
  SpoolEvents: "no"
  # The rings of one ended job on 128 cores.
  ExitedMemoryMax: 4G
  # An IPv6 cluster needs "[::]:9464". Keep the port.
  MetricsListen: 0.0.0.0:9464

hostPaths:
  # History and evidence. The daemon sees it as /var/lib/nrt-trace.
  state: /var/lib/nrt-trace-kubernetes/state
  # The relay and the producers' socket. Its file system must not be mounted noexec.
  jobs: /var/lib/nrt-trace-kubernetes/jobs

prometheus:
  # Only this namespace may reach the metrics, which name every job and model on the node. Empty for no limit.
  namespace: monitoring
  # The PodMonitor and the rules are made if the cluster has the Prometheus Operator. These are their labels.
  labels: {}
  interval: 15s

# The rings are charged to the jobs that write them. A CPU limit would make the daemon fall behind and lose events.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2Gi}

# Unset, the daemon runs on each node with the label neuron.amazonaws.com/present or an Inf2, Trn1, Trn2 or Trn3 type.
# A list keeps it to those types, with or without HyperPod's "ml." before the name. An empty list means every node.
instanceTypes: null
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
