/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/settings.h"

#include "client/relay/libnrt.h"
#include "common/base/clock.h"
#include "common/base/variable.h"
#include "common/shm/region.h"

#include <errno.h>

/* Together, room for 1.3 million events a second on each core, in 8 MB. */
#define LIBNRT_RING_DEFAULT 65536U
#define POLL_DEFAULT_NS (50 * NS_PER_MS)

static bool set_cores(struct text value, struct relay_settings *settings) {
    return parse_cores(value, &settings->filter.cores) == 0;
}

static bool set_types(struct text value, struct relay_settings *settings) {
    struct error error;

    settings->filter.has_types = true;
    return type_filter_parse(value, &settings->filter.types, &error) == 0;
}

static bool parse_ring_size(struct text value, uint32_t most, uint32_t *ret) {
    uint64_t count;

    if (parse_size(value, &count) < 0 || count < RING_SIZE_MIN || count > most)
        return false;
    *ret = ring_size_for(count);
    return true;
}

static bool set_ring_size(struct text value, struct relay_settings *settings) {
    return parse_ring_size(value, RING_SIZE_MAX, &settings->ring_size);
}

static bool set_libnrt_ring_size(struct text value, struct relay_settings *settings) {
    return parse_ring_size(value, LIBNRT_RING_MAX, &settings->libnrt_ring_size);
}

static bool set_poll_interval(struct text value, struct relay_settings *settings) {
    return parse_duration(value, &settings->poll_ns) == 0 && settings->poll_ns >= NS_PER_MS &&
           settings->poll_ns <= 3600 * NS_PER_SEC;
}

static bool set_stacks(struct text value, struct relay_settings *settings) {
    return parse_switch(value, &settings->stacks) == 0;
}

static bool set_cgroup_directory(struct text value, struct relay_settings *settings) {
    if (value.size >= sizeof(settings->cgroup_directory) || !text_starts_with(value, TEXT("/")))
        return false;
    *(char *)mempcpy(settings->cgroup_directory, value.data, value.size) = '\0';
    return true;
}

const struct setting relay_setting_table[SETTING_COUNT] = {
    [SETTING_NC] = {"NRT_TRACE_NC", "cores from 0 to 255, as in 0,2,4-7", set_cores},
    [SETTING_TYPES] = {"NRT_TRACE_TYPES", "a list such as hardware,^cc_running", set_types},
    [SETTING_RING_SIZE] = {"NRT_TRACE_RING_SIZE", "a number from 1024 to 16777216", set_ring_size},
    [SETTING_LIBNRT_RING_SIZE] = {"NRT_TRACE_LIBNRT_RING_SIZE", "a number from 1024 to 1048576",
                                  set_libnrt_ring_size},
    [SETTING_POLL_INTERVAL] = {"NRT_TRACE_POLL_INTERVAL", "a time from 1ms to 1h", set_poll_interval},
    [SETTING_STACKS] = {"NRT_TRACE_STACKS", "on or off", set_stacks},
    [SETTING_CGROUP_DIRECTORY] = {"NRT_TRACE_CGROUP_DIR", "an absolute path of up to 255 bytes",
                                  set_cgroup_directory},
};

int relay_settings_load(struct relay_settings *ret, struct error *error) {
    struct relay_settings settings = {
        .filter = FILTER_ALL,
        .ring_size = RING_SIZE_DEFAULT,
        .libnrt_ring_size = LIBNRT_RING_DEFAULT,
        .poll_ns = POLL_DEFAULT_NS,
        .stacks = true,
        .cgroup_directory = "/sys/fs/cgroup",
    };

    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &relay_setting_table[i];
        const char *value = variable_get(setting->variable);

        if (value && value[0] && !setting->parse(text_of(value), &settings))
            return error_set(error, -EINVAL, "%s takes %s, not '%s'", setting->variable, setting->expected,
                             PRINTABLE(text_of(value)));
    }
    *ret = settings;
    return 0;
}

/* libnrt may take any other value for true, and its profile must then not find the capture taken. */
bool inspect_is_enabled(void) {
    const char *value = getenv("NEURON_RT_INSPECT_ENABLE");

    return value && value[0] && !streq(value, "0") && strcasecmp(value, "false") != 0;
}
