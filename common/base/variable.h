/* SPDX-License-Identifier: Apache-2.0 */
/* The variables that tell nrt-trace about a job. sshd gives a rank none of its container's, so in a pod the
 * relay saves the few that are ours from the container's first process. */
#pragma once

/* The chart mounts the folder. The file has NAME=VALUE and a NUL for each variable. */
#define SAVED_VARIABLES_PATH "/run/nrt-trace-container/variables"

/* Kubernetes sets it in every container, so a process without it has lost the container's variables. */
#define CONTAINER_VARIABLE "KUBERNETES_SERVICE_HOST"

/* This process's value, or its container's if it has lost those. NULL if it is not set. */
const char *variable_get(const char *name);

static inline const char *variable_or_empty(const char *name) {
    const char *value = variable_get(name);

    return value ? value : "";
}
