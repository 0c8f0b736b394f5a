/* SPDX-License-Identifier: Apache-2.0 */
/* Turns findings into sentences. A sentence says of a rank only what that rank's own data show. */
#pragma once

#include "analysis/model/finding.h"

/* How the last sentence of some advice begins. A page has the stack itself, and leaves that out. */
#define ADVICE_ON_STACK "'--format json' has the whole stack"

/* Gives each finding its message and advice. Call it once, before the cores that were judged change. Fails
 * only with -ENOMEM. */
int explain(struct verdict *verdict);
