/* SPDX-License-Identifier: Apache-2.0 */
/* Why a straggler or a slowdown is slow. It fills in the delays' accounts and the cause, and nothing else. */
#pragma once

#include "analysis/judge/step-table.h"

/* The table is that in which the finding was made, and the columns are its stretch. */
void find_causes(const struct step_table *table, struct columns columns, struct finding *finding);
