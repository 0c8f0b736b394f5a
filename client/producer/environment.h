/* SPDX-License-Identifier: Apache-2.0 */
/* What libnrt's variables, the launcher and Kubernetes say about this process. */
#pragma once

#include "common/shm/handshake.h"

/* How many cores the Neuron environment gives this process, or 0 if it does not say. */
uint32_t environment_core_count(void);

/* Safe in a signal handler. */
struct lineage environment_lineage(void);

/* Fills in the hello's name, tag, first core and lineage, and the other two. */
void environment_describe(struct hello *hello, struct identity *identity, struct placement *placement);
