/* SPDX-License-Identifier: Apache-2.0 */
/* What the Neuron driver has counted against one logical core while its process lived. The driver's totals
 * go back to when it was loaded, so only their rise says anything of a job. */
#pragma once

#include "analysis/model/fact.h"

struct hardware {
    bool known; /* there is a driver, and the core has been found in it; otherwise the rest is zero */
    uint32_t device;

    uint64_t hw_errors;
    uint64_t timeouts; /* these rise on a hang's victims too */
    /* The next three are the device's, and all of its cores have them. */
    uint64_t ecc_uncorrected;
    uint64_t health_failures;                  /* how often a component became unhealthy */
    char unhealthy_components[UNHEALTHY_SIZE]; /* at present, with commas between them */

    uint64_t rose_ns; /* Unix time at which any but the timeouts were last seen to rise, or 0 */
};
