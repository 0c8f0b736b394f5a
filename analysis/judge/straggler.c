/* SPDX-License-Identifier: Apache-2.0 */
/* Whether some ranks hold their group back, and by doing what. */
#include "analysis/judge/alibi.h"
#include "analysis/judge/loss.h"
#include "analysis/judge/pauses.h"
#include "analysis/judge/slow-rules.h"

#include <math.h>

struct search {
    struct step_table *table;
    struct excess *compared; /* room for each row */
    struct excess *culprits; /* room for each row, on the device and on the host */
    size_t count;
    struct excess saver; /* of checkpoints; its row is NULL if there is none */
};

/* Finding them */

/* Noise has hidden a rank that may well be slow, or would hide one that is very slow. */
static bool rule_is_unclear(const struct step_table *table, const struct excess *rank) {
    return rank->chance > CHANCE_MAX && rank->chance <= DOUBT_CHANCE_MAX &&
           excess_matters(table, rank, rank->ns);
}

static void take_culprits(struct search *search, const struct comparison *comparison) {
    RANKS_FOREACH(each, comparison)
        if (each->stands_out && !each->is_excused)
            search->culprits[search->count++] = *each;
        else if (each->is_excused && each->pauses > 0)
            search->saver = *each;
        else if (rule_is_unclear(search->table, each))
            table_doubt(search->table, SLOW_NOISE, each->row);
}

static void compare_steady(struct comparison *comparison, struct row **rows) {
    size_t count = compare_ranks(comparison, rows);

    if (count > 0)
        comparison_excuse(comparison, count);
}

static void compare_seldom(struct comparison *comparison, struct row **rows) {
    compare_pauses(comparison, rows);
    comparison_excuse_pauses(comparison);
}

static void compare_peers(struct search *search, enum measure measure,
                          void (*compare)(struct comparison *, struct row **)) {
    const struct group *group = search->table->group;

    for (size_t first = 0, count; first < group->count; first += count) {
        struct comparison comparison = {search->table, search->compared,
                                        count = group_count_peers(group, first), measure, .by_past = false};

        if (count > 1) {
            compare(&comparison, group->rows + first);
            take_culprits(search, &comparison);
        }
    }
}

/* A whole stage that turns slow, or a rank that has no peers, shows only beside its own past. */
static bool rule_slower_than_before(struct search *search, enum measure measure) {
    struct comparison comparison = {search->table, search->compared, search->table->group->count, measure,
                                    .by_past = true};

    compare_steady(&comparison, search->table->group->rows);
    take_culprits(search, &comparison);
    return search->count > 0;
}

/* Each rank's habit is taken off, so ranks without peers can be set beside all others. */
static bool rule_pauses(struct search *search, enum measure measure) {
    const struct group *group = search->table->group;
    struct comparison comparison = {search->table, search->compared, group->count, measure, .by_past = true};

    compare_peers(search, measure, compare_seldom);
    if (search->table->sets == group->count) {
        compare_seldom(&comparison, group->rows);
        take_culprits(search, &comparison);
    }
    return search->count > 0;
}

/* Peers that wait unseen for a slow device seem to compute for just as long. */
static bool rule_slow_but_for_waits(struct search *search) {
    if (table_work(search->table) == MEASURE_WORK && !search->table->group->is_coarse)
        compare_peers(search, MEASURE_WORK, compare_steady);
    return search->count > 0;
}

static void find_culprits(struct search *search) {
    compare_peers(search, MEASURE_COMPUTE, compare_steady);
    if (search->count == 0)
        rule_slow_but_for_waits(search);
    compare_peers(search, MEASURE_HOST, compare_steady);
    if (search->count == 0 && search->table->sets > 1 && !rule_slower_than_before(search, MEASURE_COMPUTE))
        rule_slower_than_before(search, MEASURE_HOST);
    if (search->count == 0 && !search->table->group->is_coarse && !rule_pauses(search, MEASURE_COMPUTE))
        rule_pauses(search, MEASURE_HOST);
}

static int by_total(const void *left, const void *right) {
    const struct excess *a = left, *b = right;

    if (excess_total(a) != excess_total(b))
        return COMPARE(excess_total(b), excess_total(a));
    return a->row != b->row ? COMPARE(a->row, b->row) : COMPARE(a->measure, b->measure);
}

static bool are_at_once(const struct excess *a, const struct excess *b) {
    return 2 * columns_overlap(a->columns, b->columns) >=
           MIN(a->columns.to - a->columns.from, b->columns.to - b->columns.from);
}

static int by_columns(const void *left, const void *right) {
    const struct columns *a = &((const struct excess *)left)->columns,
                         *b = &((const struct excess *)right)->columns;

    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

/* How busy the slow devices' ranks are in those columns. Each value's "column" is its culprit's index. */
static const struct series *list_slow_devices(const struct search *search, struct columns columns) {
    struct series *series = &search->table->scratch->series;

    series->count = 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->culprits[i].measure != MEASURE_HOST)
            series_add(series, i,
                       mean_inside(table_row(search->table, search->culprits[i].row, MEASURE_OWN), columns));
    return series;
}

/* A rank that waits on the host for a slow device is then busy, so it seems, for just as long. */
static bool rule_waits_for_device(const struct search *search, const struct series *devices,
                                  const struct excess *rank) {
    double own_ns = mean_inside(table_row(search->table, rank->row, MEASURE_OWN), rank->columns);

    for (size_t i = 0; i < devices->count; i++)
        if (fabs(devices->values[i] - own_ns) < rank->ns / 4 &&
            search->culprits[devices->columns[i]].row != rank->row)
            return true;
    return false;
}

static void pass_over_waiters(struct search *search) {
    const struct excess *listed = NULL;
    const struct series *devices = NULL;

    qsort(search->culprits, search->count, sizeof(*search->culprits), by_columns);
    for (struct excess *each = search->culprits; each < search->culprits + search->count; each++) {
        if (each->measure != MEASURE_HOST)
            continue;
        if (!listed || by_columns(listed, each) != 0)
            devices = list_slow_devices(search, (listed = each)->columns);
        each->stands_out = !rule_waits_for_device(search, devices, each);
    }
}

/* Keeps those that are slow at the time of the worst, and each rank once. */
static void keep_culprits_of_one_time(struct search *search) {
    size_t kept = 0;

    pass_over_waiters(search);
    qsort(search->culprits, search->count, sizeof(*search->culprits), by_total);
    for (const struct excess *each = search->culprits; each < search->culprits + search->count; each++)
        if (each->stands_out && (kept == 0 || are_at_once(search->culprits, each)))
            search->culprits[kept++] = *each;
    search->count = kept;
}

/* Saying why */

/* From here on, each row knows whether it is a culprit. */
static void link_culprits(const struct search *search) {
    TABLE_FOREACH(row, search->table)
        row->culprit = NULL;
    for (size_t i = search->count; i-- > 0;)
        search->culprits[i].next = TAKE(search->culprits[i].row->culprit, &search->culprits[i]);
}

static double plain_mean(const struct step_table *table, const struct row *row, enum part part,
                         struct columns columns) {
    double sum = 0, count = 0;

    for (size_t column = columns.from; column < columns.to; column++)
        if (table_cell(table, row, column)) {
            sum += row->cells[column]->ns[part];
            count++;
        }
    return sum / fmax(count, 1);
}

/* How much longer a culprit spends in a part than a healthy peer does, or than it did itself. */
static double excess_in(const struct search *search, const struct excess *culprit, enum part part) {
    const struct step_table *table = search->table;

    TABLE_FOREACH(peer, table)
        if (peer->peers == culprit->row->peers && !peer->culprit && !culprit->by_past) {
            if (culprit->pauses > 0)
                return plain_mean(table, culprit->row, part, culprit->columns) -
                       plain_mean(table, peer, part, culprit->columns);

            double own_ns = mean_inside(table_row(table, culprit->row, (enum measure)part), culprit->columns);
            return own_ns - mean_inside(table_row(table, peer, (enum measure)part), culprit->columns);
        }
    return rise_inside(table_row(table, culprit->row, (enum measure)part), culprit->columns);
}

static struct delay delay_of(const struct search *search, const struct excess *culprit) {
    struct delay delay = {culprit->row->rank.member->core, PART_COMPUTE, .pauses = culprit->pauses};
    double most = -INFINITY;

    delay.excess_ns = whole_ns(culprit->pauses > 0 ? culprit->pause_ns : culprit->ns);
    for (enum part part = PART_COMPUTE + 1; part < PART_COUNT && culprit->measure == MEASURE_HOST; part++) {
        double ns = excess_in(search, culprit, part);

        delay.part = ns > most ? part : delay.part;
        most = fmax(most, ns);
    }
    if (delay.part != PART_COMPUTE)
        delay.call = table_find_call(search->table, culprit->row, delay.part, culprit->columns);
    return delay;
}

static void describe(const struct search *search, struct finding *finding, enum slow_reason reason) {
    struct slowness *slow = &finding->slow;
    const struct excess *worst = search->culprits;

    slow->reason = reason;
    for (const struct excess *each = worst; each < worst + search->count && slow->delay_count < DELAYS_MAX;
         each++)
        if (each->row->culprit == each)
            slow->delays[slow->delay_count++] = delay_of(search, each);
    finding->side = slow->delays[0].part == PART_COMPUTE ? SIDE_DEVICE : SIDE_HOST;
    if (finding->side == SIDE_DEVICE)
        finding->cause = CAUSE_DEVICE;
    else if (mean_inside(table_row(search->table, worst->row, MEASURE_FRESH), worst->columns) > worst->ns / 2)
        finding->cause = CAUSE_RECOMPILE;
}

/* The mean step has its spikes clipped, and with them any pauses that lie far apart. */
static void add_pauses_to_step(const struct search *search, struct finding *finding) {
    const struct step_table *table = search->table;
    double usual_ns = fmax(table->usual_ns, 1);

    finding->slow.usual_step_ns = whole_ns(usual_ns);
    finding->slow.step_ns = whole_ns(usual_ns + search->culprits->ns);
    finding->slowdown = search->culprits->ns / usual_ns;
}

static void report(const struct search *search, enum finding_kind kind, enum slow_reason reason,
                   double loss_ns, bool is_bound) {
    struct step_table *table = search->table;
    struct finding *finding =
        table_add_finding(table, kind, search->culprits->row, search->culprits->columns, loss_ns);

    if (!finding)
        return;
    finding->slow.is_bound = is_bound;
    if (search->culprits->pauses > 0)
        add_pauses_to_step(search, finding);
    describe(search, finding, reason);
    TABLE_FOREACH(row, table)
        if (row->culprit)
            job_list(table->job, kind == FINDING_STRAGGLER ? &finding->culprits : &finding->bottleneck,
                     row->rank.member->core);
        else if (kind != FINDING_UNEVEN)
            job_list(table->job, &finding->waiting, row->rank.member->core);
}

/* Another stage, or the rest of its own, keeps the job waiting about as long. */
static bool rule_is_hidden(const struct search *search, double loss_ns) {
    return loss_ns <
           HIDDEN_LOSS_MAX * (mean_inside(table_busy(search->table), search->culprits->columns) - loss_ns);
}

static bool convict(struct search *search) {
    bool is_bound;

    link_culprits(search);

    double loss_ns = table_find_loss(search->table, search->culprits, search->count, &is_bound);

    if (rule_is_hidden(search, loss_ns)) {
        report(search, FINDING_UNEVEN, SLOW_UNEVEN, loss_ns, true);
        return false;
    }
    report(search, FINDING_STRAGGLER, SLOW_RANKS, loss_ns, is_bound);
    return true;
}

static void report_saver(struct step_table *table, struct excess *saver) {
    const struct search search = {table, .culprits = saver, .count = 1};

    link_culprits(&search);
    report(&search, FINDING_PAUSE, SLOW_CHECKPOINTS, saver->ns, false);
}

bool find_straggler(struct step_table *table, struct columns *ret) {
    CLEANUP(freep) struct excess *room = calloc(3 * table->group->count, sizeof(*room));

    table->job->failed |= !room;
    if (!room || table->group->count < 2)
        return false;

    struct search search = {table, room, room + table->group->count, .count = 0};
    find_culprits(&search);
    if (search.saver.row)
        report_saver(table, &search.saver);
    if (search.count == 0)
        return false;
    keep_culprits_of_one_time(&search);
    *ret = search.culprits->columns;
    return convict(&search);
}
