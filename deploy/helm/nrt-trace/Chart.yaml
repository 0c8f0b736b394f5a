# SPDX-License-Identifier: Apache-2.0
apiVersion: v2
name: nrt-trace
description: Flight recorder for AWS Trainium and Inferentia nodes
version: 1.2.0
appVersion: 1.2.0
# ValidatingAdmissionPolicy keeps the jobs' folder read-only.
kubeVersion: ">=1.30.0-0"
