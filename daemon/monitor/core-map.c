/* SPDX-License-Identifier: Apache-2.0 */
/* NEURON_RT_VISIBLE_CORES may count over the host, or over the devices that a container has. device_core_idx
 * is reported to be the physical core, but may count in either of those ways, or within its device. */
#include "daemon/monitor/core-map.h"

#define NO_CORE UINT32_MAX

/* A process that has not said which devices it has is taken to have the host's. */
static uint64_t devices_of(const struct core_clues *clues) {
    uint64_t all = clues->device_count < 64 ? (UINT64_C(1) << clues->device_count) - 1 : UINT64_MAX;

    return clues->placement.devices != 0 ? clues->placement.devices & all : all;
}

static uint32_t counted_over_host(const struct core_clues *clues, uint32_t core) {
    uint32_t device = core / clues->cores_per_device;

    return device < 64 && devices_of(clues) >> device & 1 ? core : NO_CORE;
}

static uint32_t counted_over_own(const struct core_clues *clues, uint32_t core) {
    uint64_t devices = devices_of(clues);

    for (uint32_t skipped = core / clues->cores_per_device; skipped > 0 && devices != 0; skipped--)
        devices &= devices - 1;
    return devices == 0 ? NO_CORE
                        : (uint32_t)__builtin_ctzll(devices) * clues->cores_per_device +
                              core % clues->cores_per_device;
}

static uint32_t counted_either_way(const struct core_clues *clues, uint32_t core) {
    uint32_t host = counted_over_host(clues, core), own = counted_over_own(clues, core);

    return host == NO_CORE || own == NO_CORE || host == own ? MIN(host, own) : NO_CORE;
}

/* A process without a list could have any cores, unless it has them all. */
static uint32_t listed_core(const struct core_clues *clues) {
    const struct core_set *visible = &clues->placement.visible;
    uint32_t own_cores = (uint32_t)__builtin_popcountll(devices_of(clues)) * clues->cores_per_device;
    int32_t listed = core_set_at(visible, clues->nc_idx);

    if (listed >= 0)
        return clues->placement.is_unordered ? NO_CORE : (uint32_t)listed * clues->width;
    return core_set_at(visible, 0) < 0 && clues->cores_used * clues->width == own_cores
               ? counted_over_own(clues, clues->nc_idx * clues->width)
               : NO_CORE;
}

static uint32_t find(const struct core_clues *clues) {
    uint32_t listed = listed_core(clues), reported = clues->device_core / clues->width * clues->width;
    bool has_list = core_set_at(&clues->placement.visible, 0) >= 0;
    /* A program that writes its own events may count from its own first core. */
    bool says_nothing = clues->device_core == NO_CORE || reported == clues->nc_idx * clues->width;

    if (listed != NO_CORE && !has_list)
        return listed;
    if (listed != NO_CORE &&
        (says_nothing || reported == listed || reported == listed % clues->cores_per_device))
        return counted_either_way(clues, listed);
    if (listed != NO_CORE && reported == counted_over_own(clues, listed))
        return reported;
    if (clues->device_core == NO_CORE)
        return NO_CORE;
    /* The events alone must do. A number that fits in one device does not say in which. */
    if (reported < clues->cores_per_device && __builtin_popcountll(devices_of(clues)) > 1)
        return NO_CORE;
    return counted_either_way(clues, reported);
}

bool core_map_find(const struct core_clues *clues, uint32_t *ret) {
    if (clues->width == 0 || clues->cores_per_device == 0 || clues->cores_per_device % clues->width != 0)
        return false;

    uint32_t core = find(clues);
    if (core != NO_CORE)
        *ret = core;
    return core != NO_CORE;
}
