/* SPDX-License-Identifier: Apache-2.0 */
/* Which of some ranks take longer than the rest, by more than chance, and when. Whether that makes them
 * culprits is for straggler.c to say. */
#pragma once

#include "analysis/judge/step-table.h"

/* What a comparison has found of one rank. */
struct excess {
    struct row *row;
    enum measure measure;
    struct columns columns;
    bool is_dated; /* it has no excess to speak of in the other columns */
    bool by_past;
    bool stands_out;
    bool is_excused;
    double ns; /* for each step */
    double chance;
    double scale; /* its usual size beside the others' */

    size_t pauses; /* 0 if it is steady */
    double pause_ns;
    bool is_regular;

    const struct excess *next; /* of the same row, among culprits */
};

struct comparison {
    struct step_table *table;
    struct excess *ranks;
    size_t count;
    enum measure measure;
    bool by_past; /* the ranks do different work, so only a change counts */
    double sign;  /* -1 while it looks for the quick ones */
};

#define RANKS_FOREACH(each, comparison) \
    for (struct excess *each = (comparison)->ranks; each < (comparison)->ranks + (comparison)->count; each++)

/* The comparison's `ranks` has room for these rows. Returns how many stand out. */
size_t compare_ranks(struct comparison *comparison, struct row **rows);

/* The mean of any measure over the ranks that do not stand out. It fills the scratch's `other`. */
struct series *comparison_usual(const struct comparison *comparison, enum measure measure);

/* Whether that is enough of a step to be worth a finding, if the job loses `worst_ns` in each. */
bool excess_matters(const struct step_table *table, const struct excess *excess, double worst_ns);

static inline double excess_total(const struct excess *excess) {
    return excess->ns * (double)(excess->columns.to - excess->columns.from);
}
