/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/lanes.h"

#include "analysis/explain/wording.h"
#include "analysis/judge/job.h"
#include "client/ctl/chart.h"
#include "client/ctl/diagnose/card.h"

#define EXECUTIONS_BEFORE 6U

/* In the order in which they are drawn. */
enum ink {
    INK_WAITING,
    INK_CULPRIT,
    INK_STILL,
    INK_UNKNOWN,
    INK_EXECUTING,
    INK_END,
    INK_COUNT,
};

static const struct {
    const char *colour;
    const char *key;
} inks[INK_COUNT] = {
    [INK_EXECUTING] = {COLOUR_WORK, "executing"},
    [INK_WAITING] = {COLOUR_WAIT, "waiting"},
    [INK_CULPRIT] = {COLOUR_FAULT, "a culprit, finishing no execution"},
    [INK_STILL] = {COLOUR_PAUSE, "not executing"},
    [INK_UNKNOWN] = {COLOUR_UNKNOWN, "not known"},
    [INK_END] = {COLOUR_INK, "the process ends"},
};

static enum ink ink_of(const struct stop_row *row) {
    static const enum ink by_posture[] = {
        [POSTURE_UNKNOWN] = INK_UNKNOWN, [POSTURE_RUNNING] = INK_EXECUTING, [POSTURE_WAITING] = INK_WAITING,
        [POSTURE_ABSENT] = INK_STILL,    [POSTURE_BUSY] = INK_STILL,
    };

    return row->standing == STANDING_CULPRIT ? INK_CULPRIT : by_posture[row->state.posture];
}

const char *lane_colour(const struct stop_row *row) {
    return inks[ink_of(row)].colour;
}

const char *lane_words(const struct stop_row *row) {
    return inks[ink_of(row)].key;
}

/* Clocks */

struct lanes {
    const struct rank_group *groups;
    size_t count;
    uint64_t ahead_ns[RANK_GROUPS_MAX]; /* of the first lane's clock, modulo 2^64 */
    bool any_moved, any_astray;
    struct scale scale;
};

/* Hosts' clocks differ by many executions, and a rank would seem to have run on without the others. Ranks
 * that wait for each other finish their last execution together. */
static void match_clock(struct lanes *lanes, size_t index, const struct stop *stop) {
    const struct stop_row *first = lanes->groups->row, *row = lanes->groups[index].row;
    const uint64_t own_ns = row->state.progress_ns, first_ns = first->state.progress_ns;

    for (size_t i = 0; i < index; i++)
        if (on_same_clock(lanes->groups[i].row->core, row->core)) {
            lanes->ahead_ns[index] = lanes->ahead_ns[i];
            return;
        }

    bool moves = own_ns != 0 && first_ns != 0 && distance(own_ns, first_ns) <= CLOCK_SKEW_NS &&
                 stop->reason != STOP_RUNS_ALONE;
    lanes->ahead_ns[index] = moves ? own_ns - first_ns : 0;
    lanes->any_moved |= moves;
    lanes->any_astray |= !moves;
}

/* Drawing */

/* A process that is killed loses its last events. */
static bool is_recorded(const struct rank_state *state) {
    return state->posture != POSTURE_UNKNOWN && (state->is_sure || state->timeout);
}

static struct interval time_in_posture(const struct stop_row *row) {
    const struct rank_state *state = &row->state;

    return (struct interval){state->since_ns,
                             state->timeout ? state->timeout->stop_ns : row->core->process->now_ns};
}

/* The start of an execution a few before that moment, or else the moment. */
static uint64_t a_little_before(const struct core *core, uint64_t time_ns) {
    for (size_t i = core->execution_count, found = 0; i-- > 0 && found < EXECUTIONS_BEFORE;)
        if (!core->executions[i].unsynced && core->executions[i].start_ns < time_ns) {
            time_ns = core->executions[i].start_ns;
            found++;
        }
    return time_ns;
}

/* Executions take milliseconds, and a hang minutes. So each gets half of the width. */
static struct scale find_scale(const struct lanes *lanes) {
    struct interval stops = {0}, time = {0};

    for (size_t i = 0; i < lanes->count; i++) {
        const struct stop_row *row = lanes->groups[i].row;
        const uint64_t since_ns = row->state.since_ns, ahead_ns = lanes->ahead_ns[i];

        if (since_ns == 0)
            continue;
        interval_widen(&stops, (struct interval){since_ns - ahead_ns, since_ns - ahead_ns});
        interval_widen(&time, (struct interval){a_little_before(row->core, since_ns) - ahead_ns,
                                                MAX(row->core->process->now_ns, since_ns) - ahead_ns});
    }

    uint64_t before_ns = saturating_sub(stops.stop_ns, time.start_ns);
    uint64_t middle_ns = saturating_add(stops.stop_ns, before_ns / EXECUTIONS_BEFORE);
    return (struct scale){time, before_ns > 0 && interval_length(time) / 4 > before_ns ? middle_ns : 0};
}

static struct scale scale_ahead(struct scale scale, uint64_t ns) {
    return (struct scale){{scale.time.start_ns + ns, scale.time.stop_ns + ns},
                          scale.middle_ns ? scale.middle_ns + ns : 0};
}

static void put_lane(struct buffer *out, const struct rank_group *group, const struct scale *scale,
                     bool *used) {
    const struct stop_row *row = group->row;
    const struct core *core = row->core;
    struct shape shapes[INK_COUNT] = {0};
    struct interval stay = time_in_posture(row);

    for (size_t i = 0; i < core->execution_count; i++) {
        const struct execution *execution = &core->executions[i];
        bool has_failed = row->state.timeout && execution >= row->state.timeout;

        if (!execution->unsynced && execution != row->state.timeout &&
            execution->stop_ns > scale->time.start_ns)
            shape_add(&shapes[has_failed ? INK_WAITING : INK_EXECUTING],
                      scale_box(scale, (struct interval){execution->start_ns, execution->stop_ns}));
    }
    if (stay.start_ns != 0 && row->state.posture != POSTURE_RUNNING)
        shape_add(&shapes[is_recorded(&row->state) ? ink_of(row) : INK_UNKNOWN], scale_box(scale, stay));
    if (row->state.ending != ENDING_NONE)
        shape_add(&shapes[INK_END], scale_box(scale, (struct interval){core->process->now_ns, 0}));

    chart_begin_row(out, "", group->cores.count > 1 ? RANKS_LABEL(&group->cores) : SHORT_PLACE(core),
                    row->standing == STANDING_CULPRIT);
    for (enum ink ink = 0; ink < INK_COUNT; ink++)
        used[ink] |= shape_draw(out, &shapes[ink], inks[ink].colour);
    if (scale->middle_ns != 0)
        chart_line(out, (struct box){0.5, 0.5, 0, 1});
    chart_end_row(out);
}

static void put_caption(struct buffer *out, const struct lanes *lanes, const bool *used) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    bool has_several = false;

    chart_begin_caption(out);
    for (enum ink ink = 0; ink < INK_COUNT; ink++)
        if (used[ink])
            chart_key(out, inks[ink].colour, inks[ink].key);
    for (size_t i = 0; i < lanes->count; i++)
        has_several |= lanes->groups[i].cores.count > 1;
    buffer_printf(&sentences, "%s%s", has_several ? "A row of several ranks shows the first. " : "",
                  lanes->scale.middle_ns != 0 ? "The scale changes at the dashed line. " : "");
    if (lanes->any_moved || lanes->any_astray)
        buffer_printf(
            &sentences, "Hosts' clocks may differ, %s. ",
            !lanes->any_moved ? "and each row is on its own"
            : lanes->any_astray
                ? "so some rows are moved until their last executions end with the first row's"
                : "so other hosts' rows are moved until their last executions end with the first row's");
    chart_end(out, &sentences);
}

void put_lanes(struct buffer *out, const struct rank_groups *groups, const struct stop *stop) {
    struct lanes lanes = {groups->items, .count = MIN(groups->count, RANK_GROUPS_MAX)};
    bool used[INK_COUNT] = {0};

    for (size_t i = 1; i < lanes.count; i++)
        match_clock(&lanes, i, stop);
    lanes.scale = find_scale(&lanes);
    if (interval_length(lanes.scale.time) == 0)
        return;
    chart_begin(out);
    for (size_t i = 0; i < lanes.count; i++) {
        struct scale scale = scale_ahead(lanes.scale, lanes.ahead_ns[i]);

        put_lane(out, &lanes.groups[i], &scale, used);
    }
    chart_axis(out, &lanes.scale);
    put_caption(out, &lanes, used);
}
