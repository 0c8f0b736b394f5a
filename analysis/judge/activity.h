/* SPDX-License-Identifier: Apache-2.0 */
/* What a rank does while it does not execute: which thread holds it up, and whether it has a good reason. */
#pragma once

#include "analysis/model/stop.h"

/* Of the latest look, if that was taken after `since_ns`. May be NULL. */
const struct fact *find_holding_thread(const struct process *process, uint64_t since_ns);

/* The open one that is to last longest. May be NULL. */
const struct fact *find_declared_pause(const struct process *process);

/* Whether it has declared a pause, and is within the time that it gave. */
bool is_in_declared_pause(const struct core *core, const struct rank_state *state);

/* One of the causes of a pause, or CAUSE_UNKNOWN. */
enum cause find_good_reason(const struct core *core, const struct rank_state *state);

/* Whether its stack shows it waiting for other ranks on the host, which libnrt does not see. */
bool waits_on_host(const struct rank_state *state);

/* Whether a call of that name copies from the device, as a checkpoint does. */
bool call_reads_device(struct text call);
