/* SPDX-License-Identifier: Apache-2.0 */
/* Builds a job that stops, and asks the judge. Times are milliseconds after the end of its last usual step.
 */
#pragma once

#include "analysis/explain/explain.h"
#include "analysis/judge/judge.h"
#include "common/base/clock.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define RANKS_MAX 8
#define STEP_MS 100
#define USUAL_MODEL 7

static struct rank {
    struct process process;
    struct core core;
    double clock_ms; /* by which its host's is ahead */
    double free_ms;  /* when its last execution ended */
} ranks[RANKS_MAX];
static int rank_count;
static struct verdict verdict;

#define EACH(r) for (int r = 0; r < rank_count; r++)

static inline uint64_t length_ns(double ms) {
    return (uint64_t)(ms * 1e6 + 0.5);
}

static inline uint64_t ns(int r, double ms) {
    return 1000000 * NS_PER_SEC + length_ns(1e7 + ms + ranks[r].clock_ms);
}

static inline void clear_job(void) {
    verdict_release(&verdict);
    EACH(r) {
        core_release(&ranks[r].core);
        fact_list_release(&ranks[r].process.facts);
    }
    rank_count = 0;
}

/* Live ranks of one host, which have done nothing yet. */
static inline void new_job(int count) {
    clear_job();
    rank_count = count;
    EACH(r) {
        ranks[r] = (struct rank){.process.origin = {.host = "a",
                                                    .job_id = "j",
                                                    .producer = (uint64_t)r + 1,
                                                    .rank = r,
                                                    .world_size = (uint32_t)count,
                                                    .state = PROCESS_LIVE}};
        core_init(&ranks[r].core, &ranks[r].process, 0);
        ranks[r].core.known_from_start = true;
    }
}

static inline void on_host_b(int r, double clock_ms) {
    ranks[r].process.origin.host[0] = 'b';
    ranks[r].clock_ms = clock_ms;
}

static inline struct execution *execute(int r, uint64_t model, double ms, double wait_ms) {
    struct core *core = &ranks[r].core;
    uint64_t start_ns = ns(r, ranks[r].free_ms), stop_ns = ns(r, ranks[r].free_ms += ms);
    struct execution execution = {.model.id = model,
                                  .submit_ns = start_ns,
                                  .start_ns = start_ns,
                                  .stop_ns = stop_ns,
                                  .finish_ns = stop_ns,
                                  .device_ns = length_ns(ms),
                                  .on_device = true,
                                  .has_gap = true};

    execution.parts_ns[PART_COLLECTIVES] = length_ns(wait_ms);
    execution.parts_ns[PART_COMPUTE] = length_ns(ms - wait_ms);
    assert_int_equal(core_keep_latest(core, &execution), 0);
    core->begun++;
    core->seen = (struct interval){core->executions[0].start_ns, stop_ns};
    ranks[r].process.latest_ns = stop_ns;
    return &core->executions[core->execution_count - 1];
}

static inline void run_until(int r, int steps, double ms, double end_ms) {
    ranks[r].free_ms = end_ms - steps * ms;
    for (int i = 0; i < steps; i++)
        execute(r, USUAL_MODEL, ms, ms / 5);
}

static inline void run_all(int steps, double ms) {
    EACH(r)
    run_until(r, steps, ms, 0);
}

static inline void usual_job(int count) {
    new_job(count);
    run_all(20, STEP_MS);
}

static inline struct open_span *opens(int r, uint32_t type, double ms, uint64_t model) {
    struct core *core = &ranks[r].core;
    struct open_span span = {.type = event_types[type].name,
                             .code = type,
                             .role = event_types[type].role,
                             .model.id = model,
                             .start_ns = ns(r, ms),
                             .exec_id = EXEC_ID_NONE,
                             .op_id = OP_ID_NONE,
                             .on_device = type == NRTT_CC_RUNNING || type == NRTT_NC_EXEC_RUNNING};

    assert_int_equal(core_keep_open(core, &span), 0);
    ranks[r].process.latest_ns = core->seen.stop_ns = MAX(core->seen.stop_ns, span.start_ns);
    return &core->open[core->open_count - 1];
}

static inline void waits(int r) {
    opens(r, NRTT_KBL_EXEC_WAIT, ranks[r].free_ms, USUAL_MODEL);
}

static inline void all_wait_but(int absent) {
    EACH(r)
    if (r != absent)
        waits(r);
}

/* The device never reports it. */
static inline void times_out(int r, double ms) {
    struct execution *execution = execute(r, USUAL_MODEL, ms, 0);

    execution->on_device = false;
    execution->timed_out = true;
}

static inline void called(int r, uint32_t type, double ms) {
    ranks[r].core.last_call = event_types[type].name;
    ranks[r].core.last_call_ns = ranks[r].core.seen.stop_ns = ranks[r].process.latest_ns = ns(r, ms);
}

static inline void add_fact(int r, double start_ms, double stop_ms, struct fact fact) {
    fact.nc_idx = fact.kind == FACT_MEMORY ? 0 : FACT_NO_CORE;
    fact.time = (struct interval){ns(r, start_ms), ns(r, stop_ms)};
    assert_int_equal(fact_list_add(&ranks[r].process.facts, &fact), 0);
}

static inline void ends(int r, enum process_state state, double ms) {
    ranks[r].process.origin.state = state;
    ranks[r].process.now_ns = ranks[r].process.origin.ended_ns = ns(r, ms);
}

static inline void exits(int r, uint32_t signal, uint32_t status, double ms) {
    ends(r, signal != 0 ? PROCESS_DIED : PROCESS_CLOSED, ms);
    add_fact(r, ms, ms, (struct fact){.kind = FACT_EXIT, .exit = {signal, status}});
}

static inline void is_killed(int r, enum sender sender, double ms) {
    add_fact(r, ms, ms, (struct fact){.kind = FACT_KILL, .kill = {15, sender}});
    exits(r, 15, 0, ms + 1);
}

static inline void returns(int r, enum failed_call call, uint32_t status, double ms) {
    add_fact(r, ms, ms,
             (struct fact){.kind = FACT_FAILURE, .failure = {.call = call, .status = status, .count = 1}});
}

/* A thread of the rank, or with a `parent_pid` of its child, from the first look on. */
static inline void looks(int r, double until_ms, const char *stack, struct thread_fact thread) {
    thread.pid = thread.pid != 0 ? thread.pid : 100;
    thread.tid = thread.tid != 0 ? thread.tid : thread.pid;
    thread.measured_ns = NS_PER_SEC;
    add_fact(r, 1000, until_ms,
             (struct fact){.kind = FACT_THREAD, .stack = text_of(stack), .thread = thread});
}

static inline void make_plain(void) {
    EACH(r)
    ranks[r].process.origin.state = PROCESS_UNKNOWN;
}

static inline void judge_at(double ms) {
    const struct core *cores[RANKS_MAX];

    EACH(r) {
        cores[r] = &ranks[r].core;
        if (ranks[r].process.origin.state <= PROCESS_LIVE)
            ranks[r].process.now_ns = ns(ranks[r].process.origin.state == PROCESS_LIVE ? r : 0, ms);
    }
    verdict_release(&verdict);
    assert_int_equal(judge(cores, (size_t)rank_count, JUDGE_ALL, &verdict), 0);
    assert_int_equal(explain(&verdict), 0);
}

static inline const struct finding *first_found(void) {
    for (size_t i = 0; i < verdict.count; i++)
        if (verdict.findings[i].slow.reason == SLOW_NONE)
            return &verdict.findings[i];
    return NULL;
}

/* The kind, the cause and the culprits of what was found first, but for slow jobs: "hang absent 1". */
static inline const char *found_at(double ms) {
    static char words[128];

    judge_at(ms);

    const struct finding *finding = first_found();
    char *end = stpcpy(words, finding ? finding_kind_names[finding->kind] : "nothing");
    if (finding && finding->cause != CAUSE_UNKNOWN)
        end += sprintf(end, " %s", cause_names[finding->cause]);
    for (size_t i = 0; finding && i < finding->culprits.count; i++)
        end += sprintf(end, " %d", core_rank(finding->culprits.items[i]));
    return words;
}

#define EXPECT(ms, words) assert_string_equal(found_at(ms), words)
#define EXPECT_SAID(words)                                                                                \
    assert_string_equal(strstr(first_found()->message.data, words) ? words : first_found()->message.data, \
                        words)

/* Runs a case on each side of a limit. */
#define BOTH(side) for (int side = 0; side < 2; side++)
