/* SPDX-License-Identifier: Apache-2.0 */
/* Which spans explain an idle device, and which of two that overlap gets the time. */
#pragma once

#include "client/ctl/report/summary.h"

/* Layers of a coverage. What the runtime calls from inside another span comes first. */
enum layer {
    LAYER_EXECUTION,
    LAYER_DMA_COPY,
    LAYER_ALLOCATION,
    LAYER_WAIT,
    LAYER_TENSOR_COPY, /* a read or a write may spend its time waiting for an execution */
    LAYER_SUBMISSION,
    LAYER_OTHER,
};

enum layer layer_of(const struct span *span);

/* Sets the tally's window_ns, busy_ns and idle_ns. */
void share_out_time(struct core_tally *tally);
