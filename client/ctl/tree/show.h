/* SPDX-License-Identifier: Apache-2.0 */
/* From a tree that a source has filled to the output, as the user's flags ask. */
#pragma once

#include "client/ctl/output.h"
#include "client/ctl/tree/format.h"
#include "client/ctl/verb.h"

/* --format, --metric, --flat, --depth and the like. */
extern const struct flag show_flags[];

/* Refuses flags that do not go together, so it comes before the long work of reading. */
int show_check_flags(struct error *error);
bool show_weighs_memory(void);

/* The --min-percent of a table for which the user has asked for no cut. */
void show_cut_table_at(double percent);

/* Finishes the tree, cuts it and prints it. `cpu_unit` is what its METRIC_CPU counts. */
int show_tree(struct tree *tree, enum weight_unit cpu_unit, const struct output *output, struct error *error);
