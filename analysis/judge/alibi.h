/* SPDX-License-Identifier: Apache-2.0 */
/* The reasons why ranks that take longer than the others may not be to blame. */
#pragma once

#include "analysis/judge/excess.h"

/* Sets `is_excused` of each that has one. `count` of them stand out. */
void comparison_excuse(struct comparison *comparison, size_t count);

/* For a comparison of pauses. It clears `stands_out`. */
void comparison_excuse_pauses(struct comparison *comparison);
