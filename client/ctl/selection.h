/* SPDX-License-Identifier: Apache-2.0 */
/* The flags that choose events: --pid, --nc, --types and --since. */
#pragma once

#include "client/ctl/verb.h"
#include "common/event/filter.h"
#include "common/json/build.h"

extern const struct flag selection_flags[];

/* What the flags chose. */
const struct filter *selection(void);

/* Adds the same to a request. */
void selection_to_json(struct json *request);

/* Says on stderr why the daemon may have had no events for it, given how many producers matched. */
void selection_explain_empty(uint64_t producers);
