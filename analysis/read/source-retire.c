/* SPDX-License-Identifier: Apache-2.0 */
/* A month of a fleet has millions of cores, and only those of one hour are at work at once. So jobs that are
 * over are judged while the history is still being read, and only what their findings name is kept. */
#include "analysis/model/job-key.h"
#include "analysis/read/source-history.h"
#include "analysis/read/source-private.h"

/* With fewer, all are kept, and a page can show them. */
#define RETIRE_FROM_CORES 16384U
/* A process whose host went down has no end. */
#define SILENT_NS NS_PER_DAY

void source_pin(const struct core *core) {
    source_process_of(core)->is_pinned = true;
}

void source_hold(const struct core *core) {
    source_process_of(core)->is_held = true;
}

/* Which are over */

struct life {
    struct source_process *process;
    struct interval time; /* it stops at UINT64_MAX unless it is over */
};

static struct life life_of(struct source_process *each, uint64_t now_ns) {
    const struct process *process = &each->process;
    uint64_t end_ns = MAX(process->origin.ended_ns, process->latest_ns);
    struct life life = {each, {UINT64_MAX, UINT64_MAX}};
    bool has_events = false;

    for (const struct source_core *core = each->cores; core; core = core->sibling) {
        life.time.start_ns = MIN(life.time.start_ns, core->core.seen.start_ns - 1);
        has_events |= core->core.tracer != NULL;
    }
    if (each->is_recalled && each->known_at_ns == 0 && !has_events && end_ns != 0 &&
        end_ns < saturating_sub(now_ns, process->origin.ended_ns != 0 ? 0 : SILENT_NS))
        life.time.stop_ns = end_ns;
    return life;
}

/* Processes without an id may never all be over at once, so those go host by host. */
static int compare_groups(const struct life *a, const struct life *b) {
    const struct origin *one = &a->process->process.origin, *other = &b->process->process.origin;
    int order = compare_attempts(one, other);

    return order != 0 || one->job_id[0] ? order : strcmp(one->host, other->host);
}

static int by_start(const void *left, const void *right) {
    const struct life *a = left, *b = right;
    int order = compare_groups(a, b);

    return order != 0 ? order : COMPARE(a->time.start_ns, b->time.start_ns);
}

/* How many of a group's first were all over before the rest began. One id may serve many runs in turn. */
static size_t count_over(const struct life *lives, size_t count) {
    uint64_t reach_ns = 0;
    size_t over = 0;

    for (size_t i = 0; i < count && (reach_ns = MAX(reach_ns, lives[i].time.stop_ns)) != UINT64_MAX; i++)
        if (i + 1 == count ||
            (reach_ns < lives[i + 1].time.start_ns && lives[i + 1].time.start_ns != UINT64_MAX))
            over = i + 1;
    return over;
}

static int mark_those_over(struct process_table *process_table, uint64_t now_ns) {
    CLEANUP(freep) struct life *lives = calloc(process_table->count + 1, sizeof(*lives));
    size_t count = 0;

    if (!lives)
        return -ENOMEM;
    for (size_t i = 0; i < process_table->count; i++) {
        struct source_process *process = source_process_of(process_table->cores[i]);

        if (&process->cores->core == process_table->cores[i])
            lives[count++] = life_of(process, now_ns);
    }
    qsort(lives, count, sizeof(*lives), by_start);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_groups(&lives[first], &lives[end]) == 0)
            end++;
        for (size_t i = count_over(lives + first, end - first); i-- > 0;)
            lives[first + i].process->is_retired = true;
    }
    return 0;
}

/* Judging them */

static const struct core *pin(void *context, const struct core *core) {
    (void)context;
    source_pin(core);
    return core;
}

static int keep_verdict(struct verdict *retired, const struct verdict *verdict) {
    int r = 0;

    retired->jobs += verdict->jobs;
    retired->ranks += verdict->ranks;
    retired->compared += verdict->compared;
    retired->unseen += verdict->unseen;
    retired->stateless += verdict->stateless;
    for (size_t i = 0; i < verdict->count && r == 0; i++) {
        CLEANUP(finding_release) struct finding copy = {0};

        if ((r = finding_copy(&copy, &verdict->findings[i], pin, NULL)) == 0)
            r = verdict_take(retired, &copy);
    }
    return r;
}

static int judge_retired(struct trace_source *source, judge_cores *judge, struct sink *sink) {
    const struct process_table *process_table = &source->process_table;
    CLEANUP(freep) const struct core **cores = calloc(process_table->count + 1, sizeof(const struct core *));
    CLEANUP(verdict_release) struct verdict verdict = {0};
    size_t count = 0;
    int r = cores ? 0 : -ENOMEM;

    for (size_t i = 0; i < process_table->count && r == 0; i++) {
        struct core *core = process_table->cores[i];

        if (!source_process_of(core)->is_retired)
            continue;
        source_finish_process(source, core->process);
        source->totals.processes += &source_process_of(core)->cores->core == core;
        r = core_store_finish(source_store(core));
        cores[count++] = core;
    }
    if (r == 0 && count > 0)
        r = judge(cores, count, false, &verdict);
    if (r == 0 && sink && sink->retire)
        r = sink->retire(sink, cores, count);
    return r < 0 ? r : keep_verdict(&source->retired, &verdict);
}

int source_retire(struct trace_source *source, uint64_t time_ns, judge_cores *judge, struct sink *sink) {
    struct process_table *process_table = &source->process_table;

    if (process_table->count <= RETIRE_FROM_CORES)
        return 0;

    int r = mark_those_over(process_table, time_ns);
    if (r < 0 || (r = judge_retired(source, judge, sink)) < 0)
        return r;
    if (sink && sink->hold)
        sink->hold(sink);
    process_table_unlist_retired(process_table);
    process_table_sweep(process_table);
    return 0;
}
