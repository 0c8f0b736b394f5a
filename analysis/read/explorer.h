/* SPDX-License-Identifier: Apache-2.0 */
/* One row of neuron-explorer's system profile: an item of "trace_event" in system_profile.json, or a row of
 * SystemProfileEvents.parquet as JSON. A row is a whole span, and its numbers may be strings. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

enum row_kind {
    ROW_NONE, /* the object is something else */
    ROW_RUNTIME,
    ROW_FRAMEWORK, /* PyTorch's or JAX's own, which is on no core */
    ROW_UNTIMED,
};

#define ROW_NO_DEVICE_CORE UINT32_MAX

struct explorer_row {
    struct text name; /* in its quotes */
    char host[256];
    uint32_t pid;
    uint32_t nc_idx;
    uint32_t device_core;
    int32_t worker_gid;
    uint64_t thread_id;
    uint64_t start_ns;
    uint64_t stop_ns;
    uint64_t keys; /* of the payload, as in struct verbatim */
};

/* Takes a compact object, and adds the payload to `data` as a JSON object with libnrt's keys. Returns the
 * kind, -EBADMSG or -ENOMEM. */
int explorer_read_row(struct text object, struct explorer_row *ret, struct buffer *data, struct error *error);
