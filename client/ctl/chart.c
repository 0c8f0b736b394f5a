/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/chart.h"

#include "client/ctl/html.h"
#include "common/base/clock.h"
#include "common/base/show.h"

#include <math.h>

/* A drawing is 1,000 units each way. */
#define X(share) (1000 * (share))
#define Y(share) (1000 * (1 - (share)))
#define WIDTH_MIN 0.003
#define GAP_MIN 0.0008
/* How many times the median column is drawn whole. */
#define TALL_MAX 8

/* Scales */

static double share_of_time(uint64_t from_ns, uint64_t to_ns, uint64_t time_ns) {
    return fmin((double)saturating_sub(time_ns, from_ns) / fmax((double)saturating_sub(to_ns, from_ns), 1),
                1);
}

double scale_x(const struct scale *scale, uint64_t time_ns) {
    if (scale->middle_ns == 0)
        return share_of_time(scale->time.start_ns, scale->time.stop_ns, time_ns);
    return (share_of_time(scale->time.start_ns, scale->middle_ns, time_ns) +
            share_of_time(scale->middle_ns, scale->time.stop_ns, time_ns)) /
           2;
}

struct box scale_box(const struct scale *scale, struct interval time) {
    double left = fmin(scale_x(scale, time.start_ns), 1 - WIDTH_MIN);

    return (struct box){left, fmax(scale_x(scale, time.stop_ns), left + WIDTH_MIN), 0, 1};
}

/* Shapes */

static void put_outline(struct buffer *out, struct box box) {
    buffer_printf(out, "M%.1f %.0fH%.1fV%.0fH%.1fz", X(box.left), Y(box.bottom), X(box.right), Y(box.top),
                  X(box.left));
}

static void close_box(struct shape *shape) {
    if (shape->last.top > shape->last.bottom)
        put_outline(&shape->path, shape->last);
}

void shape_add(struct shape *shape, struct box box) {
    struct box *last = &shape->last;

    if (box.right <= box.left || box.top <= box.bottom)
        return;
    if (box.left >= last->left && box.left < last->right + GAP_MIN && fabs(box.top - last->top) < GAP_MIN &&
        fabs(box.bottom - last->bottom) < GAP_MIN) {
        last->right = fmax(last->right, box.right);
        return;
    }
    close_box(shape);
    *last = box;
}

bool shape_draw(struct buffer *out, struct shape *shape, const char *colour) {
    close_box(shape);

    bool has_box = shape->path.size > 0;
    if (has_box)
        buffer_printf(out, "<path fill=\"%s\" d=\"%.*s\"/>", colour, TEXT_ARG(shape->path));
    out->failed |= shape->path.failed;
    buffer_release(&shape->path);
    *shape = (struct shape){0};
    return has_box;
}

/* Figures */

void chart_begin(struct buffer *out) {
    buffer_printf(out, "<figure>\n");
}

void chart_begin_row(struct buffer *out, const char *size, const char *label, bool is_culprit) {
    if (label) {
        buffer_printf(out, "<div%s title=\"", is_culprit ? " class=\"culprit\"" : "");
        html_text(out, text_of(label));
        buffer_printf(out, "\">");
        html_text(out, text_of(label));
        buffer_printf(out, "</div>");
    }
    buffer_printf(out,
                  "<svg class=\"%s\" viewBox=\"0 0 1000 1000\" preserveAspectRatio=\"none\" "
                  "shape-rendering=\"crispEdges\">",
                  size);
}

void chart_box(struct buffer *out, struct box box, const char *colour, const char *title) {
    buffer_printf(out, "<path fill=\"%s\" d=\"", colour);
    put_outline(out, box);
    buffer_printf(out, "\">");
    html_element(out, "title", "%s", title);
    buffer_printf(out, "</path>");
}

void chart_line(struct buffer *out, struct box ends) {
    buffer_printf(out, "<path class=\"line\" d=\"M%.1f %.0fL%.1f %.0f\"/>", X(ends.left), Y(ends.bottom),
                  X(ends.right), Y(ends.top));
}

void chart_end_row(struct buffer *out) {
    buffer_printf(out, "</svg>\n");
}

/* Of "2026-12-25 03:12:07.250", as much as tells the labels apart. */
static void put_tick(struct buffer *out, uint64_t time_ns, uint64_t length_ns) {
    const char *time = SHOW_TIME(time_ns), *clock = strchr(time, ' ') + 1;

    if (length_ns < 20 * NS_PER_HOUR)
        html_element(out, "span", "%.*s", length_ns < NS_PER_MINUTE ? 12 : 8, clock);
    else
        html_element(out, "span", "%.11s", strchr(time, '-') + 1);
}

void chart_axis(struct buffer *out, const struct scale *scale) {
    const uint64_t start_ns = scale->time.start_ns, stop_ns = MAX(scale->time.stop_ns, start_ns);
    const uint64_t middle_ns = scale->middle_ns ? scale->middle_ns : start_ns + (stop_ns - start_ns) / 2;
    const uint64_t ticks[] = {start_ns, start_ns + (middle_ns - start_ns) / 2, middle_ns,
                              middle_ns + (stop_ns - middle_ns) / 2, stop_ns};

    buffer_printf(out, "<p class=\"axis\">");
    for (size_t i = 0; i < ELEMENTSOF(ticks); i++)
        put_tick(out, ticks[i], 2 * (middle_ns - start_ns));
    buffer_printf(out, "</p>\n");
}

void chart_begin_caption(struct buffer *out) {
    buffer_printf(out, "<figcaption><div>");
}

void chart_key(struct buffer *out, const char *colour, const char *label) {
    buffer_printf(out, "<span class=\"key\"><i style=\"background:%s\"></i>", colour);
    html_text(out, text_of(label));
    buffer_printf(out, "</span>");
}

void chart_end(struct buffer *out, struct buffer *sentences) {
    buffer_printf(out, "</div>");
    html_take(out, "div", sentences);
    buffer_printf(out, "</figcaption></figure>\n");
}

/* The step over time */

void step_chart_fit(struct step_chart *chart) {
    uint64_t heights[STEP_COLUMNS_MAX];
    size_t count = 0;

    chart->top_ns = chart->tallest_ns = 1;
    for (size_t i = 0; i < chart->count; i++)
        if (chart->columns[i].step_ns > 0) {
            chart->tallest_ns = fmax(chart->tallest_ns, chart->columns[i].step_ns);
            heights[count++] = whole_ns(chart->columns[i].step_ns);
        }
    if (count > 0)
        chart->top_ns = fmin(chart->tallest_ns, TALL_MAX * (double)select_nth(heights, count, count / 2) + 1);
}

void step_chart_draw(struct buffer *out, const struct step_chart *chart, const struct scale *scale,
                     struct buffer *sentences) {
    struct shape steps[2] = {0}, waits = {0};

    buffer_printf(out, "<div class=\"heights\"><span>%s</span><span>%s</span><span>0</span></div>",
                  SHOW_DURATION(whole_ns(chart->top_ns)), SHOW_DURATION(whole_ns(chart->top_ns / 2)));
    chart_begin_row(out, "tall", NULL, false);
    for (const struct step_column *column = chart->columns; column < chart->columns + chart->count;
         column++) {
        double left = scale_x(scale, column->time.start_ns), right = scale_x(scale, column->time.stop_ns);

        shape_add(&steps[column->is_marked],
                  (struct box){left, right, 0, fmin(column->step_ns / chart->top_ns, 1)});
        shape_add(&waits, (struct box){left, right, 0, fmin(column->wait_ns / chart->top_ns, 1)});
    }
    shape_draw(out, &steps[false], COLOUR_STEP);
    shape_draw(out, &steps[true], COLOUR_SLOW);
    shape_draw(out, &waits, COLOUR_WAIT);
    if (chart->tallest_ns > chart->top_ns)
        buffer_printf(sentences, "Taller columns, of up to %s, are cut off. ",
                      SHOW_DURATION(whole_ns(chart->tallest_ns)));
}
