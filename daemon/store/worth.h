/* SPDX-License-Identifier: Apache-2.0 */
/* Which exited producer to evict first. */
#pragma once

#include "daemon/store/producer.h"

/* The lowest goes first. The empty come before all others, and then the oldest, but one that died counts as
 * an hour younger, and one that died inside a span as a day younger. The advantage ends, so that old crashes
 * cannot crowd out the job that has just finished. */
uint64_t producer_worth(const struct producer *producer);
