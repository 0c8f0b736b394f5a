/* SPDX-License-Identifier: Apache-2.0 */
/* Puts one rank's steps beside another's, and tells whether the two stay in step. */
#pragma once

#include "analysis/judge/steps.h"

/* Each sets a cell for each of the first rank's steps, to the second's step or NULL.  */
bool align_steps(const struct rank_steps *first, const struct rank_steps *second, const struct step **cells);
bool align_periods(const struct rank_steps *first, const struct rank_steps *second,
                   const struct step **cells);
