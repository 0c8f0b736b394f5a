/* SPDX-License-Identifier: Apache-2.0 */
/* What a group steadily loses because its work is unevenly shared: each step waits for the rank that has the
 * most. */
#include "analysis/judge/loss.h"
#include "analysis/judge/slow-rules.h"

#include <math.h>

struct imbalance {
    enum measure measure;
    double mean_ns;    /* of all ranks */
    double longest_ns; /* the mean of the rank that has the most */
    const struct row *longest;
    double loss_ns;
};

/* Where load wanders from rank to rank, each rank's spikes are the very thing to count. So none are clipped
 * but those of the busiest rank of each step, which a checkpoint makes. */
static struct imbalance measure_imbalance(const struct step_table *table, enum measure measure,
                                          double *means) {
    const struct columns all = all_columns(table);
    struct imbalance imbalance = {.measure = measure};
    struct series *ahead = &table->scratch->series;

    ahead->count = 0;
    for (size_t column = 0; column < all.to; column++) {
        double most = 0, sum = 0, count = 0;

        TABLE_FOREACH(row, table)
            if (table_cell(table, row, column)) {
                most = MAX(most, row->cells[column]->ns[measure]);
                sum += row->cells[column]->ns[measure];
                count++;
            }
        /* Work on the device has to be done somewhere. A pause on the host does not. */
        if (count > 1)
            series_add(ahead, column,
                       most - (measure != MEASURE_OWN ? sum / count : (sum - most) / (count - 1)));
    }
    series_clip_spikes(ahead);
    imbalance.loss_ns = series_mean(ahead, 0, ahead->count);
    for (size_t i = 0; i < table->group->count; i++) {
        means[i] = mean_inside(table_row(table, table->group->rows[i], measure), all);
        imbalance.mean_ns += means[i] / (double)table->group->count;
        if (!imbalance.longest || means[i] > imbalance.longest_ns) {
            imbalance.longest = table->group->rows[i];
            imbalance.longest_ns = means[i];
        }
    }
    return imbalance;
}

/* Some ranks have more to do in step after step. They are the bottleneck, though luck may add more than they
 * do. */
static bool rule_has_bottleneck(const struct step_table *table, const struct imbalance *imbalance,
                                double usual_step_ns) {
    struct estimate ahead = series_estimate(table_row(table, imbalance->longest, imbalance->measure));

    ahead.mean -= imbalance->mean_ns;
    return ahead.mean >= SLOWDOWN_MIN * usual_step_ns &&
           chance_of_mean(ahead) * (double)table->group->count <= DOUBT_CHANCE_MAX / 10;
}

/* The rank that is the busiest for nearly all of the loss, or NULL. `leads` has room for each rank. */
static const struct row *find_lone_cause(const struct step_table *table, enum measure measure,
                                         double *leads) {
    const struct group *group = table->group;
    double all = 0;

    memset(leads, 0, group->count * sizeof(*leads));
    for (size_t column = 0; column < group->column_count; column++) {
        double most = 0, second = 0;
        size_t busiest = 0;

        for (size_t i = 0; i < group->count; i++) {
            double ns =
                table_cell(table, group->rows[i], column) ? group->rows[i]->cells[column]->ns[measure] : 0;

            second = fmax(second, fmin(most, ns));
            busiest = ns > most ? i : busiest;
            most = fmax(most, ns);
        }
        leads[busiest] += second > 0 ? most - second : 0;
        all += second > 0 ? most - second : 0;
    }
    for (size_t i = 0; i < group->count; i++)
        if (leads[i] > ONE_RANK_SHARE_MAX * all)
            return group->rows[i];
    return NULL;
}

/* What one rank does, too briefly or unevenly for a verdict, is not load that wanders. */
static bool rule_stays_on_one(struct step_table *table, const struct imbalance *imbalance, double step_ns,
                              double *leads) {
    const struct row *row = find_lone_cause(table, imbalance->measure, leads);

    if (!row || rule_has_bottleneck(table, imbalance, fmax(step_ns - imbalance->loss_ns, 1)))
        return false;
    table_doubt(table, SLOW_NOISE, row);
    return true;
}

static void list_bottleneck(struct step_table *table, struct finding *finding,
                            const struct imbalance *imbalance, double *means) {
    double bar = (imbalance->mean_ns + imbalance->longest_ns) / 2;

    /* The ranks whose computing is hidden are those of the slow link. */
    for (size_t i = 0; i < table->group->count && table->has_slow_link; i++)
        means[i] = -means[i];
    if (table->has_slow_link) {
        bar = -imbalance->mean_ns;
        finding->cause = CAUSE_NETWORK;
        finding->side = SIDE_UNKNOWN;
        finding->slow.is_bound = true;
    }
    finding->slow.reason = table->has_slow_link ? SLOW_LINK : SLOW_STAGE;
    for (size_t i = 0; i < table->group->count; i++) {
        const struct core *core = table->group->rows[i]->rank.member->core;

        job_list(table->job, means[i] > bar ? &finding->bottleneck : &finding->waiting, core);
        if (means[i] > bar && table->has_slow_link)
            job_list_host(table->job, &finding->hosts, core);
    }
}

static void report(struct step_table *table, const struct imbalance *imbalance, double *means) {
    struct finding *finding = table_add_finding(table, FINDING_IMBALANCE, table->group->rows[0],
                                                all_columns(table), imbalance->loss_ns);

    if (!finding)
        return;
    finding->side = imbalance->measure != MEASURE_OWN ? SIDE_DEVICE : SIDE_HOST;
    finding->slow.reason = SLOW_WANDERING;
    finding->slow.delays[0].excess_ns = whole_ns(imbalance->longest_ns - imbalance->mean_ns);
    if (rule_has_bottleneck(table, imbalance, (double)finding->slow.usual_step_ns))
        list_bottleneck(table, finding, imbalance, means);
}

double find_imbalance(struct step_table *table, bool is_wanted) {
    const size_t count = table->group->count;
    CLEANUP(freep) double *means = calloc(3 * count, sizeof(*means));

    table->job->failed |= !means;
    if (!means || count < 2 || table_count_steps(table, all_columns(table)) < STEPS_MIN)
        return 0;

    /* Time on the host may be a wait, which evens the ranks out, so the device comes first. */
    struct imbalance device = measure_imbalance(table, table_work(table), means);
    struct imbalance own = measure_imbalance(table, MEASURE_OWN, means + count);
    struct imbalance *worse =
        own.loss_ns * (double)(count - 1) > 2 * device.loss_ns * (double)count ? &own : &device;
    double step_ns = mean_inside(table_busy(table), all_columns(table));

    /* A longer stage leaves the path of the first microbatch as long as it was. */
    worse->loss_ns -= table_fill_share(table, all_columns(table)) *
                      fmin(worse->longest_ns - worse->mean_ns, worse->loss_ns);
    if (is_wanted && !rule_stays_on_one(table, worse, step_ns, means + 2 * count))
        report(table, worse, worse == &own ? means + count : means);
    return worse->loss_ns / fmax(step_ns - worse->loss_ns, 1);
}
