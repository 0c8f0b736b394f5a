/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/source-history.h"

#include "analysis/model/job-key.h"
#include "analysis/read/source-private.h"

struct interval source_window(const struct trace_source *source) {
    return source->process_table.window;
}

struct names *source_texts(struct trace_source *source) {
    return &source->tracker.pairing.names;
}

struct core_store *source_store(struct core *core) {
    return &source_core_of(core)->store;
}

/* A snapshot knows more. A history has no open spans, and tells of loss as gaps. */
static void take_origin(struct source_process *process, const struct origin *origin) {
    if (process->known_at_ns != 0)
        return;
    process->process.origin = *origin;
    process->process.origin.interrupted_ns = UINT64_MAX;
    process->process.origin.dropped = 0;
    process->process.now_ns = MAX(process->process.now_ns, origin->ended_ns);
    process->is_recalled = true;
}

void source_recall_origin(struct trace_source *source, const struct origin *origin) {
    struct source_process *process = process_table_lookup(&source->process_table, origin);

    if (process)
        take_origin(process, origin);
}

bool source_wants_job(const struct trace_source *source, const char *job_id) {
    return job_id_matches(job_id, source->options.job);
}

static bool is_wanted(const struct trace_source *source, const struct origin *origin, uint32_t nc_idx) {
    return source_wants(source, origin->pid, nc_idx) && source_wants_job(source, origin->job_id);
}

static int find_core(struct trace_source *source, const struct origin *origin, uint32_t nc_idx, int32_t rank,
                     struct core **ret) {
    struct source_process *process;
    struct source_core *core;
    int r = process_table_recall(&source->process_table, origin, &process);

    if (r < 0 || (r = process_table_find_core(&source->process_table, process, nc_idx, &core)) < 0)
        return r;
    if (!process->is_recalled)
        take_origin(process, origin);
    core->core.worker_gid = rank >= 0 ? rank : core->core.worker_gid;
    source_share_memory(source);
    *ret = &core->core;
    return 0;
}

int source_recall_core(struct trace_source *source, const struct origin *origin, uint32_t nc_idx,
                       int32_t rank, struct core **ret) {
    *ret = NULL;
    if (!is_wanted(source, origin, nc_idx))
        return 0;

    struct source_process *process = process_table_lookup(&source->process_table, origin);
    int r = process && process->is_retired ? process_table_revive(&source->process_table, process) : 0;
    return r < 0 ? r : find_core(source, origin, nc_idx, rank, ret);
}

/* One that is new may be of a job that has been judged and freed. */
struct core *source_recall_like(struct trace_source *source, const struct core *other) {
    const struct origin *origin = &other->process->origin;
    bool is_new = !process_table_lookup(&source->process_table, origin);
    struct core *core = NULL;

    if (!is_wanted(source, origin, other->nc_idx))
        return NULL;

    int r = find_core(source, origin, other->nc_idx, core_rank(other), &core);
    source->failure = r < 0 ? r : source->failure;
    if (core) {
        source_pin(core);
        source_process_of(core)->is_retired |= is_new && source->retired.ranks > 0;
    }
    return core;
}

int source_recall_facts(struct trace_source *source, const struct process *other) {
    struct source_process *own = process_table_lookup(&source->process_table, &other->origin);
    int r = 0;

    for (size_t i = 0; own && own->is_pinned && i < other->facts.count && r == 0; i++)
        r = source_keep_fact(source, &own->process, &other->facts.items[i]);
    return r;
}

struct usage_log *source_recall_usage(struct trace_source *source, const struct origin *origin) {
    struct source_process *process = process_table_lookup(&source->process_table, origin);

    if (!process || process->is_retired)
        return NULL;
    process->process.facts.usage.even_max = SLICES_MAX;
    return &process->process.facts.usage;
}

void source_recall_work(struct core *core, const struct execution *execution, uint64_t count) {
    interval_widen(&core->seen, (struct interval){execution->submit_ns, execution->finish_ns});
    core->process->latest_ns = MAX(core->process->latest_ns, execution->finish_ns);
    core->begun = saturating_add(core->begun, count);
}

int source_recall_finding(struct trace_source *source, struct finding *finding) {
    return verdict_take(&source->recalled, finding);
}
