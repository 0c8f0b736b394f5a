/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/source-history.h"

#include "analysis/model/job-key.h"
#include "analysis/read/source-private.h"
#include "common/base/clock.h"

/* Two verdicts that begin this close together are of one incident. */
#define SAME_INCIDENT_NS NS_PER_MINUTE

struct pairing *source_texts(struct trace_source *source) {
    return &source->tracker.pairing;
}

int source_recall_core(struct trace_source *source, const struct origin *origin, uint32_t nc_idx,
                       struct core **ret) {
    struct process_table *process_table = &source->process_table;
    struct source_process *process;
    struct source_core *core = NULL;

    *ret = NULL;
    if (!source_wants(source, origin->pid, nc_idx) ||
        (source->options.job && !job_id_matches(origin->job_id, source->options.job)))
        return 0;
    process_table->recorder = source_recorder(origin->host, origin->boot);
    process_table->input = NULL;

    int r = process_table_find_process(process_table, origin->producer, origin->pid, &process);
    if (r == 0)
        r = process_table_find_core(process_table, process, nc_idx, &core);
    process_table_end_document(process_table);
    if (r != 0)
        return r;
    if (process->known_at_ns == 0) {
        process->process.origin = *origin;
        process->process.origin.interrupted_ns = UINT64_MAX;
        process->process.origin.dropped = 0;
        process->process.now_ns = MAX(process->process.now_ns, origin->ended_ns);
    }
    source_share_memory(source);
    *ret = &core->core;
    return 0;
}

void source_recall_time(struct core *core, struct interval worked) {
    interval_widen(&core->seen, worked);
    core->process->latest_ns = MAX(core->process->latest_ns, worked.stop_ns);
}

struct core_store *source_store(struct core *core) {
    return &source_core_of(core)->store;
}

static struct finding *add_finding(struct verdict *verdict) {
    if (ARRAY_RESERVE(verdict->findings, verdict->capacity, verdict->count + 1) < 0)
        return NULL;
    verdict->findings[verdict->count] = (struct finding){0};
    return &verdict->findings[verdict->count++];
}

struct finding *source_recall_finding(struct trace_source *source) {
    return add_finding(&source->recalled);
}

/* Verdicts */

static bool is_same_attempt(const struct finding *a, const struct finding *b) {
    return compare_attempts(&a->subject->process->origin, &b->subject->process->origin) == 0;
}

static bool is_same_moment(const struct finding *a, const struct finding *b) {
    return distance(a->since_ns, b->since_ns) < SAME_INCIDENT_NS &&
           (a->subject->process->origin.job_id[0] || a->subject == b->subject);
}

static bool is_same_incident(const struct finding *a, const struct finding *b) {
    if (a->kind != b->kind || !is_same_attempt(a, b))
        return false;
    if (a->kind == FINDING_HARDWARE_ERROR && a->subject != b->subject)
        return false;
    if (a->kind == FINDING_STRAGGLER || a->kind == FINDING_NUMERICAL_ERROR) {
        for (size_t i = 0; i < a->culprits.count; i++)
            if (a->culprits.items[i] == b->subject)
                return true;
        return false;
    }
    return is_same_moment(a, b);
}

/* Executions show a timeout, but not who else was waiting, so the verdict from open spans is the better. */
static bool is_superseded(const struct finding *finding, const struct verdict *recalled) {
    if (!finding_kind_is_stoppage(finding->kind) || source_process_of(finding->subject)->known_at_ns != 0)
        return false;
    for (const struct finding *each = recalled->findings; each && each < recalled->findings + recalled->count;
         each++)
        if (finding_kind_is_stoppage(each->kind) && is_same_attempt(finding, each) &&
            is_same_moment(finding, each))
            return true;
    return false;
}

static bool knows_more(const struct finding *a, const struct finding *b) {
    if ((a->culprits.count > 0) != (b->culprits.count > 0))
        return a->culprits.count > 0;
    return finding_kind_is_stoppage(a->kind) &&
           a->culprits.count + a->waiting.count > b->culprits.count + b->waiting.count;
}

static int add_recalled(struct verdict *verdict, const struct finding *recalled) {
    for (size_t i = 0; i < verdict->count; i++)
        if (is_same_incident(&verdict->findings[i], recalled))
            return knows_more(recalled, &verdict->findings[i])
                       ? finding_copy(&verdict->findings[i], recalled, NULL, NULL)
                       : 0;

    struct finding *finding = add_finding(verdict);
    return finding ? finding_copy(finding, recalled, NULL, NULL) : -ENOMEM;
}

/* The judge has counted each roll-up as one execution. */
static void weigh_rollups(struct finding *straggler) {
    const struct core *core = straggler->subject;
    double executions = 0;

    for (size_t i = 0; i < core->execution_count; i++)
        executions += MAX(core->executions[i].recalled, 1);
    if (executions > (double)core->execution_count)
        straggler->duration_ns =
            (uint64_t)MIN((double)straggler->duration_ns * executions / (double)core->execution_count, 1e18);
}

int source_complete_verdict(const struct trace_source *source, struct verdict *verdict) {
    const struct verdict *recalled = &source->recalled;
    size_t kept = 0;
    int r = 0;

    for (size_t i = 0; i < verdict->count; i++) {
        struct finding *finding = &verdict->findings[i];

        if (finding->kind == FINDING_STRAGGLER)
            weigh_rollups(finding);
        if (is_superseded(finding, recalled))
            finding_release(finding);
        else
            verdict->findings[kept++] = *finding;
    }
    verdict->count = kept;
    for (size_t i = 0; i < recalled->count && r == 0; i++)
        r = add_recalled(verdict, &recalled->findings[i]);
    return r;
}
