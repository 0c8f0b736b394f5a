/* SPDX-License-Identifier: Apache-2.0 */
/* The figures of one core of one process, kept up from its spans. */
#pragma once

#include "common/span/measure.h"
#include "common/span/span.h"

#define METER_NAME_MAX 63
/* Beyond these, a newer runtime's call types count only in the histogram, and its usage types not at all. */
#define FOREIGN_CALLS_MAX 16
#define USAGES_MAX 32

struct label {
    uint8_t size;
    char data[METER_NAME_MAX];
};

struct call_total {
    uint64_t count;
    uint64_t sum_ns;
};

/* Set spans.pairing, whose handlers are meter_handlers, and zero the rest. */
struct meter {
    struct core_spans spans;
    uint32_t nc_idx;
    uint64_t next_local_id;
    uint64_t latest_ns;       /* the timestamp of its last event */
    uint64_t stalls_known_ns; /* spans that began by then have been reported as stalled */
    uint64_t errors_known;

    uint64_t events;
    uint64_t lost;
    uint64_t numerical_errors;
    uint64_t copied_in;
    uint64_t copied_out;
    struct busy_time busy;
    struct histogram executions;
    struct histogram collectives;
    struct histogram host_calls;

    struct call_total calls[EVENT_TYPE_COUNT + FOREIGN_CALLS_MAX];
    struct label foreign_calls[FOREIGN_CALLS_MAX];
    size_t foreign_call_count;

    /* As the runtime last reported them. */
    uint64_t memory[USAGES_MAX];
    struct label usages[USAGES_MAX];
    size_t usage_count;
};

extern const struct span_handlers meter_handlers;

static inline struct text label_text(const struct label *label) {
    return (struct text){label->data, label->size};
}

/* By the index into `calls`. */
struct text meter_call_name(const struct meter *meter, size_t index);

/* When the oldest span began that is surely still open, or UINT64_MAX. */
uint64_t meter_oldest_open(struct meter *meter);
