/* SPDX-License-Identifier: Apache-2.0 */
/* The figures of a page. A figure is rows, each with a label and a drawing that is stretched to the page's
 * width. All its text lies outside the drawings, and so keeps its size on a narrow screen. */
#pragma once

#include "analysis/model/measure.h"
#include "common/base/buffer.h"

#define COLOUR_INK "#1c2330"
#define COLOUR_FAULT "#c62828"
#define COLOUR_WORK "#2e7d5b"
#define COLOUR_WAIT "#4a7fc1"
#define COLOUR_PAUSE "#e08a1e"
#define COLOUR_STEP "#a9c4e8"
#define COLOUR_SLOW "#f0b35e"
#define COLOUR_UNKNOWN "#b4bcc9"

/* From time to a share of the width. With a `middle_ns`, each half has a scale of its own. */
struct scale {
    struct interval time;
    uint64_t middle_ns;
};

double scale_x(const struct scale *scale, uint64_t time_ns);

/* In shares of the drawing, from its lower left corner. */
struct box {
    double left, right, bottom, top;
};

/* Of the full height, and never too narrow to be seen. */
struct box scale_box(const struct scale *scale, struct interval time);

/* Boxes of one colour. Those that touch are joined, which bounds the size. Zeroed, it is empty. */
struct shape {
    struct buffer path;
    struct box last;
};

void shape_add(struct shape *shape, struct box box);
/* Leaves it empty. Returns whether it had a box. */
bool shape_draw(struct buffer *out, struct shape *shape, const char *colour);

void chart_begin(struct buffer *out);
/* `size` is "", "thin" or "tall". Without a label, the caller has put a <div> there. */
void chart_begin_row(struct buffer *out, const char *size, const char *label, bool is_culprit);
void chart_box(struct buffer *out, struct box box, const char *colour, const char *title);
void chart_line(struct buffer *out, struct box ends);
void chart_end_row(struct buffer *out);
void chart_axis(struct buffer *out, const struct scale *scale);
/* The caption is keys, and then the sentences that end the figure. It clears those. */
void chart_begin_caption(struct buffer *out);
void chart_key(struct buffer *out, const char *colour, const char *label);
void chart_end(struct buffer *out, struct buffer *sentences);

/* The step over time */

#define STEP_COLUMNS_MAX 240U

struct step_chart {
    struct step_column {
        struct interval time;
        double step_ns; /* 0 where nothing ran */
        double wait_ns;
        bool is_marked;
    } columns[STEP_COLUMNS_MAX];
    size_t count;
    double top_ns;
    double tallest_ns;
};

/* Sets the last two. A few tall columns are cut off, so that a pause does not flatten the rest. */
void step_chart_fit(struct step_chart *chart);
/* Begins a row, which the caller may draw in and must end. Says so in the caption if columns are cut off. */
void step_chart_draw(struct buffer *out, const struct step_chart *chart, const struct scale *scale,
                     struct buffer *sentences);
