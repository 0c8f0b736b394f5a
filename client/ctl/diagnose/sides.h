/* SPDX-License-Identifier: Apache-2.0 */
/* Slow ranks beside their peers and their past. There is a side for each of the judge's views. */
#pragma once

#include "analysis/judge/spending.h"
#include "client/ctl/diagnose/step-view.h"

struct side_of_step {
    char label[96];
    double steps;                /* 0 if there is no such side */
    double parts_ns[PART_COUNT]; /* sums */
};

struct sides {
    struct side_of_step items[VIEW_COUNT];
    struct stretch_of_ranks ranks[VIEW_COUNT];
};

/* Its head is `first`, and the label of each side that there is. */
void sides_begin_table(struct buffer *out, const struct sides *sides, const char *first);

/* What the samples and the kernel's counters say of each side, if there are any. */
void put_functions(struct buffer *out, const struct sides *sides, const struct step_view *view);
