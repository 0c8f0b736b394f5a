/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/capture.h"

#include "client/relay/audit.h"
#include "client/relay/guard.h"

#include <errno.h>

/* The most that a host has. */
#define CORE_COUNT_FALLBACK 128U

/* fork() waits for the fetch in hand, so a fetch should give about this much. */
#define PIECE_BYTES (32 * KIB)
/* Of each core, in a drain's first fetch: few enough even if the most cores are all busy. */
#define FIRST_PIECE_EVENTS 8U
/* An event's keys alone take more. */
#define EVENT_BYTES_MIN 100U

uint32_t capture_core_count(const struct libnrt *libnrt) {
    uint32_t count = 0;

    if (!libnrt->get_visible_vnc_count || libnrt->get_visible_vnc_count(&count) != NRT_SUCCESS || count == 0)
        count = environment_core_count();
    return count == 0 ? CORE_COUNT_FALLBACK : MIN(count, CORES_MAX);
}

/* Only its events say whether a type from a newer runtime is hardware, so it is left on if in doubt. */
static bool may_want(const struct type_filter *filter, const char *name) {
    return type_filter_wants_name(filter, text_of(name), true) ||
           type_filter_wants_name(filter, text_of(name), false);
}

/* A failure here costs only time, since the forwarder filters too. */
static void disable_types(const struct libnrt *libnrt, struct nrt_sys_trace_config *config,
                          const struct type_filter *filter) {
    const char **names = NULL;
    size_t count = 0;

    if (libnrt->get_event_types(&names, &count) != NRT_SUCCESS)
        return;
    for (size_t i = 0; i < count; i++)
        if (!may_want(filter, names[i]))
            libnrt->config_set_capture_enabled_for_event_type(config, names[i], false);
    libnrt->free_event_types(names, count);
}

static void configure(const struct libnrt *libnrt, struct nrt_sys_trace_config *config,
                      const struct relay_settings *settings) {
    libnrt->config_set_max_events_per_nc(config, settings->libnrt_ring_size);
    for (uint32_t core = 0, count = capture_core_count(libnrt); core < count; core++)
        if (!core_set_has(&settings->filter.cores, core))
            libnrt->config_set_capture_enabled_for_nc(config, core, false);
    if (settings->filter.has_types)
        disable_types(libnrt, config, &settings->filter.types);
}

int capture_start(const struct libnrt *libnrt, const struct relay_settings *settings, struct error *error) {
    struct nrt_sys_trace_config *config = NULL;
    int status = libnrt->config_allocate(&config);

    if (status == NRT_SUCCESS) {
        configure(libnrt, config, settings);
        status = libnrt->start(config);
        libnrt->config_free(config);
    }
    if (status != NRT_SUCCESS)
        return error_set(error, -EBUSY, "libnrt refused to start a capture, with status %d", status);
    return 0;
}

/* The fetches of one drain. Without options there is one, of everything. */
struct pieces {
    struct nrt_sys_trace_fetch_options *options;
    uint64_t events; /* of each core, in the next fetch */
    uint64_t left;   /* of each core, after which all is fetched that was there when the drain began */
};

static struct nrt_sys_trace_fetch_options *new_options(const struct libnrt *libnrt) {
    struct nrt_sys_trace_fetch_options *options = NULL;

    if (!libnrt->fetch_options_allocate || !libnrt->fetch_options_set_max_events_per_nc ||
        !libnrt->fetch_options_free || libnrt->fetch_options_allocate(&options) != NRT_SUCCESS)
        return NULL;
    if (libnrt->fetch_options_set_defaults)
        libnrt->fetch_options_set_defaults(options);
    return options;
}

/* Sizes the next fetch by the last, and returns whether that may have left events behind. */
static bool plan_next(struct pieces *pieces, size_t size) {
    bool may_be_cut = pieces->options && size >= pieces->events * EVENT_BYTES_MIN;

    pieces->left = saturating_sub(pieces->left, pieces->events);
    pieces->events = MAX(MIN(pieces->events * PIECE_BYTES / MAX(size, 1), pieces->left), 1);
    return may_be_cut;
}

/* Returns 1 if there is more. */
static int drain_piece(const struct libnrt *libnrt, struct forwarder *forwarder,
                       const struct gap_rules *rules, struct pieces *pieces, struct error *error) {
    char *buffer = NULL;
    size_t size = 0;

    if (pieces->options)
        libnrt->fetch_options_set_max_events_per_nc(pieces->options, pieces->events);
    if (!guard_enter())
        return 0;

    int status = libnrt->fetch_events(&buffer, &size, pieces->options);
    guard_leave();
    if (status != NRT_SUCCESS)
        return error_set(error, -ENODATA, "libnrt refused a fetch, with status %d", status);

    uint64_t limit = pieces->options ? pieces->events : 0;
    const struct gap_rules at_end = {rules->full, rules->sparse, buffer && plan_next(pieces, size)};
    bool more = at_end.is_cut && pieces->left > 0;
    int r = forward_document(
        forwarder, buffer ? (struct text){buffer, size} : TEXT("{\"events\":[],\"data_version\":2}"),
        more ? NULL : &at_end, error);
    audit_fetch(
        &(struct audited_fetch){{buffer, buffer ? size : 0}, limit, rules->sparse, !more, r == -EBADMSG});
    if (buffer)
        libnrt->buffer_free(buffer);
    return r < 0 ? r : more;
}

int capture_drain(const struct libnrt *libnrt, struct forwarder *forwarder, const struct gap_rules *rules,
                  uint32_t ring_size, struct error *error) {
    struct pieces pieces = {new_options(libnrt), FIRST_PIECE_EVENTS, ring_size};
    int r;

    while ((r = drain_piece(libnrt, forwarder, rules, &pieces, error)) > 0)
        continue;
    if (pieces.options)
        libnrt->fetch_options_free(pieces.options);
    return r;
}

bool capture_filters_types(const struct libnrt *libnrt, struct nrt_sys_trace_config *config) {
    const char **all = NULL, **enabled = NULL;
    size_t all_count = SIZE_MAX, enabled_count = 0;

    if (libnrt->get_event_types(&all, &all_count) == NRT_SUCCESS)
        libnrt->free_event_types(all, all_count);
    if (libnrt->config_get_enabled_event_types(config, &enabled, &enabled_count) == NRT_SUCCESS)
        libnrt->free_event_types(enabled, enabled_count);
    return enabled_count < all_count;
}
