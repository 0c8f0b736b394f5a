/* SPDX-License-Identifier: Apache-2.0 */
/* The relay's settings, which are environment variables. `nrt-tracectl run` checks its flags with the
 * same parsers. */
#pragma once

#include "analysis/trace/filter.h"

struct relay_settings {
    struct filter filter;
    uint32_t ring_size;        /* events of each core that the daemon holds */
    uint32_t libnrt_ring_size; /* the same for libnrt, between two polls */
    uint64_t poll_ns;
    bool stacks;
    char cgroup_directory[256];
};

enum {
    SETTING_NC,
    SETTING_TYPES,
    SETTING_RING_SIZE,
    SETTING_LIBNRT_RING_SIZE,
    SETTING_POLL_INTERVAL,
    SETTING_STACKS,
    SETTING_CGROUP_DIRECTORY,
    SETTING_COUNT,
};

struct setting {
    const char *variable;
    const char *expected; /* what a value should be, for messages */
    bool (*parse)(struct text value, struct relay_settings *settings);
};

extern const struct setting relay_setting_table[SETTING_COUNT];

/* A variable that is unset or empty has its default. */
int relay_settings_load(struct relay_settings *ret, struct error *error);

/* Whether libnrt profiles the whole run by itself, and so needs its one capture. */
bool inspect_is_enabled(void);
#define INSPECT_REASON "NEURON_RT_INSPECT_ENABLE gives libnrt's one capture to its own profiler; unset it"
