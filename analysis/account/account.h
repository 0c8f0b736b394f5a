/* SPDX-License-Identifier: Apache-2.0 */
/* Where a job's time went, over all its restarts, and what each host has cost. books.h works them out. */
#pragma once

#include "analysis/model/finding.h"

/* Each moment of a job counts for one of these. */
enum use {
    USE_PRODUCTIVE,
    USE_STARTUP,
    USE_COMPILE, /* and loading models, after the first execution */
    USE_CHECKPOINT,
    USE_HANG,
    USE_RESTART, /* and the steps that had to be done again */
    USE_SLOW,
    USE_IDLE,
    USE_UNKNOWN,
    USE_COUNT,
};

/* For labels, and with "_ns" for JSON keys. */
extern const char *const use_names[USE_COUNT];
/* For people. */
extern const char *const use_phrases[USE_COUNT];

/* Its uses add up to its length. */
struct time_slice {
    struct interval time;
    uint64_t ns[USE_COUNT];
};

/* What one finding has cost its job. A stop is charged with the restart, the start-up and the repeated steps
 * that follow it. */
struct cost {
    const struct finding *finding;
    struct interval time; /* for which it lasted */
    uint64_t lost_ns;
};

struct job_account {
    const char *id; /* empty for the processes that have none */
    const char *namespace;
    uint32_t uid;
    bool shares_id; /* with a job of another user or namespace */
    size_t cores;   /* of its largest attempt */
    size_t restarts;
    struct time_slice all;
    struct time_slice *timeline; /* in order and without holes; at most TIMELINE_SLICES_MAX */
    size_t slice_count;
    struct cost *costs; /* in order of time */
    size_t cost_count;

    uint64_t steps;     /* of the job's own, the repeated ones included */
    uint64_t step_ns;   /* their mean, without pauses */
    double step_length; /* executions in one */
    uint64_t repeated_steps;
    uint64_t repeated_ns;  /* a part of USE_RESTART */
    uint64_t memory_bytes; /* the most that any core has used of its device's; 0 if unknown */

    const char *undecided; /* why a fault might not have shown, or NULL; it is the owner's to set */
    void *user;
    struct job_account *next;
};

#define TIMELINE_SLICES_MAX 512U

enum blame {
    BLAME_HARDWARE,
    BLAME_CODE,
    BLAME_UNCLEAR,
    BLAME_COUNT,
};

struct host_account {
    const char *host;
    size_t jobs;
    size_t findings; /* with a culprit on it */
    uint64_t lost_ns;
    uint64_t blamed_ns[BLAME_COUNT]; /* they add up to that */
    double lost_core_hours;          /* of the jobs' cores on all hosts */
};

static inline double account_goodput(const struct job_account *account) {
    return (double)account->all.ns[USE_PRODUCTIVE] / (double)MAX(interval_length(account->all.time), 1);
}

static inline double account_core_hours(const struct job_account *account, uint64_t ns) {
    return (double)account->cores * (double)ns / (double)NS_PER_HOUR;
}

/* Of a hang or a pause. A hang that the job came back from is stored as a pause without a cause. */
enum use use_of_stop(const struct finding *finding);

/* Its id, with its owner if that is needed to tell it from another. It is safe to print, and lasts to the end
 * of the enclosing block. */
#define JOB_NAME_MAX 1024
#define JOB_NAME(account) job_account_name((char[JOB_NAME_MAX]){0}, account)
const char *job_account_name(char *out, const struct job_account *account);

/* Each adds members to an open object. */
void job_account_put(struct json *json, const struct job_account *account);
void host_account_put(struct json *json, const struct host_account *account);
