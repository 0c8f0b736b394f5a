/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the ranks that pause again and again, too seldom to be steadily slow. Every rank pauses now and then,
 * so one stands out only if chance would hardly have given it so many of its peers' pauses. */
#pragma once

#include "analysis/judge/excess.h"

/* As compare_ranks(), for a comparison of MEASURE_OWN. */
size_t compare_pauses(struct comparison *comparison, struct row **rows);

/* Whether the pauses are those of saving checkpoints. */
bool pauses_are_checkpoints(const struct step_table *table, const struct excess *rank);
