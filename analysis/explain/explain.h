/* SPDX-License-Identifier: Apache-2.0 */
/* Turns findings into sentences. A sentence says of a rank only what that rank's own data show. */
#pragma once

#include "analysis/model/finding.h"

/* Gives each finding its message and advice. Call it once, before the cores that were judged change. Fails
 * only with -ENOMEM. */
int explain(struct verdict *verdict);
