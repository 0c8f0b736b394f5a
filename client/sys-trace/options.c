/* SPDX-License-Identifier: Apache-2.0 */
#include "client/sys-trace/options.h"

#include <stdio.h>

EXPORT void nrt_sys_trace_config_set_defaults(nrt_sys_trace_config_t *config) {
    if (!config)
        return;
    for (uint32_t core = 0; core < CORES_MAX; core++)
        config->cores[core] = true;
    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++) {
        snprintf(config->types[type].name, sizeof(config->types[type].name), "%s",
                 event_types[type].name.data);
        config->types[type].enabled = true;
    }
    config->type_count = EVENT_TYPE_COUNT;
}

EXPORT NRT_STATUS nrt_sys_trace_config_allocate(nrt_sys_trace_config_t **config) {
    if (!config)
        return NRT_INVALID;
    *config = calloc(1, sizeof(**config));
    nrt_sys_trace_config_set_defaults(*config);
    return *config ? NRT_SUCCESS : NRT_RESOURCE;
}

EXPORT void nrt_sys_trace_config_free(nrt_sys_trace_config_t *config) {
    free(config);
}

EXPORT void nrt_sys_trace_config_set_max_events_per_nc(nrt_sys_trace_config_t *config, uint64_t max_events) {
    /* A reader has no rings of its own to size. */
    (void)config;
    (void)max_events;
}

EXPORT void nrt_sys_trace_config_set_capture_enabled_for_nc(nrt_sys_trace_config_t *config, uint32_t nc_idx,
                                                            bool enabled) {
    if (config && nc_idx < CORES_MAX)
        config->cores[nc_idx] = enabled;
}

/* A tool may know types that the table lacks, and yet expects nonsense to be refused. Newer runtimes have
 * kept to the families that exist, so a name passes if it starts as a listed one does: nrt, kbl, dmem. */
static bool could_be_type(const char *name) {
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");

    if (name[size] != '\0' || size > TYPE_FILTER_NAME_MAX)
        return false;
    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++)
        if (strncmp(name, event_types[type].name.data, strcspn(event_types[type].name.data, "_")) == 0)
            return true;
    return false;
}

EXPORT NRT_STATUS nrt_sys_trace_config_set_capture_enabled_for_event_type(nrt_sys_trace_config_t *config,
                                                                          const char *name, bool enabled) {
    size_t i = 0;

    if (!config || !name || !could_be_type(name))
        return NRT_INVALID;
    while (i < config->type_count && !streq(config->types[i].name, name))
        i++;
    if (i == TYPE_CHOICES_MAX)
        return NRT_RESOURCE;
    snprintf(config->types[i].name, sizeof(config->types[i].name), "%s", name);
    config->types[i].enabled = enabled;
    config->type_count = MAX(config->type_count, i + 1);
    return NRT_SUCCESS;
}

EXPORT void nrt_sys_trace_free_event_types(const char **names, size_t count) {
    for (size_t i = 0; names && i < count; i++)
        free((char *)names[i]);
    free(names);
}

EXPORT NRT_STATUS nrt_sys_trace_config_get_enabled_event_types(nrt_sys_trace_config_t *config,
                                                               const char ***names, size_t *count) {
    if (!config || !names || !count)
        return NRT_INVALID;

    const char **list = calloc(config->type_count, sizeof(*list));
    size_t size = 0;
    if (!list)
        return NRT_RESOURCE;
    for (size_t i = 0; i < config->type_count; i++) {
        if (!config->types[i].enabled)
            continue;
        list[size] = strdup(config->types[i].name);
        if (!list[size]) {
            nrt_sys_trace_free_event_types(list, size);
            return NRT_RESOURCE;
        }
        size++;
    }
    *names = list;
    *count = size;
    return NRT_SUCCESS;
}

EXPORT NRT_STATUS nrt_sys_trace_get_event_types(const char ***names, size_t *count) {
    nrt_sys_trace_config_t all;

    nrt_sys_trace_config_set_defaults(&all);
    return nrt_sys_trace_config_get_enabled_event_types(&all, names, count);
}

EXPORT void nrt_sys_trace_fetch_options_set_defaults(nrt_sys_trace_fetch_options_t *options) {
    if (options)
        *options = (nrt_sys_trace_fetch_options_t){0};
}

EXPORT NRT_STATUS nrt_sys_trace_fetch_options_allocate(nrt_sys_trace_fetch_options_t **options) {
    if (!options)
        return NRT_INVALID;
    *options = calloc(1, sizeof(**options));
    return *options ? NRT_SUCCESS : NRT_RESOURCE;
}

EXPORT void nrt_sys_trace_fetch_options_free(nrt_sys_trace_fetch_options_t *options) {
    free(options);
}

EXPORT void nrt_sys_trace_fetch_options_set_max_events_per_nc(nrt_sys_trace_fetch_options_t *options,
                                                              uint64_t max_events) {
    if (options)
        options->max_events_per_nc = max_events;
}

EXPORT void nrt_sys_trace_fetch_options_set_nc_idx(nrt_sys_trace_fetch_options_t *options, uint64_t nc_idx) {
    if (!options)
        return;
    /* A caller's -1 may have passed through a uint32_t. */
    options->one_core = nc_idx != UINT64_MAX && nc_idx != UINT32_MAX;
    options->nc_idx = nc_idx;
}

static void list_cores(const nrt_sys_trace_config_t *config, const nrt_sys_trace_fetch_options_t *options,
                       struct buffer *list) {
    for (uint32_t core = 0; core < CORES_MAX; core++)
        if (config->cores[core] && (!options->one_core || options->nc_idx == core))
            buffer_printf(list, "%s%u", list->size > 0 ? "," : "", core);
}

/* Types that the tool has not named go the way of most that it could name: a tool either takes a few
 * away from all, or turns all off but a few. */
static void list_types(const nrt_sys_trace_config_t *config, struct buffer *list) {
    size_t enabled = 0;

    for (size_t i = 0; i < EVENT_TYPE_COUNT; i++)
        enabled += config->types[i].enabled;

    bool others = 2 * enabled > EVENT_TYPE_COUNT;
    buffer_append(list, others ? TEXT("all") : TEXT("^all"));
    for (size_t i = 0; i < config->type_count; i++)
        if (config->types[i].enabled != others)
            buffer_printf(list, ",%s%s", others ? "^" : "", config->types[i].name);
}

bool options_to_json(const nrt_sys_trace_config_t *config, const nrt_sys_trace_fetch_options_t *options,
                     struct json *request) {
    CLEANUP(buffer_release) struct buffer cores = {0}, types = {0};

    list_cores(config, options, &cores);
    list_types(config, &types);
    json_text(request, "cores", buffer_text(&cores));
    if (!text_equal(buffer_text(&types), TEXT("all")))
        json_text(request, "types", buffer_text(&types));
    json_u64(request, "max_events_per_nc", options->max_events_per_nc);
    request->out->failed |= cores.failed || types.failed;
    return cores.size > 0 || cores.failed;
}
