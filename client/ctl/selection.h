/* SPDX-License-Identifier: Apache-2.0 */
/* The flags that choose events: --pid, --nc, --types, --since, --until and --job. */
#pragma once

#include "analysis/read/source.h"
#include "client/ctl/verb.h"
#include "common/json/build.h"

extern const struct flag pid_flags[], core_flags[], window_flags[], job_flags[];
/* Only for a request to the daemon. */
extern const struct flag uid_flags[];
/* All of them; the second is without --job and --until. */
extern const struct flag selection_flags[], fetch_selection_flags[];

/* For a uint64_t of Unix time, in which 0 stands for no limit. */
const char *flag_time(const char *value, void *target);

/* What the flags chose. */
const struct filter *selection(void);
const char *selection_job(void);
bool selection_has_window(void);
struct interval selection_window(void);
/* In place of --since, --until and --job, for a verb that reads twice. */
void selection_replace(struct interval window, const char *job_id);
int selection_apply(struct source_options *options, struct error *error);

/* Add the same to a request: only what chooses whole rings, or all. */
void selection_rings_to_json(struct json *request);
void selection_to_json(struct json *request);

/* Says on stderr why the daemon may have had no events for it, given how many producers matched. */
void selection_explain_empty(uint64_t producers);
