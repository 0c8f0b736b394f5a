/* SPDX-License-Identifier: Apache-2.0 */
/* One record for each execution on a logical core. There are about a thousand times fewer of them than
 * events, and they are all that the judge and history need. assembly.h makes them from spans. */
#pragma once

#include "analysis/model/measure.h"
#include "common/base/macro.h"
#include "common/base/text.h"

#define EXEC_ID_NONE UINT64_MAX

/* Some types carry only the low half of an exec_id. */
static inline bool exec_id_equal(uint64_t a, uint64_t b) {
    return a != EXEC_ID_NONE && b != EXEC_ID_NONE && (uint32_t)a == (uint32_t)b;
}

struct model {
    uint64_t id;      /* 0 if it is not known */
    struct text name; /* data is NULL if it is not known; lasts as long as its core */
};

/* Equal for equal models of one reading. Processes may give one model different ids, so a name comes first.
 */
static inline uint64_t model_key(struct model model) {
    return model.name.data ? (uintptr_t)model.name.data | UINT64_C(1) << 63 : model.id;
}

static inline bool model_is_known(struct model model) {
    return model.name.data || model.id != 0;
}

/* An execution's step runs from the end of the one before to its own end. Each moment of it counts for one
 * part, the first here that was under way. */
enum part {
    PART_COLLECTIVES,
    PART_BARRIER,
    PART_COMPUTE, /* the rest of the device's time */
    PART_COPIES,
    PART_ALLOCATION,
    PART_SWITCH,
    PART_RUNTIME, /* any other call of the runtime */
    PART_MARKS,
    PART_CODE, /* nothing that is traced: the job's own code, or having nothing to do */
    PART_COUNT,
};

/* For JSON keys and columns. */
extern const char *const part_keys[PART_COUNT];
/* To follow "in", in a sentence. */
extern const char *const part_phrases[PART_COUNT];

/* What else tells a step's work from its waiting. Like the parts, each adds up over executions. */
enum detail {
    DETAIL_COLLECTIVES, /* how many there were */
    DETAIL_LEAD,        /* of PART_COMPUTE, what came before the first of them, and so holds no wait */
    DETAIL_CLOSING,     /* the length of the last of them */
    DETAIL_LOAD,        /* time in loading models */
    DETAIL_STEP_MARKS,  /* how many of the job's own steps began */
    DETAIL_COUNT,
};

/* For JSON keys and columns. */
extern const char *const detail_keys[DETAIL_COUNT];

static inline bool detail_is_time(enum detail detail) {
    return detail != DETAIL_COLLECTIVES && detail != DETAIL_STEP_MARKS;
}

/* Where an execution was read from, the least detailed first. */
enum execution_source {
    FROM_HISTORY = -1, /* rounded to microseconds */
    FROM_EVENTS,       /* a ring may have overwritten its beginning */
    FROM_SNAPSHOT,     /* the daemon saw all its events */
};

/* Its texts last as long as its core. Times are host time, and submit <= start <= stop <= finish. */
struct execution {
    struct model model;
    uint64_t exec_id;   /* or EXEC_ID_NONE */
    uint64_t submit_ns; /* the host began to submit it */
    uint64_t start_ns;  /* the device began */
    uint64_t stop_ns;
    uint64_t finish_ns; /* the host saw that it was over */
    uint64_t device_ns; /* the union of its nc_exec_running spans */
    uint64_t gap_ns;    /* from the stop of the one before to its start */
    uint64_t parts_ns[PART_COUNT];
    uint64_t details[DETAIL_COUNT];
    uint64_t step;         /* 1 more than the number of the last step mark before its submission, or 0 */
    uint64_t memory_bytes; /* in use on the device when it ended, or 0 */
    struct text call; /* the call or mark that took the most of the largest part on the host; may be empty */
    enum execution_source source;
    bool on_device;   /* it has device events; otherwise its start and stop are the host's */
    bool has_gap;     /* the one before is known, and so is its whole step */
    bool has_details; /* 1.1.0 stored none */
    bool timed_out;
    bool unsynced; /* its times are on the device's own clock */
};

static inline uint64_t execution_total(const struct execution *execution) {
    return execution->finish_ns - execution->submit_ns;
}

/* Two inputs may place an execution a little differently, but this moment is inside it in both. */
static inline uint64_t execution_middle(const struct execution *execution) {
    return execution->start_ns + (execution->stop_ns - execution->start_ns) / 2;
}

/* As time_shift(). */
static inline void execution_shift(struct execution *execution, int64_t step_ns) {
    uint64_t *times[] = {&execution->submit_ns, &execution->start_ns, &execution->stop_ns,
                         &execution->finish_ns};

    for (size_t i = 0; i < ELEMENTSOF(times) && !execution->unsynced; i++)
        time_shift(times[i], step_ns);
}

/* For other ranks. */
static inline uint64_t execution_wait(const struct execution *execution) {
    return saturating_add(execution->parts_ns[PART_COLLECTIVES], execution->parts_ns[PART_BARRIER]);
}

uint64_t execution_step(const struct execution *execution);

/* What a request would feel: the traced part of its step, which has the copies and the model switch before
 * it, or its total where that is longer, as when it was queued. */
static inline uint64_t execution_latency(const struct execution *execution) {
    return MAX(execution_total(execution), execution_step(execution) - execution->parts_ns[PART_CODE]);
}

/* The part that `call` belongs to: the largest of those on the host that have names. */
enum part execution_call_part(const struct execution *execution);
