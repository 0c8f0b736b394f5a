/* SPDX-License-Identifier: Apache-2.0 */
/* Says in plain words what went wrong in a trace: a crash, a hang, numerical errors or a straggler. */
#include "client/ctl/report/slowest.h"
#include "client/ctl/table.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>

#define STRAGGLER_RATIO 1.25
/* A snapshot of a healthy job cuts through host calls, and a relay hands them over late. */
#define HOST_HANG_NS NS_PER_SEC
#define HOST_HANG_FACTOR 2U
#define DEVICE_HANG_FACTOR 10U

/* The longest finished span of each type in the table; foreign types share the last entry. */
struct precedents {
    uint64_t longest_ns[EVENT_TYPE_COUNT + 1];
};

const char *model_label(char *out, struct model model) {
    if (model.name.data)
        return text_printable(out, MODEL_LABEL_MAX, model.name);
    snprintf(out, MODEL_LABEL_MAX, model.id != 0 ? "%" PRIu64 : "-", model.id);
    return out;
}

static bool model_is_known(struct model model) {
    return model.name.data || model.id != 0;
}

/* Takes the message over. */
static int add_finding(struct summary *summary, const char *kind, const struct traced_core *core,
                       struct buffer *message) {
    buffer_append_char(message, '\0');
    if (message->failed ||
        ARRAY_RESERVE(summary->findings, summary->finding_capacity, summary->finding_count + 1) < 0) {
        buffer_release(message);
        return -ENOMEM;
    }
    summary->findings[summary->finding_count++] = (struct finding){kind, core, message->data};
    return 0;
}

static struct buffer about(const struct traced_core *core) {
    struct buffer message = {0};

    buffer_printf(&message, "%s, core %" PRIu32, PROCESS_LABEL(core), core->key.nc_idx);
    if (core->worker_gid >= 0)
        buffer_printf(&message, " (rank %" PRId32 ")", core->worker_gid);
    return message;
}

/* Open spans */

static struct precedents find_precedents(const struct summary *summary) {
    struct precedents precedents = {0};

    for (const struct span_row *row = summary->rows; row; row = row->hh.next) {
        uint64_t *longest_ns = &precedents.longest_ns[MIN(row->key.type, EVENT_TYPE_COUNT)];

        *longest_ns = MAX(*longest_ns, row->durations.max);
    }
    return precedents;
}

static bool is_overdue(const struct precedents *precedents, const struct open_span *span, uint64_t age_ns) {
    uint64_t longest_ns = precedents->longest_ns[MIN(span->type_key, EVENT_TYPE_COUNT)];
    uint64_t execution_ns = precedents->longest_ns[NRTT_NC_EXEC_RUNNING];

    if (span->on_device && execution_ns > 0 && age_ns / DEVICE_HANG_FACTOR > MAX(longest_ns, execution_ns))
        return true;
    return age_ns >= HOST_HANG_NS && age_ns / HOST_HANG_FACTOR > longest_ns;
}

/* A worker thread waits in nrt_async_sema_wait for as long as it has nothing to do. */
static bool is_evidence(const struct open_span *span) {
    return !span->doubtful && span->type_key != NRTT_NRT_ASYNC_SEMA_WAIT;
}

/* The innermost open span, and one on the device before one on the host, which only waits for it. */
static const struct open_span *find_culprit(const struct core_tally *tally) {
    const struct open_span *culprit = NULL;

    for (const struct open_span *span = tally->open; span < tally->open + tally->open_count; span++)
        if (is_evidence(span) && (!culprit || (span->on_device && !culprit->on_device)))
            culprit = span;
    return culprit;
}

static const struct open_span *find_overdue(const struct summary *summary,
                                            const struct precedents *precedents,
                                            const struct core_tally *tally) {
    const struct open_span *overdue = NULL;

    for (const struct open_span *span = tally->open; span < tally->open + tally->open_count; span++)
        if (is_evidence(span) && is_overdue(precedents, span, open_span_age(summary, tally, span)) &&
            (!overdue || (span->on_device && !overdue->on_device)))
            overdue = span;
    return overdue;
}

static void describe(struct buffer *message, const struct open_span *span) {
    buffer_printf(message, "%s%s", span->type_key == NRTT_CC_RUNNING ? "the collective " : "",
                  PRINTABLE(span->type));
    if (span->has_op_id)
        buffer_printf(message, ", operation %" PRIu64, span->op_id);
    if (span->exec_id != EXEC_ID_NONE)
        buffer_printf(message, ", in execution %" PRIu64, span->exec_id);
    if (model_is_known(span->model))
        buffer_printf(message, " of %s", MODEL_LABEL(span->model));
}

static int report_open_span(struct summary *summary, const char *kind, const struct traced_core *core,
                            const char *verb, const struct open_span *span, const char *ending) {
    struct buffer message = about(core);

    buffer_printf(&message, " %s ", verb);
    describe(&message, span);
    buffer_printf(&message, ". %s", ending);
    return add_finding(summary, kind, core, &message);
}

static int report_overdue(struct summary *summary, const struct traced_core *core,
                          const struct open_span *span) {
    const struct core_tally *tally = tally_of(core);
    const char *age = SHOW_DURATION(open_span_age(summary, tally, span));
    char ending[128];

    if (tally->fate == FATE_RUNNING) {
        snprintf(ending, sizeof(ending), "It has been open for %s, and the process is alive.", age);
        return report_open_span(summary, "hang", core, "is hung in", span, ending);
    }
    snprintf(ending, sizeof(ending), "The trace goes on for %s, and it never finishes.", age);
    if (tally->fate == FATE_ENDED)
        return report_open_span(summary, "hang", core, "hung in", span, ending);
    return report_open_span(summary, "stall", core, "hung or crashed in", span, ending);
}

static int judge_open_spans(struct summary *summary, const struct precedents *precedents,
                            const struct traced_core *core) {
    const struct core_tally *tally = tally_of(core);
    const struct open_span *culprit = find_culprit(tally),
                           *overdue = find_overdue(summary, precedents, tally);

    if (!culprit)
        return 0;
    if (tally->fate == FATE_DIED)
        return report_open_span(summary, "crash", core, "crashed or was killed in", culprit,
                                "The process is gone, and did not close its trace.");
    if (overdue)
        return report_overdue(summary, core, overdue);
    if (culprit->on_device && tally->fate == FATE_ENDED)
        return report_open_span(summary, "hang", core, "hung in", culprit,
                                "The process shut down with it unfinished.");
    if (culprit->on_device && tally->fate == FATE_UNKNOWN)
        return report_open_span(summary, "unfinished", core, "was last seen in", culprit,
                                "The trace ends too soon to tell whether it hung.");
    return 0;
}

/* The rest */

static int judge_numerical_errors(struct summary *summary, const struct traced_core *core) {
    uint64_t count = tally_of(core)->numerical_errors;

    if (count == 0)
        return 0;

    struct buffer message = about(core);
    buffer_printf(&message, " reported %s numerical error%s.", SHOW_COUNT(count), count == 1 ? "" : "s");
    return add_finding(summary, "numerical_error", core, &message);
}

static int judge_slowest(struct summary *summary) {
    const struct slowest *slowest = &summary->slowest;

    if (!slowest->same_model || slowest_ratio(slowest) < STRAGGLER_RATIO)
        return 0;

    struct buffer message = about(slowest->core);
    buffer_printf(&message, " is a straggler. Its executions");
    if (model_is_known(slowest->model))
        buffer_printf(&message, " of %s", MODEL_LABEL(slowest->model));
    buffer_printf(&message, " take %s, %.1f times the %s of the other core%s.",
                  SHOW_DURATION(slowest->mean_ns), slowest_ratio(slowest), SHOW_DURATION(slowest->others_ns),
                  slowest->other_count == 1 ? "" : "s");
    return add_finding(summary, "straggler", slowest->core, &message);
}

/* When one rank dies, the others hang in their next collective. So deaths come first, and then the core
 * that fell silent first. */
static int compare_suspects(const void *left, const void *right) {
    const struct core_tally *a = tally_of(((const struct finding *)left)->core);
    const struct core_tally *b = tally_of(((const struct finding *)right)->core);
    int order = COMPARE(b->fate == FATE_DIED, a->fate == FATE_DIED);

    return order != 0 ? order : COMPARE(a->window.stop_ns, b->window.stop_ns);
}

int summary_conclude(struct summary *summary) {
    struct precedents precedents = find_precedents(summary);
    int r = find_slowest(summary);

    for (const struct traced_core *core = summary->cores.first; core && r == 0; core = core->hh.next)
        r = judge_open_spans(summary, &precedents, core);
    if (summary->finding_count > 1)
        qsort(summary->findings, summary->finding_count, sizeof(*summary->findings), compare_suspects);
    for (const struct traced_core *core = summary->cores.first; core && r == 0; core = core->hh.next)
        r = judge_numerical_errors(summary, core);
    return r < 0 ? r : judge_slowest(summary);
}
