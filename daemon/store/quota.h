/* SPDX-License-Identifier: Apache-2.0 */
/* The limits on producers and their memory, and who is evicted to keep them.
 *
 * Only exited producers are evicted, oldest first. A user's own limit evicts that user's alone. A limit
 * for all may also evict another's, but only while that user holds more than an equal share of it. */
#pragma once

#include "daemon/store/store.h"

/* Evicts until a live producer of this shape fits, or evicts nothing and fails with -EUSERS (producers),
 * -EDQUOT (the user's memory) or -ENOSPC (all memory). `returning` is that producer if the store has it. */
int quota_make_room(struct store *store, uid_t uid, const struct geometry *geometry,
                    const struct producer *returning, struct error *error);

/* Keeps ExitedMemoryMax, but never at the cost of `newest`. */
void quota_trim_exited(struct store *store, const struct producer *newest);
