/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a scan into the packets of analysis/read/records.h, a piece at a time. Zeroed, it is ready. */
#pragma once

#include "daemon/store/scan.h"

struct framer {
    size_t rings_begun;
    uint64_t named_producer;
};

/* Adds about `size` bytes. Returns whether there is more. */
bool framer_fill(struct framer *framer, struct scan *scan, struct buffer *out, size_t size);
