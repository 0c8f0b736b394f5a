/* SPDX-License-Identifier: Apache-2.0 */
/* The share of each step that each rank spent waiting, in a size that does not grow with the job. Ranks are
 * put together in bands, but a slow one keeps a row of its own. */
#include "client/ctl/diagnose/card.h"
#include "client/ctl/diagnose/step-view.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>
#include <stdio.h>

#define BANDS_MAX 16U
#define SLOW_ROWS_MAX 8U
#define RUNS_MAX 120U

static const char *const shades[] = {"#e3ecf9", "#bdd2ef", "#94b4e0", "#6a96cf", "#4073b5", "#1f4c8c"};

struct band {
    const struct member *first, *last;
    size_t count;
    bool is_slow;
    double shares[RUNS_MAX]; /* NAN where there is no step */
};

struct map {
    const struct step_view *view;
    size_t runs;
    struct band bands[BANDS_MAX + 2 * SLOW_ROWS_MAX + 1];
    size_t count;
    double lowest, highest;
};

/* A band shows the rank that waits least, so that a slow one cannot hide in it. */
static void add_row(const struct map *map, struct band *band, const struct row *row) {
    for (size_t i = 0; i < map->runs; i++) {
        struct columns run = view_run(map->view, RUNS_MAX, i);
        double wait_ns = 0, step_ns = 0;

        for (size_t column = run.from; column < run.to; column++)
            if (row->cells[column]) {
                wait_ns += (double)row->cells[column]->ns[MEASURE_WAIT] * row->cells[column]->count;
                step_ns += (double)row->cells[column]->ns[MEASURE_STEP] * row->cells[column]->count;
            }
        band->shares[i] =
            fmin(band->count > 0 ? band->shares[i] : NAN, step_ns > 0 ? wait_ns / step_ns : NAN);
    }
    band->first = band->count++ > 0 ? band->first : row->rank.member;
    band->last = row->rank.member;
}

/* Slow ranks that are neighbours, as on one host, share a band if there are many. */
static void fill_bands(struct map *map) {
    const struct step_view *view = map->view;
    const size_t size = howmany(view->table.group->count, BANDS_MAX);
    const bool is_few = view->slow->count <= SLOW_ROWS_MAX;
    struct band *band = NULL;
    size_t index = 0, breaks = 0;

    for (const struct row *row = view->groups->rows; row < view->groups->rows + view->groups->row_count;
         row++) {
        if (!row->cells || row->group != view->subject->group)
            continue;

        bool is_slow = view_is_slow(view, row);
        if (index++ % size == 0 || !band ||
            ((is_slow != band->is_slow || (is_slow && is_few)) && breaks++ < 2 * SLOW_ROWS_MAX)) {
            band = &map->bands[map->count++];
            band->is_slow = true;
        }
        band->is_slow &= is_slow;
        add_row(map, band, row);
    }
}

static void find_range(struct map *map) {
    map->lowest = 1;
    for (const struct band *band = map->bands; band < map->bands + map->count; band++)
        for (size_t i = 0; i < map->runs; i++) {
            map->lowest = fmin(map->lowest, band->shares[i]);
            map->highest = fmax(map->highest, band->shares[i]);
        }
}

static const char *band_label(char *out, const struct band *band) {
    if (band->count == 1)
        return short_place(out, band->first->core);
    if (band->last->rank >= 0 && (size_t)(band->last->rank - band->first->rank) + 1 == band->count)
        sprintf(out, "ranks %d-%d", band->first->rank, band->last->rank);
    else
        sprintf(out, "%s and %zu more", SHORT_PLACE(band->first->core), band->count - 1);
    return out;
}

static void put_band(struct buffer *out, const struct map *map, const struct band *band) {
    const struct step_view *view = map->view;
    const size_t levels = ELEMENTSOF(shades);
    struct shape shapes[ELEMENTSOF(shades)] = {0};

    for (size_t i = 0; i < map->runs; i++) {
        struct interval time = view_time(view, view_run(view, RUNS_MAX, i));
        double level = (band->shares[i] - map->lowest) / (map->highest - map->lowest);

        if (!isnan(level))
            shape_add(&shapes[MIN((size_t)(level * (double)levels), levels - 1)],
                      (struct box){scale_x(&view->scale, time.start_ns), scale_x(&view->scale, time.stop_ns),
                                   0, 1});
    }
    chart_begin_row(out, "thin", band_label((char[128]){0}, band), band->is_slow);
    for (size_t level = 0; level < levels; level++)
        shape_draw(out, &shapes[level], shades[level]);
    chart_end_row(out);
}

static void put_key(struct buffer *out, const struct map *map, size_t level) {
    const size_t levels = ELEMENTSOF(shades);
    double width = 100 * (map->highest - map->lowest) / (double)levels,
           from = 100 * map->lowest + width * (double)level;
    char label[SHOW_MAX];

    snprintf(label, sizeof(label), "%.0f-%.0f%%", from, from + width);
    chart_key(out, shades[level], label);
}

void put_heat_map(struct buffer *out, const struct step_view *view) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    CLEANUP(freep) struct map *map = calloc(1, sizeof(*map));

    out->failed |= !map;
    if (!map || view->table.group->count < 2)
        return;
    map->view = view;
    map->runs = view_count_runs(view, RUNS_MAX);
    fill_bands(map);
    find_range(map);
    if (map->highest == 0)
        return;
    /* Slight differences must not look large. */
    map->lowest = fmin(map->lowest, 0.88);
    map->highest = fmax(map->highest, map->lowest + 0.12);

    html_element(out, "h3", "Waiting, by rank");
    chart_begin(out);
    for (const struct band *band = map->bands; band < map->bands + map->count; band++)
        put_band(out, map, band);
    put_view_axis(out, view);
    chart_begin_caption(out);
    for (size_t level = 0; level < ELEMENTSOF(shades); level++)
        put_key(out, map, level);
    buffer_printf(&sentences, "The share of the time that each rank spends in collectives and the barrier.%s",
                  map->count < view->table.group->count ? " A row of several ranks shows the least." : "");
    chart_end(out, &sentences);
}
