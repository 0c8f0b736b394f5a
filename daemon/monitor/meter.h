/* SPDX-License-Identifier: Apache-2.0 */
/* The figures of one core of one process, kept up from its spans. */
#pragma once

#include "analysis/account/core-time.h"
#include "analysis/judge/judge.h"
#include "analysis/trace/core.h"
#include "daemon/monitor/latency.h"
#include "daemon/monitor/state.h"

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

/* A core's part in the latest stop of its job, until the job goes on. Times are Unix time. */
struct standstill {
    uint64_t since_ns; /* 0 if there is none */
    uint64_t seen_ns;
    uint64_t finished; /* executions, when it was last seen */
    enum cause cause;  /* if it was a pause */
    bool was_awaited;
};

/* Zero it, and give its core a tracker whose handlers are meter_handlers. */
struct meter {
    struct core core;
    struct tracer tracer;
    struct recorded_core recorded;
    const uint64_t *ticket; /* of its ring's next event; during a read it is the scan's own */
    uint64_t next_ticket;
    uint64_t read_ns; /* monotonic, when it last had an event; 0 once its executions have been flushed */
    uint64_t stalls_known_ns; /* spans that began by then have been reported as stalled */
    uint64_t errors_known;
    enum standing standings[FINDING_KIND_COUNT]; /* in the latest verdict */
    enum cause causes[FINDING_KIND_COUNT];       /* of those findings */
    struct standstill standstill;

    uint64_t finished;
    uint64_t timeouts;
    uint64_t presumed_ns; /* the finish of the last execution that only a verdict showed to have timed out */
    uint64_t step_ns;     /* of the finished executions, as is the next */
    uint64_t wait_ns;
    struct latencies latencies;
    struct habit habit;
    struct use_totals uses;
    double slowdown;         /* that the latest verdict gives its job */
    uint64_t memory_read_ns; /* when its facts were last asked for the device's memory */

    uint64_t lost;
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

extern const struct core_handlers meter_handlers;

static inline struct meter *meter_of(const struct core *core) {
    return CONTAINER_OF(core, struct meter, core);
}

static inline struct text label_text(const struct label *label) {
    return (struct text){label->data, label->size};
}

/* By the index into `calls`. */
struct text meter_call_name(const struct meter *meter, size_t index);

/* Of the spans that could be stalls. 0 if there is none, or the process has ended. */
uint64_t meter_oldest_open_age(struct meter *meter);

/* The latest verdict takes that execution, which may be NULL, for a timeout. */
void meter_note_timeout(struct meter *meter, const struct execution *timeout);

struct rank_state meter_rank_state(struct meter *meter);

/* Its rank state in a word, for rules that put the hosts of a job together. */
const char *meter_posture(const struct meter *meter, const struct rank_state *state);
