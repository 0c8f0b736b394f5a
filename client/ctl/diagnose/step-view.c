/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/step-view.h"

#include "client/ctl/diagnose/card.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>

/* The executions will do if this share of them lies before a dated stretch. */
#define BEFORE_SHARE_MIN 0.1

int job_steps_init(struct job_steps *steps, struct job *job) {
    size_t columns = job->count;

    steps->job = job;
    if (groups_from_executions(&steps->fine, job) < 0 ||
        groups_from_periods(&steps->coarse, &steps->fine) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < steps->fine.count; i++)
        columns = MAX(columns, steps->fine.items[i].column_count);
    for (size_t i = 0; i < steps->coarse.count; i++)
        columns = MAX(columns, steps->coarse.items[i].column_count);
    return scratch_init(&steps->scratch, columns);
}

void job_steps_release(struct job_steps *steps) {
    groups_release(&steps->fine);
    groups_release(&steps->coarse);
    scratch_release(&steps->scratch);
}

/* Choosing */

/* Without a finding, the first that has steps. May be NULL. */
static const struct row *find_subject(const struct groups *groups, const struct finding *finding) {
    for (size_t i = 0; i < groups->row_count; i++)
        if (groups->rows[i].cells && (!finding || groups->rows[i].rank.member->core == finding->subject))
            return &groups->rows[i];
    return NULL;
}

static bool reaches_back(const struct row *row, const struct finding *finding) {
    const struct step *steps = row->rank.steps;
    size_t before =
        finding && finding->slow.is_dated ? (size_t)(BEFORE_SHARE_MIN * (double)row->rank.count) : 0;

    return finding &&
           steps[before].time.start_ns <= saturating_add(finding->since_ns, whole_ns(row->rank.usual_ns));
}

static int take_table(struct step_view *view, struct job_steps *steps, struct groups *groups,
                      const struct row *subject) {
    bool is_mixed = view->table.is_mixed;

    step_table_release(&view->table);
    view->groups = groups;
    view->subject = subject;
    view->table = (struct step_table){steps->job, &groups->items[subject->group], &steps->scratch,
                                      .is_mixed = is_mixed};
    return step_table_init(&view->table);
}

static void find_times(struct step_view *view) {
    const struct group *group = view->table.group;
    const struct finding *finding = view->finding;
    size_t column = 0;

    while (column + 1 < group->column_count && !view->subject->cells[column])
        column++;
    if (view->subject->cells[column])
        view->shift_ns = view->subject->cells[column]->time.stop_ns - group->columns[column].time.stop_ns;
    view->scale.time = view_time(view, all_columns(&view->table));
    for (column = 0; column < group->column_count; column++) {
        struct interval time = view_time(view, (struct columns){column, column + 1});
        uint64_t middle_ns = time.start_ns + interval_length(time) / 2;

        view->stretch.from += finding && middle_ns < finding->since_ns;
        view->stretch.to += !finding || finding->until_ns == 0 || middle_ns < finding->until_ns;
    }
    view->stretch.to = MAX(view->stretch.from, view->stretch.to);
}

static int mark_slow(struct step_view *view) {
    static const struct core_list none;
    const struct finding *finding = view->finding;
    const struct job *job = view->steps->job;

    view->slow = !finding ? &none : finding->culprits.count > 0 ? &finding->culprits : &finding->bottleneck;
    if (!(view->is_slow = calloc(job->count, sizeof(*view->is_slow))))
        return -ENOMEM;
    for (size_t i = 0; i < job->count; i++)
        for (size_t k = 0; k < view->slow->count; k++)
            view->is_slow[i] |= view->slow->items[k] == job->members[i].core;
    return 0;
}

int step_view_init(struct step_view *view, struct job_steps *steps, const struct finding *finding) {
    const struct row *fine = find_subject(&steps->fine, finding),
                     *coarse = find_subject(&steps->coarse, finding);

    view->steps = steps;
    view->finding = finding;
    if (coarse && fine && (!steps->coarse.knows_more || reaches_back(fine, finding)))
        coarse = NULL;
    if (!fine && !coarse)
        return 0;
    if ((fine && take_table(view, steps, &steps->fine, fine) < 0) ||
        (coarse && take_table(view, steps, &steps->coarse, coarse) < 0) || mark_slow(view) < 0)
        return -ENOMEM;
    find_times(view);
    return 1;
}

void step_view_release(struct step_view *view) {
    step_table_release(&view->table);
    free(view->is_slow);
}

/* Columns */

static size_t run_length(const struct step_view *view, size_t max) {
    return howmany(view->table.group->column_count, max);
}

size_t view_count_runs(const struct step_view *view, size_t max) {
    return howmany(view->table.group->column_count, run_length(view, max));
}

struct columns view_run(const struct step_view *view, size_t max, size_t index) {
    size_t length = run_length(view, max);

    return (struct columns){index * length, MIN((index + 1) * length, view->table.group->column_count)};
}

struct interval view_time(const struct step_view *view, struct columns columns) {
    struct interval time = table_time(&view->table, columns);

    return (struct interval){time.start_ns + view->shift_ns, time.stop_ns + view->shift_ns};
}

void put_view_axis(struct buffer *out, const struct step_view *view) {
    const struct execution *last = last_execution(view->subject->rank.member->core);

    if (last && last->unsynced && !view->table.group->is_coarse)
        html_element(out, "p", "%s of the device's own clock",
                     SHOW_DURATION(interval_length(view->scale.time)));
    else
        chart_axis(out, &view->scale);
}

/* The step over time */

static struct step_column sum_run(const struct step_view *view, struct columns run) {
    double ns = 0, count = 0;

    for (size_t column = run.from; column < run.to; column++) {
        ns += view->table.busy_ns[column] * view->table.group->columns[column].count;
        count += view->table.group->columns[column].count;
    }
    return (struct step_column){view_time(view, run), count > 0 ? ns / count : 0, 0,
                                view->finding && columns_overlap(run, view->stretch) > 0};
}

static void put_words(struct buffer *out, const struct step_view *view) {
    const struct group *group = view->table.group;
    size_t length = run_length(view, STEP_COLUMNS_MAX);

    buffer_printf(out, "A column's height is the length of a%s. ",
                  view->table.is_serving ? "n execution" : " step");
    if (group->is_coarse)
        buffer_printf(out, "It is the mean over %s. ",
                      SHOW_DURATION(length * interval_length(group->columns->time)));
    else if (length > 1)
        buffer_printf(out, "It is the mean of %s %ss. ", SHOW_COUNT(length), view_unit(view));
    if (view->table.is_serving)
        buffer_printf(out, "The time between requests adds only to its width. ");
    if (view->groups->count > 1)
        buffer_printf(out, "This is of the %s core%s that keep%s step with %s. ", SHOW_COUNT(group->count),
                      PLURAL(group->count), group->count == 1 ? "s" : "",
                      SHORT_PLACE(view->subject->rank.member->core));
    if (view->finding && view->stretch.to - view->stretch.from == group->column_count)
        buffer_printf(out, "The stretch takes up all the time that is shown. ");
    if (view->finding && view->stretch.from == view->stretch.to)
        buffer_printf(out, "The input has no steps from the time of the finding. ");
}

void put_steps_over_time(struct buffer *out, const struct step_view *view) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    struct step_chart chart = {.count = view_count_runs(view, STEP_COLUMNS_MAX)};
    const bool is_marked = view->finding && view->stretch.from < view->stretch.to;
    const uint64_t usual_ns = is_marked ? view->finding->slow.usual_step_ns : 0;

    for (size_t i = 0; i < chart.count; i++)
        chart.columns[i] = sum_run(view, view_run(view, STEP_COLUMNS_MAX, i));
    step_chart_fit(&chart);
    html_element(out, "h3", "The %s over time", view_unit(view));
    chart_begin(out);
    put_words(&sentences, view);
    step_chart_draw(out, &chart, &view->scale, &sentences);
    if (usual_ns > 0 && (double)usual_ns <= chart.top_ns) {
        chart_line(out, (struct box){0, 1, (double)usual_ns / chart.top_ns, (double)usual_ns / chart.top_ns});
        buffer_printf(&sentences, "The dashed line is the %s that it would %stake without the delay. ",
                      SHOW_DURATION(usual_ns), view->finding->slow.is_bound ? "at least " : "");
    }
    chart_end_row(out);
    put_view_axis(out, view);
    chart_begin_caption(out);
    if (is_marked)
        chart_key(out, COLOUR_SLOW, "the stretch that the verdict is about");
    if (is_marked && view->stretch.to - view->stretch.from < view->table.group->column_count)
        chart_key(out, COLOUR_STEP, "the rest");
    chart_end(out, &sentences);
}
