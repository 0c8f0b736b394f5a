/* SPDX-License-Identifier: Apache-2.0 */
/* Rebuilds the store from the descriptors that systemd kept for us. */
#pragma once

#include "daemon/store/store.h"

struct inherited {
    int fd; /* -1 once something has taken it */
    const char *name;
};

/* Opens the store, with whatever of an earlier one is in the list. What belongs to one but cannot be used is
 * removed from the fd store. The descriptors stay the caller's. */
int store_restore(struct store *store, const struct inherited *inherited, size_t count);
