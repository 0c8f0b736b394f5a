/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/loss.h"

#include <math.h>

double table_fill_share(const struct step_table *table, struct columns columns) {
    const struct group *group = table->group;
    double path_ns = 0, longest_ns = 0;

    for (size_t first = 0, count; first < group->count && table->sets > 1; first += count) {
        double stage_ns = 0;

        count = group_count_peers(group, first);
        ROWS_FOREACH(row, group->rows + first, count)
            stage_ns = fmax(stage_ns, mean_inside(table_row(table, row, MEASURE_WORK), columns));
        path_ns += stage_ns;
        longest_ns = fmax(longest_ns, stage_ns);
    }

    double waiting_ns = mean_inside(table_extreme(table, MEASURE_WAIT, -1), columns);
    return path_ns > longest_ns ? fmin(waiting_ns / (path_ns - longest_ns), FILL_SHARE_MAX) : 0;
}

/* Leaves in the scratch's sums each column's busiest rank, and in its weights the same without the excess.
 * Time on the host may be a wait, so only a culprit's excess counts there. */
static void find_busiest(const struct step_table *table) {
    struct scratch *scratch = table->scratch;

    memset(scratch->sums, 0, table->group->column_count * sizeof(*scratch->sums));
    memset(scratch->weights, 0, table->group->column_count * sizeof(*scratch->weights));
    TABLE_FOREACH(row, table) {
        double added_ns = 0, kept = 1;

        for (const struct excess *culprit = row->culprit; culprit; culprit = culprit->next)
            if (culprit->measure != MEASURE_HOST)
                kept = 1 - culprit->ns /
                               fmax(mean_inside(table_row(table, row, culprit->measure), culprit->columns),
                                    culprit->ns);
            else
                added_ns = culprit->ns;
        for (size_t column = 0; column < table->group->column_count; column++)
            if (table_cell(table, row, column)) {
                scratch->sums[column] =
                    fmax(scratch->sums[column], row->cells[column]->ns[table_work(table)] + added_ns);
                scratch->weights[column] =
                    fmax(scratch->weights[column], row->cells[column]->ns[table_work(table)] * kept);
            }
    }
}

static double model_loss(const struct step_table *table, const struct excess *culprits) {
    struct scratch *scratch = table->scratch;
    double fill = table_fill_share(table, culprits->columns);

    find_busiest(table);
    scratch->series.count = 0;
    for (size_t column = 0; column < table->group->column_count; column++)
        if (scratch->sums[column] > 0)
            series_add(&scratch->series, column, scratch->sums[column] - scratch->weights[column]);
    return fill * culprits->ns + (1 - fill) * mean_inside(&scratch->series, culprits->columns);
}

/* The steps outside a stretch show what those inside would have taken, if they are steady enough. */
static bool rule_loss_is_seen(const struct step_table *table, const struct excess *worst, double *ret_ns) {
    struct series *busy = table_busy(table);
    double inside = (double)(worst->columns.to - worst->columns.from),
           rise_ns = rise_inside(busy, worst->columns);

    for (size_t i = 0; i < busy->count; i++)
        busy->values[i] -=
            busy->columns[i] >= worst->columns.from && busy->columns[i] < worst->columns.to ? rise_ns : 0;

    struct estimate rest = series_estimate(busy);
    double error_ns =
        sqrt(rest.variance / fmax(rest.worth, 0.01) / fmax(fmin(inside, (double)busy->count - inside), 1));
    if (!worst->is_dated || table->is_serving || error_ns > LOSS_ERROR_SHARE_MAX * worst->ns)
        return false;
    *ret_ns = fmin(fmax(rise_ns, 0), 1.5 * worst->ns);
    return true;
}

double table_find_loss(const struct step_table *table, const struct excess *culprits, size_t count,
                       bool *ret_is_bound) {
    double loss_ns;

    *ret_is_bound = false;
    if (culprits->pauses > 0)
        return culprits->ns;
    if (rule_loss_is_seen(table, culprits, &loss_ns))
        return loss_ns;
    *ret_is_bound = table->sets > 1 || job_has_unseen(table->job);
    loss_ns = model_loss(table, culprits);
    /* The luck of others hides less than it seems to where ranks meet several times in a step. */
    if (table->sets == 1 && 2 * count <= table->group->count && loss_ns < culprits->ns * 2 / 3 &&
        loss_ns < SLOWDOWN_MIN * table->usual_ns) {
        *ret_is_bound = true;
        return culprits->ns;
    }
    return loss_ns;
}
