/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the Neuron driver's counters. It never writes, since that clears one. A read may have to ask the
 * firmware, so this is not for the loop's thread. */
#pragma once

#include "analysis/model/fact.h"

#define DEVICES_MAX 64U
#define DEVICE_CORES_MAX 16U
/* For a file that is absent, or holds no number. */
#define COUNT_UNKNOWN UINT64_MAX

#define FULL_SPEED 255U

#define ECC_COUNTERS 3U
#define ERROR_COUNTERS 5U

/* Each counter stands apart, since any may be cleared or unreadable without the others. */
struct device_reading {
    uint64_t ecc[ECC_COUNTERS];
    bool has_health;
    char unhealthy[UNHEALTHY_SIZE];
    struct core_reading {
        uint64_t errors[ERROR_COUNTERS];
        uint64_t timeouts;
        uint64_t speed; /* of late, out of FULL_SPEED */
    } cores[DEVICE_CORES_MAX];
};

struct reading {
    bool has_driver;
    uint32_t device_count;     /* 0 if none could be read */
    uint32_t cores_per_device; /* physical ones */
    struct device_reading devices[DEVICES_MAX];
};

void sysfs_read(const char *directory, struct reading *ret);
