/* SPDX-License-Identifier: Apache-2.0 */
/* The share of each step that each rank spent waiting, as an SVG whose size does not grow with the job. Ranks
 * and steps are put together in bands, but a culprit keeps a row of its own. */
#include "analysis/explain/wording.h"
#include "client/ctl/diagnose/page.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>

#define BANDS_MAX 32U
#define CULPRIT_ROWS_MAX 16U
#define COLUMNS_MAX 120U
#define LABEL_WIDTH 230
#define GRID_WIDTH 660.0
#define ROW_HEIGHT 16
#define SHIFT_MAX 8
#define MATCHED_STEPS 32

struct row {
    size_t first; /* members */
    size_t count;
    double shares[COLUMNS_MAX]; /* negative where there is no step */
};

struct map {
    const struct job *job;
    const struct core *reference; /* it has the most executions */
    size_t steps;
    size_t columns;
    struct row rows[BANDS_MAX + 2 * CULPRIT_ROWS_MAX + 1];
    size_t count;
    double lowest;
    double highest;
};

/* Rings end a few steps apart, and ranks share no clock. But a step is equally long on all of them. */
static ssize_t find_shift(const struct core *core, const struct core *reference) {
    ssize_t own = (ssize_t)core->execution_count, other = (ssize_t)reference->execution_count, best = 0;
    double least = INFINITY;

    for (ssize_t i = 0; i <= 2 * SHIFT_MAX; i++) {
        ssize_t shift = i % 2 ? (i + 1) / 2 : -i / 2, matched = 0;
        double sum = 0;

        for (ssize_t back = MAX(1, 1 - shift); back < own && back + shift < other && matched < MATCHED_STEPS;
             back++, matched++)
            sum += (double)distance(execution_step(&core->executions[own - back]),
                                    execution_step(&reference->executions[other - back - shift]));
        if (matched >= 4 && sum / (double)matched < 0.8 * least) {
            least = sum / (double)matched;
            best = shift;
        }
    }
    return best;
}

/* A band shows the rank that waits least, so that a slow one cannot hide in it. */
static void add_member(const struct map *map, struct row *row, const struct core *core) {
    double waits[COLUMNS_MAX] = {0}, steps[COLUMNS_MAX] = {0};
    size_t count;
    const struct execution *executions = shown_executions(core, &count);
    ssize_t offset = (ssize_t)map->steps - (ssize_t)count - find_shift(core, map->reference);

    for (size_t i = 0; i < count; i++) {
        size_t step = (size_t)((ssize_t)i + offset), column = step * map->columns / map->steps;

        if (step < map->steps && executions[i].has_gap && !executions[i].timed_out) {
            waits[column] += (double)execution_wait(&executions[i]);
            steps[column] += (double)execution_step(&executions[i]);
        }
    }
    for (size_t column = 0; column < map->columns; column++)
        if (steps[column] > 0 &&
            (row->shares[column] < 0 || waits[column] / steps[column] < row->shares[column]))
            row->shares[column] = waits[column] / steps[column];
}

static void fill_rows(struct map *map, const bool *culprits) {
    size_t band = howmany(map->job->count, BANDS_MAX), alone = 0;
    struct row *row = NULL;

    for (size_t i = 0; i < map->job->count; i++) {
        bool is_alone = culprits[i] && alone++ < CULPRIT_ROWS_MAX;

        if (!row || is_alone || i % band == 0) {
            row = &map->rows[map->count++];
            row->first = i;
            for (size_t column = 0; column < map->columns; column++)
                row->shares[column] = -1;
        }
        row->count++;
        add_member(map, row, map->job->members[i].core);
        row = is_alone ? NULL : row;
    }
    for (row = map->rows; row < map->rows + map->count; row++)
        for (size_t column = 0; column < map->columns; column++)
            if (row->shares[column] >= 0) {
                map->lowest = fmin(map->lowest, row->shares[column]);
                map->highest = fmax(map->highest, row->shares[column]);
            }
    /* Slight differences must not look large. */
    map->highest = fmin(fmax(map->highest, map->lowest + 0.1), 1);
}

static void put_cell(struct buffer *out, double x, int y, double width, double level) {
    buffer_printf(out,
                  "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"hsl(215,70%%,%.0f%%)\"/>", x,
                  y, width + 0.3, ROW_HEIGHT - 1, 95 - 65 * level);
}

static void put_label(struct buffer *out, const struct map *map, const struct row *row, int y,
                      bool is_culprit) {
    const struct member *first = &map->job->members[row->first], *last = first + row->count - 1;

    buffer_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\"%s>", LABEL_WIDTH - 8, y + 12,
                  is_culprit ? " class=\"culprit\"" : "");
    html_element(out, "title", "%s", PLACE(first->core));
    if (row->count > 1 && last->rank >= 0)
        buffer_printf(out, "ranks %d-%d", first->rank, last->rank);
    else if (row->count > 1)
        buffer_printf(out, "%zu cores", row->count);
    else if (strlen(PLACE(first->core)) <= 32 || first->rank < 0)
        html_text(out, text_of(PLACE(first->core)));
    else
        buffer_printf(out, "rank %d", first->rank);
    buffer_printf(out, "</text>");
}

/* What the rank was doing when the input ended, if the job had stopped. */
static const char *ending_of(const struct member *member, bool is_culprit) {
    const struct rank_state *rank_state = &member->rank_state;

    if (member->core->process->origin.state == PROCESS_DIED)
        return "died";
    if (rank_state->timeout)
        return "timed out";
    if (rank_state->age_ns >= NS_PER_SEC && rank_state->posture == POSTURE_WAITING)
        return "waiting";
    return is_culprit && rank_state->posture == POSTURE_ABSENT && rank_state->age_ns >= NS_PER_SEC ? "absent"
                                                                                                   : "";
}

static void put_row(struct buffer *out, const struct map *map, const struct row *row, bool is_culprit) {
    int y = (int)(row - map->rows) * ROW_HEIGHT;
    double width = GRID_WIDTH / (double)map->columns;

    put_label(out, map, row, y, is_culprit);
    for (size_t column = 0; column < map->columns; column++)
        if (row->shares[column] >= 0)
            put_cell(out, LABEL_WIDTH + (double)column * width, y, width,
                     (row->shares[column] - map->lowest) / fmax(map->highest - map->lowest, 0.01));
    buffer_printf(out, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", LABEL_WIDTH + GRID_WIDTH + 8, y + 12,
                  is_culprit ? " class=\"culprit\"" : "",
                  ending_of(&map->job->members[row->first], is_culprit));
}

static void put_legend(struct buffer *out, const struct map *map, int y) {
    buffer_printf(
        out,
        "<text x=\"%d\" y=\"%d\">%s steps ago</text><text x=\"%.0f\" y=\"%d\" text-anchor=\"end\">the last step</text>",
        LABEL_WIDTH, y + 14, SHOW_COUNT(map->steps), LABEL_WIDTH + GRID_WIDTH, y + 14);
    for (int i = 0; i < 10; i++)
        put_cell(out, 480 + 16 * i, y + 24, 16, i / 9.0);
    buffer_printf(
        out,
        "<text x=\"474\" y=\"%d\" text-anchor=\"end\">waits %.0f%% of the step</text><text x=\"646\" y=\"%d\">%.0f%%</text>",
        y + 36, 100 * map->lowest, y + 36, 100 * map->highest);
}

void put_heat_map(struct buffer *out, const struct job *job, const bool *culprits) {
    CLEANUP(freep) struct map *map = calloc(1, sizeof(*map));
    const struct member *member;
    size_t count;

    out->failed |= !map;
    if (!map)
        return;
    JOB_FOREACH(member, job)
        if (shown_executions(member->core, &count) && count > map->steps) {
            map->steps = count;
            map->reference = member->core;
        }
    if (map->steps < 2)
        return;
    map->job = job;
    map->columns = MIN(map->steps, COLUMNS_MAX);
    map->lowest = 1;
    fill_rows(map, culprits);

    int height = (int)map->count * ROW_HEIGHT;
    html_element(out, "h3", "Waiting, by rank and step");
    html_element(out, "p class=\"muted\"", "The rank that the others wait for is the palest.%s",
                 job->count > BANDS_MAX ? " A row of several ranks shows the one that waits least." : "");
    buffer_printf(out, "<svg role=\"img\" aria-label=\"Heat map\" width=\"970\" viewBox=\"0 0 970 %d\">\n",
                  height + 44);
    for (const struct row *row = map->rows; row < map->rows + map->count; row++)
        put_row(out, map, row, culprits[row->first] && row->count == 1);
    put_legend(out, map, height);
    buffer_printf(out, "</svg>\n");
}
