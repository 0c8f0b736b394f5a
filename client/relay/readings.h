/* SPDX-License-Identifier: Apache-2.0 */
/* What the relay's thread reads of libnrt besides its events: the memory of each core, and the timeout. */
#pragma once

#include "client/relay/libnrt.h"
#include "common/base/parse.h"

/* libnrt reads its timeout when it loads a model. So this is called then too, on the job's own thread, where
 * the environment is as safe to read as it is for libnrt. */
void readings_note_timeout(void);

/* From any thread: has the next call of readings_send() read the memory. */
void readings_hurry(void);

/* The rest is for the arbiter. */
void readings_begin(void);

/* Sends what is due. */
void readings_send(const struct libnrt *libnrt, uint32_t core_count, const struct core_set *wanted);
