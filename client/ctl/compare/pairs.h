/* SPDX-License-Identifier: Apache-2.0 */
/* Which model of one run is which of the other. A path may hold a release, a temporary folder or a hash, and
 * each process may have its own. */
#pragma once

#include "client/ctl/compare/comparison.h"
#include "client/ctl/verb.h"

/* --pair and --ignore. */
extern const struct flag pair_flags[];

/* Puts each model that is not ignored into one pair. Fails only with -ENOMEM. */
int pair_models(struct comparison *comparison);

/* By --ignore. */
bool model_is_ignored(const char *name);
