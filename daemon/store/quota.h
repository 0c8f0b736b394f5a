/* SPDX-License-Identifier: Apache-2.0 */
/* The limits on producers and their memory, and who is evicted to keep them.
 *
 * Only exited producers are evicted, in the order of worth.h. A user's own limit evicts that user's alone. A
 * limit for all may also evict another's, but only while that user holds more than an equal share of it. */
#pragma once

#include "daemon/store/store.h"

/* Evicts until a live producer of this shape fits, or evicts nothing and fails with -EUSERS (producers),
 * -EDQUOT (the user's memory) or -ENOSPC (all memory). `returning` is that producer if the store has it.
 * An import may yet fail, so its evictions wait until it has finished. */
int quota_make_room(struct store *store, uid_t uid, const struct hello *hello,
                    const struct producer *returning, struct error *error);

/* Keeps ExitedMemoryMax, but never at the cost of `newest`. Marks never cost a trace of libnrt's. */
void quota_trim_exited(struct store *store, const struct producer *newest);

/* For when the daemon's own limits are tighter than its settings. Each evicts on behalf of `uid` until a
 * newcomer can be served, and returns whether it evicted anyone. */
bool quota_free_descriptors(struct store *store, uid_t uid);
bool quota_free_address_space(struct store *store, uid_t uid, uint64_t bytes);
