/* SPDX-License-Identifier: Apache-2.0 */
/* Takes in what a producer has written since the last look: its heads, its origin and its end. */
#pragma once

#include "daemon/store/store.h"

void store_refresh_producer(struct store *store, struct producer *producer, uint64_t now_ns);
