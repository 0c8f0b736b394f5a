/* SPDX-License-Identifier: Apache-2.0 */
/* What the statuses of libnrt's calls mean, from nrt/nrt_status.h. */
#pragma once

#include <stdint.h>

enum status_kind {
    STATUS_OTHER,
    STATUS_NO_MEMORY,
    STATUS_TIMEOUT, /* of any cause, or in a collective: it says nothing against this rank */
    STATUS_NETWORK,
    STATUS_NAN,
    STATUS_HARDWARE, /* this rank's own */
};

struct status_meaning {
    uint32_t status;
    enum status_kind kind;
    const char *phrase; /* NULL for a status that is not known */
};

struct status_meaning status_meaning(uint32_t status);
