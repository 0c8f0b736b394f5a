/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/waits.h"

#include "analysis/explain/rank.h"
#include "analysis/explain/wording.h"
#include "common/base/show.h"

#define GROUPS_MAX 4U

/* The ranks of which the same can be said. */
struct group {
    struct buffer words;
    struct core_list cores;
    const struct stop_row *first;
    struct interval ages;
};

struct groups {
    struct group items[GROUPS_MAX];
    size_t count;
    struct core_list rest;
    bool failed;
};

static void groups_clear(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        buffer_release(&groups->items[i].words);
        free(groups->items[i].cores.items);
    }
    free(groups->rest.items);
    *groups = (struct groups){.failed = groups->failed};
}

static void add_row(struct groups *groups, const struct stop_row *row, struct text words) {
    struct group *group = groups->items;

    while (group < groups->items + groups->count && !text_equal(buffer_text(&group->words), words))
        group++;
    if (group == groups->items + GROUPS_MAX) {
        groups->failed |= core_list_add(&groups->rest, row->core) < 0;
        return;
    }
    if (group == groups->items + groups->count) {
        groups->count++;
        *group = (struct group){.first = row, .ages = {UINT64_MAX, 0}};
        buffer_append(&group->words, words);
    }
    group->ages = (struct interval){MIN(group->ages.start_ns, row->state.age_ns),
                                    MAX(group->ages.stop_ns, row->state.age_ns)};
    groups->failed |= core_list_add(&group->cores, row->core) < 0 || group->words.failed;
}

/* A row for which `describe` has no words is left out. */
static void sort_rows(struct groups *groups, const struct finding *finding,
                      void (*describe)(struct buffer *out, const struct stop_row *row)) {
    CLEANUP(buffer_release) struct buffer words = {0};

    groups_clear(groups);
    for (size_t i = 0; i < finding->stop.row_count; i++) {
        buffer_clear(&words);
        describe(&words, &finding->stop.rows[i]);
        groups->failed |= words.failed;
        if (words.size > 0)
            add_row(groups, &finding->stop.rows[i], buffer_text(&words));
    }
}

/* Waits */

static void describe_call(struct buffer *out, const struct stop_row *row) {
    if (row->standing == STANDING_WAITING && row->state.timeout)
        buffer_printf(out, "until libnrt %s out", row->state.is_sure ? "timed" : "seems to have timed");
    else if (row->standing == STANDING_WAITING && row->state.span)
        buffer_printf(out, "in %s", PRINTABLE(row->state.span->type));
}

static void describe_call_and_model(struct buffer *out, const struct stop_row *row) {
    describe_call(out, row);
    if (out->size > 0 && model_is_known(row->state.model))
        buffer_printf(out, row->state.timeout ? ", in an execution of %s" : ", model %s",
                      MODEL_LABEL(row->state.model));
}

/* A plain trace gives a rank that waits no age of its own. */
static void put_group_of_waits(struct finding *finding, const struct group *group) {
    struct buffer *out = &finding->message;
    const struct stop_row *row = group->first;
    bool goes_on = !row->state.timeout && row->state.ending == ENDING_NONE;
    bool has_age = row->state.timeout || row->core->process->origin.state != PROCESS_UNKNOWN;

    begin_sentence(out, RANKS_LABEL(&group->cores));
    buffer_printf(out, " %swaited for %s%s ", goes_on ? AGREE(&group->cores, "has ", "have ") : "",
                  !has_age || group->ages.start_ns < group->ages.stop_ns / 10 * 9 ? "up to " : "",
                  SHOW_DURATION(has_age ? group->ages.stop_ns : finding->duration_ns));
    if (group->cores.count == 1 && !row->state.timeout)
        buffer_printf(out, "in %s.", SPAN_LABEL(row->state.span));
    else
        buffer_printf(out, "%.*s.", TEXT_ARG(buffer_text(&group->words)));
}

void put_waits(struct finding *finding) {
    CLEANUP(groups_clear) struct groups groups = {0};

    sort_rows(&groups, finding, describe_call_and_model);
    if (groups.rest.count > 0)
        sort_rows(&groups, finding, describe_call);
    finding->message.failed |= groups.failed;
    for (size_t i = 0; i < groups.count && !groups.failed; i++)
        put_group_of_waits(finding, &groups.items[i]);
    if (groups.rest.count > 0)
        buffer_printf(&finding->message, " Waiting elsewhere: %s.", RANKS_LABEL(&groups.rest));
    if (groups.count > 0 && finding->stop.usual_ns > 0)
        buffer_printf(&finding->message, " An execution usually takes %s.",
                      SHOW_DURATION(finding->stop.usual_ns));
}

/* Stacks */

static const struct open_span *latest_mark(const struct stop_row *row) {
    const struct core *core = row->core;

    for (size_t i = core->open_count; i-- > 0;)
        if (core->open[i].role == ROLE_MARK && !core->open[i].doubtful &&
            core->open[i].start_ns >= row->state.progress_ns)
            return &core->open[i];
    return NULL;
}

static void describe_stack(struct buffer *out, const struct stop_row *row) {
    const struct open_span *span = row->state.span ? row->state.span : latest_mark(row);

    if (row->state.ending != ENDING_NONE || row->state.posture == POSTURE_WAITING)
        return;
    if (span && (!row->state.thread || row->state.thread->stack.size == 0))
        buffer_printf(out, " in %s", PRINTABLE(span->type));
    if (row->state.thread)
        put_thread_place(out, row->state.thread);
}

void put_stacks(struct finding *finding) {
    CLEANUP(groups_clear) struct groups groups = {0};
    struct buffer *out = &finding->message;

    sort_rows(&groups, finding, describe_stack);
    out->failed |= groups.failed;
    for (size_t i = 0; i < groups.count && !groups.failed; i++) {
        struct text words = buffer_text(&groups.items[i].words);

        begin_sentence(out, RANKS_LABEL(&groups.items[i].cores));
        buffer_printf(out, " %s%.*s.", AGREE(&groups.items[i].cores, "is", "are"),
                      TEXT_ARG(text_skip(words, words.data[0] == ',')));
    }
    if (groups.rest.count > 0)
        buffer_printf(out, " Elsewhere: %s.", RANKS_LABEL(&groups.rest));
}
