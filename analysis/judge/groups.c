/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/groups.h"

#include "analysis/judge/align.h"

#include <math.h>

/* A rank is tried against the first group and this many of the latest, which is enough for one host's cores.
 */
#define GROUPS_TRIED_MAX 128U

static int allocate(struct groups *groups, size_t count) {
    groups->count = 0;
    groups->items = calloc(count + 1, sizeof(*groups->items));
    groups->rows = calloc(count + 1, sizeof(*groups->rows));
    groups->order = calloc(count + 1, sizeof(struct row *));
    if (!groups->items || !groups->rows || !groups->order)
        return -ENOMEM;
    groups->row_count = count;
    return 0;
}

void groups_release(struct groups *groups) {
    for (size_t i = 0; i < groups->row_count; i++) {
        free(groups->rows[i].rank.steps);
        free(groups->rows[i].cells);
        if (groups->patterns)
            pattern_release(&groups->patterns[i]);
    }
    free(groups->items);
    free(groups->rows);
    free(groups->order);
    free(groups->patterns);
    *groups = (struct groups){0};
}

static int set_length(struct groups *groups, struct row *row, size_t length) {
    if (length == row->rank.pattern->length)
        return 0;
    pattern_set_length(&groups->patterns[row - groups->rows], length);
    return steps_from_executions(&row->rank);
}

static int make_cells(struct row *row, size_t count) {
    free(row->cells);
    row->cells = calloc(count + 1, sizeof(const struct step *));
    return row->cells ? 0 : -ENOMEM;
}

/* One rank may show the job's whole step, by marks or by an optimizer, where another shows only a part of it
 * over and over. Each of the next two returns 1 if the row has joined. */
static int join_by_multiple(struct groups *groups, const struct rank_steps *first, struct row *row) {
    double times = first->pace_ns / fmax(row->rank.pace_ns, 1);
    size_t length = row->rank.pattern->length;

    if (times < 1.5 || times > (double)row->rank.count || !first->pattern->repeats ||
        (first->length == 1 && !first->pattern->is_marked))
        return 0;

    int r = set_length(groups, row, length * (size_t)round(times));

    if (r == 0 && row->rank.count > 0 && align_steps(first, &row->rank, row->cells))
        return 1;
    return r < 0 ? r : set_length(groups, row, length);
}

static int join(struct groups *groups, size_t index, struct row *row) {
    const struct group *group = &groups->items[index];
    const struct rank_steps *first = &group->rows[0]->rank;

    row->group = index;
    if (make_cells(row, first->count) < 0)
        return -ENOMEM;
    if (group->is_coarse)
        return align_periods(first, &row->rank, row->cells);
    return align_steps(first, &row->rank, row->cells) ? 1
           : index == 0                               ? join_by_multiple(groups, first, row)
                                                      : 0;
}

static int begin_group(struct groups *groups, struct row **slot) {
    struct row *row = *slot;
    size_t length = row->rank.pattern->length;
    int r = groups->patterns ? set_length(groups, row, pattern_length_by_time(row->rank.pattern)) : 0;

    if (r == 0 && row->rank.count == 0)
        r = set_length(groups, row, length);
    if (r < 0 || make_cells(row, row->rank.count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < row->rank.count; i++)
        row->cells[i] = &row->rank.steps[i];
    row->group = groups->count;
    groups->items[groups->count++] =
        (struct group){slot, 0, row->rank.steps, row->rank.count, !groups->patterns};
    return 0;
}

static int place(struct groups *groups, struct row **slot) {
    int r = groups->count > 0 ? join(groups, 0, *slot) : 0;

    for (size_t i = groups->count; r == 0 && i > 1 && groups->count - i < GROUPS_TRIED_MAX; i--)
        r = join(groups, i - 1, *slot);
    return r != 0 ? r : begin_group(groups, slot);
}

static int by_host(const void *left, const void *right) {
    const struct member *a = (*(struct row *const *)left)->rank.member,
                        *b = (*(struct row *const *)right)->rank.member;
    int order = strcmp(a->core->process->origin.host, b->core->process->origin.host);

    return order != 0 ? order : COMPARE(a, b);
}

static int by_group(const void *left, const void *right) {
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a, b);
}

/* The first group should have the job's whole step for its columns, and as many of them as any rank knows. */
static bool is_better_first(const struct rank_steps *a, const struct rank_steps *b) {
    if (a->pattern->is_marked != b->pattern->is_marked)
        return a->pattern->is_marked;
    if (a->length > b->length && a->pace_ns > 1.5 * b->pace_ns)
        return true;
    return a->count > b->count + 1 && 1.5 * a->pace_ns > b->pace_ns;
}

static int gather(struct groups *groups) {
    size_t count = 0, first = 0;

    for (size_t i = 0; i < groups->row_count; i++)
        if (groups->rows[i].rank.count > 0)
            groups->order[count++] = &groups->rows[i];
    qsort(groups->order, count, sizeof(struct row *), by_host);
    for (size_t i = 1; i < count; i++)
        first = is_better_first(&groups->order[i]->rank, &groups->order[first]->rank) ? i : first;
    for (size_t i = 0; i < count; i++)
        if (place(groups, &groups->order[(first + i) % count]) < 0)
            return -ENOMEM;

    qsort(groups->order, count, sizeof(struct row *), by_group);
    for (size_t i = 0; i < count; i++) {
        struct group *group = &groups->items[groups->order[i]->group];

        if (group->count++ == 0)
            group->rows = &groups->order[i];
    }
    return 0;
}

int groups_from_executions(struct groups *groups, const struct job *job) {
    groups->patterns = calloc(job->count + 1, sizeof(*groups->patterns));
    if (!groups->patterns || allocate(groups, job->count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < job->count; i++) {
        struct rank_steps *rank = &groups->rows[i].rank;

        *rank = (struct rank_steps){.member = &job->members[i], .pattern = &groups->patterns[i]};
        if (pattern_find(rank->member->core, &groups->patterns[i]) < 0 || steps_from_executions(rank) < 0)
            return -ENOMEM;
    }
    return gather(groups);
}

/* Whether the periods hold at least a tenth more executions than are kept. Gives the most that a rank has. */
static bool periods_know_more(const struct groups *fine, size_t *ret_most) {
    double summed = 0, kept = 0;

    *ret_most = 0;
    for (const struct row *row = fine->rows; row < fine->rows + fine->row_count; row++) {
        const struct core *core = row->rank.member->core;

        kept += (double)row->rank.pattern->count;
        for (size_t i = 0; i < core->period_count; i++)
            summed += (double)core->periods[i].count;
        *ret_most = MAX(*ret_most, core->period_count);
    }
    return summed > 1.1 * kept;
}

/* A multiple of every rank's periods, that holds a step. */
static uint64_t find_width(const struct groups *fine) {
    uint64_t width_ns = 1;
    double step_ns = 1;

    for (const struct row *row = fine->rows; row < fine->rows + fine->row_count; row++) {
        if (row->rank.member->core->period_count > 0)
            width_ns = MAX(width_ns, interval_length(row->rank.member->core->periods[0].time));
        step_ns = fmax(step_ns, row->rank.pattern->repeats ? row->rank.usual_ns : 0);
    }
    return whole_ns((double)width_ns * ceil(step_ns / (double)width_ns));
}

static double length_in_periods(const struct rank_steps *known) {
    return known->count > 0 ? known->length : periods_step_length(known->member->core);
}

/* The executions that are kept may be less than a step, and repeat with each layer. The periods still count
 * the step marks. One rank's serve for all, so that peers keep equal lengths. */
static double repeats_in_a_step(const struct groups *fine) {
    double times = 0;

    for (const struct row *row = fine->rows; row < fine->rows + fine->row_count; row++) {
        if (row->rank.pattern->is_marked)
            return 1;
        times =
            times > 0 ? times : periods_marked_length(row->rank.member->core) / length_in_periods(&row->rank);
    }
    return times > 1 + STEP_LENGTH_PLAY ? times : 1;
}

int groups_from_periods(struct groups *groups, const struct groups *fine) {
    size_t periods;

    groups->knows_more = periods_know_more(fine, &periods);
    if (!groups->knows_more && periods < 4 * COLUMNS_MIN)
        return 0;
    if (allocate(groups, fine->row_count) < 0)
        return -ENOMEM;

    uint64_t width_ns = find_width(fine);
    double times = repeats_in_a_step(fine);
    for (size_t i = 0; i < fine->row_count; i++) {
        const struct rank_steps *known = &fine->rows[i].rank;
        struct rank_steps *rank = &groups->rows[i].rank;

        *rank = (struct rank_steps){.member = known->member, .pattern = known->pattern};
        rank->length = round(times * length_in_periods(known));
        if (steps_from_periods(rank, width_ns) < 0)
            return -ENOMEM;
    }
    return gather(groups);
}
