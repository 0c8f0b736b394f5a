/* SPDX-License-Identifier: Apache-2.0 */
/* The sentences for many ranks at once. Those that are in the same place are named together. */
#pragma once

#include "analysis/model/finding.h"

/* "Ranks 0-3 have waited for ...", for each place in which some wait. */
void put_waits(struct finding *finding);

/* "Ranks 0-3 are in log (train.py:12), ...", for each stack. */
void put_stacks(struct finding *finding);
