/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the ranks of a hang that do something else than their peers, and than they did before. */
#pragma once

#include "analysis/judge/roll-call.h"

/* Makes them culprits, and returns by which rule. STOP_NONE if there are none. */
enum stop_reason find_desync(const struct hang *hang);
