/* SPDX-License-Identifier: Apache-2.0 */
/* Takes a producer out of the store. quota.h decides which. */
#pragma once

#include "daemon/store/store.h"

/* Its unread events become lost, for every cursor. */
void store_evict(struct store *store, struct producer *producer);

/* The same, but it is neither logged nor counted. */
void store_remove(struct store *store, struct producer *producer);
