/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/origin.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

void host_identify(struct host *ret) {
    sd_id128_t boot;

    *ret = (struct host){0};
    gethostname(ret->name, sizeof(ret->name) - 1);
    if (sd_id128_get_boot(&boot) == 0)
        sd_id128_to_string(boot, ret->boot);
}

const char *store_host_name(const struct store *store) {
    return store->config->host_name[0] ? store->config->host_name : store->host.name;
}

static uint32_t count_or_zero(uint32_t count) {
    return count <= INT32_MAX ? count : 0;
}

static void take_identity(struct producer *producer, const struct identity *identity) {
    struct origin *origin = &producer->origin;

    SET_STRING(producer->step, identity->step);
    SET_STRING(origin->job_id, identity->job_id);
    SET_STRING(origin->pod, identity->pod);
    SET_STRING(origin->namespace, identity->namespace);
    SET_STRING(origin->host, identity->host);
    SET_STRING(origin->boot, identity->boot);
    origin->rank = MAX(identity->rank, -1);
    origin->world_size = count_or_zero(identity->world_size);
    origin->restart = count_or_zero(identity->restart);
    origin->pid = count_or_zero(identity->pid);
    origin->state = identity->state <= PROCESS_DIED ? identity->state : PROCESS_UNKNOWN;
    origin->ended_ns = identity->ended_ns;
    origin->dropped = MIN(identity->dropped, (uint64_t)INT64_MAX);
}

/* Before 1.2.0, a producer gave only its first core. */
static void take_placement(struct producer *producer) {
    struct placement *placement = &producer->placement;
    int32_t first = producer->ledger->hello.first_core;

    *placement = producer->region.header->placement;
    if (first >= 0 && core_set_at(&placement->visible, 0) < 0)
        core_set_add(&placement->visible, (uint32_t)first);
    for (uint32_t nc_idx = 0; nc_idx < producer_core_count(producer); nc_idx++)
        if (core_set_at(&placement->visible, nc_idx) > first + (int32_t)nc_idx)
            producer->origin.visible_cores = placement->visible;
}

static void write_label(struct producer *producer) {
    const struct origin *origin = &producer->origin;
    char rank[24] = "";

    if (origin->rank >= 0)
        snprintf(rank, sizeof(rank), ", rank %d", origin->rank);
    snprintf(producer->label, sizeof(producer->label), "%s%s%.128s%s%.128s", rank,
             origin->job_id[0] ? ", job " : "", PRINTABLE(text_of(origin->job_id)),
             origin->pod[0] ? ", pod " : "", PRINTABLE(text_of(origin->pod)));
}

void producer_refresh_origin(struct producer *producer) {
    struct identity identity;

    if (producer->identified || !region_collect_identity(&producer->region, &identity))
        return;
    producer->identified = true;
    take_identity(producer, &identity);
    take_placement(producer);
    write_label(producer);
}

static enum process_state process_state(const struct producer *producer) {
    if (producer_is_nameless_relay(producer))
        return PROCESS_UNKNOWN;
    if (!producer_is_gone(producer))
        return PROCESS_LIVE;
    /* A data loader's workers leave by _exit() or a signal as a matter of course. */
    if (producer_has_only_marks(producer))
        return PROCESS_CLOSED;
    return producer_has_closed(producer) && producer->origin.state != PROCESS_DIED ? PROCESS_CLOSED
                                                                                   : PROCESS_DIED;
}

void producer_origin(const struct store *store, const struct producer *producer, struct origin *ret) {
    const struct region_header *header = producer->region.header;
    const struct ledger *ledger = producer->ledger;

    *ret = producer->origin;
    if (!header)
        return;

    uint32_t world_size = count_or_zero(header->world_size);
    ret->producer = producer->id;
    ret->pid = producer_pid(producer);
    ret->uid = ledger->uid;
    ret->first_core = ledger->hello.first_core;
    SET_STRING(ret->name, ledger->hello.name);
    SET_STRING(ret->tag, ledger->hello.tag);
    if (world_size > 0)
        ret->world_size = world_size;
    ret->interrupted_ns = producer_is_nameless_relay(producer) ? UINT64_MAX : header->interrupted_ns;
    ret->dropped += producer_misses(producer, MISS_BAD_CORE) + producer_misses(producer, MISS_UPSTREAM);
    /* What a saved trace does not say stays unknown. */
    if (ledger->hello.source == SOURCE_IMPORT)
        return;

    ret->state = process_state(producer);
    ret->ended_ns = producer->ended_ns;
    if (!ret->host[0]) {
        SET_STRING(ret->host, store_host_name(store));
        SET_STRING(ret->boot, store->host.boot);
    }
}

struct snapshot_header snapshot_header_of(const struct store *store) {
    struct snapshot_header header = {.version = SNAPSHOT_VERSION};

    snprintf(header.host, sizeof(header.host), "%s", store_host_name(store));
    SET_STRING(header.boot, store->host.boot);
    return header;
}
