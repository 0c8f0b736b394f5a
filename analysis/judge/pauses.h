/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the ranks that pause again and again, too seldom to be steadily slow. Every rank pauses now and then,
 * so one stands out only if chance would hardly have given it so many of its peers' pauses. */
#pragma once

#include "analysis/judge/excess.h"

/* As compare_ranks(). A rank whose pauses are checkpoints is excused, and does not stand out. */
void compare_pauses(struct comparison *comparison, struct row **rows);
