/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/peers.h"

#include <math.h>

/* No pipeline has more stages. */
#define SETS_JOINED_MAX 128U

#define ROW_AT(pointer) (*(struct row *const *)(pointer))

static int compare_work(const struct row *a, const struct row *b) {
    const struct pattern *first = a->rank.pattern, *second = b->rank.pattern;
    int order = COMPARE(a->rank.length, b->rank.length);

    order = order != 0 ? order : COMPARE(first->count > 0, second->count > 0);
    return order != 0 || first->count == 0 ? order : pattern_compare(first, second);
}

static int by_work(const void *left, const void *right) {
    return compare_work(ROW_AT(left), ROW_AT(right));
}

static int by_peers(const void *left, const void *right) {
    const struct row *a = ROW_AT(left), *b = ROW_AT(right);

    return a->peers != b->peers ? COMPARE(a->peers, b->peers) : COMPARE(a, b);
}

static int by_model(const void *left, const void *right) {
    return compare_models(ROW_AT(left)->rank.pattern->usual, ROW_AT(right)->rank.pattern->usual);
}

static size_t renumber(struct group *group) {
    size_t sets = 0;

    qsort(group->rows, group->count, sizeof(struct row *), by_peers);
    for (size_t first = 0, count; first < group->count; first += count, sets++) {
        count = group_count_peers(group, first);
        for (size_t i = first; i < first + count; i++)
            group->rows[i]->peers = sets;
    }
    return sets;
}

static void set_peers(struct row **rows, size_t count, size_t peers) {
    while (count > 0)
        rows[--count]->peers = peers;
}

static double sum_of(const struct row *row, enum measure measure) {
    double sum = 0;

    for (size_t i = 0; i < row->rank.count; i++)
        sum += (double)row->rank.steps[i].count * row->rank.steps[i].ns[measure];
    return sum;
}

static double lead_share(const struct row *row) {
    return sum_of(row, MEASURE_LEAD) / fmax(sum_of(row, MEASURE_COMPUTE), 1);
}

/* As a logarithm, so that a difference is a share. */
static double collective_rate(const struct row *row) {
    double steps = 0;

    for (size_t i = 0; i < row->rank.count; i++)
        steps += row->rank.steps[i].count;
    return log((sum_of(row, MEASURE_COLLECTIVES) + 1) / steps);
}

static int by_trait(const void *left, const void *right) {
    return COMPARE(ROW_AT(left)->trait, ROW_AT(right)->trait);
}

/* Where too few executions are kept to show a step, the stages of a pipeline still differ in their sums. */
static bool rule_sums_differ(struct row **rows, size_t count, double (*trait)(const struct row *),
                             size_t *next) {
    const size_t first = *next;

    for (size_t i = 0; i < count; i++)
        rows[i]->trait = trait(rows[i]);
    qsort(rows, count, sizeof(struct row *), by_trait);
    for (size_t i = 1; i < count; i++)
        rows[i]->peers =
            rows[i]->trait - rows[i - 1]->trait > 2 * PROFILE_UNLIKE_MAX ? (*next)++ : rows[i - 1]->peers;
    return *next > first;
}

/* A few executions may be a part of a step that happens to repeat. */
static bool shows_its_step(const struct row *row) {
    const struct pattern *pattern = row->rank.pattern;
    const struct core *core = row->rank.member->core;
    double summed = 0;

    for (size_t i = 0; i < core->period_count; i++)
        summed += (double)core->periods[i].count;
    return pattern->repeats && (pattern->count >= TELLING_LENGTH_MIN * TELLING_LENGTH_MIN ||
                                summed <= 2 * (double)pattern->count);
}

static size_t split_by_sums(struct group *group, double (*trait)(const struct row *), size_t sets) {
    for (size_t first = 0, count; first < group->count; first += count) {
        count = group_count_peers(group, first);
        if (!shows_its_step(group->rows[first]))
            rule_sums_differ(group->rows + first, count, trait, &sets);
    }
    return renumber(group);
}

/* A rank that also logs the loss is still a peer of those that do not. A short pattern says too little for
 * that, unless the rank is alone among several. The two ends of a pipeline may differ as little, but compute
 * at other times. */
static bool rule_logs_too(struct row **rows, size_t count, struct row **others, size_t other_count) {
    const struct pattern *own = rows[0]->rank.pattern, *other = others[0]->rank.pattern;

    return own->count > 0 && other->count > 0 && count <= other_count && pattern_has_one_more(own, other) &&
           (other->length >= TELLING_LENGTH_MIN || (count == 1 && other_count > 1)) &&
           fabs(lead_share(rows[0]) - lead_share(others[0])) <= 2 * PROFILE_UNLIKE_MAX;
}

static void join_loggers(struct group *group) {
    for (size_t first = 0, count; first < group->count; first += count) {
        count = group_count_peers(group, first);
        for (size_t other = 0, size; other < group->count; other += size) {
            size = group_count_peers(group, other);
            if (rule_logs_too(group->rows + first, count, group->rows + other, size)) {
                set_peers(group->rows + first, count, group->rows[other]->peers);
                break;
            }
        }
    }
}

/* Plain files do not name their host. */
static bool may_share_host(const struct row *a, const struct row *b) {
    const struct core *first = a->rank.member->core, *second = b->rank.member->core;

    return first->process->origin.host[0] ? on_same_clock(first, second)
                                          : first->process->input == second->process->input;
}

static struct text file_of(const struct row *row) {
    struct text name = row->rank.pattern->usual.name;
    const char *slash = name.size > 0 ? memrchr(name.data, '/', name.size) : NULL;

    return slash ? text_skip(name, (size_t)(slash + 1 - name.data)) : name;
}

/* Each host has compiled one graph into a folder of its own. The rows are sorted by name. */
static bool rule_folders_are_hosts(struct row **rows, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (file_of(rows[i]).size == 0 || !text_equal(file_of(rows[i]), file_of(rows[0])) ||
            (by_model(&rows[i - 1], &rows[i]) != 0 && may_share_host(rows[i - 1], rows[i])) ||
            (by_model(&rows[i - 1], &rows[i]) == 0 && rows[i]->rank.member->core->process->origin.host[0] &&
             !may_share_host(rows[i - 1], rows[i])))
            return false;
    return true;
}

static bool has_neighbour(struct row **rows, size_t count, const struct row *row) {
    for (size_t i = 0; i < count; i++)
        if (rows[i] != row && may_share_host(rows[i], row))
            return true;
    return false;
}

static bool are_of_one_process(struct row **rows, size_t count) {
    while (--count > 0)
        if (rows[count]->rank.member->core->process != rows[0]->rank.member->core->process)
            return false;
    return true;
}

/* Stages may have one pattern. Equal names prove nothing, and nor does a name for each process. But where
 * some processes share one name and some another, they are not known to do the same work. The rows are sorted
 * by name. */
static bool rule_names_differ(struct row **rows, size_t count, size_t *next) {
    size_t shared = SIZE_MAX, alone = 0;
    struct row *loner = NULL;

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_model(&rows[end], &rows[first]) == 0)
            end++;
        if (!are_of_one_process(rows + first, end - first))
            set_peers(rows + first, end - first, shared = (*next)++);
        else {
            loner = rows[first];
            alone += end - first;
        }
    }
    /* Its name may be its host's. */
    if (alone == 1 && shared != SIZE_MAX && !has_neighbour(rows, count, loner))
        loner->peers = shared;
    return shared != SIZE_MAX;
}

size_t group_find_peers(struct group *group) {
    size_t sets = 0;

    qsort(group->rows, group->count, sizeof(struct row *), by_work);
    for (size_t i = 0; i < group->count; i++) {
        sets += i == 0 || compare_work(group->rows[i - 1], group->rows[i]) != 0;
        group->rows[i]->peers = sets;
    }
    if (sets <= SETS_JOINED_MAX)
        join_loggers(group);
    sets = renumber(group);
    for (size_t first = 0, count; first < group->count; first += count) {
        count = group_count_peers(group, first);
        qsort(group->rows + first, count, sizeof(struct row *), by_model);
        if (group->rows[first]->rank.pattern->repeats && !rule_folders_are_hosts(group->rows + first, count))
            rule_names_differ(group->rows + first, count, &sets);
    }
    return split_by_sums(group, collective_rate, split_by_sums(group, lead_share, renumber(group)));
}
