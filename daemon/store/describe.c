/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/describe.h"

#include "analysis/model/job-key.h"
#include "daemon/store/cursor.h"
#include "daemon/store/origin.h"

static const char *const source_names[SOURCE_COUNT] = {
    [SOURCE_LIBRARY] = "library",
    [SOURCE_RELAY] = "relay",
    [SOURCE_IMPORT] = "import",
};

static const char *const relay_names[RELAY_STATE_COUNT] = {
    [RELAY_CAPTURING] = "capturing",     [RELAY_COPYING] = "copying", [RELAY_STANDING_BY] = "standing_by",
    [RELAY_STAYING_OUT] = "staying_out", [RELAY_FAILED] = "failed",   [RELAY_CLOSED] = "closed",
    [RELAY_CUT_OFF] = "cut_off",
};

static const char *producer_state_name(const struct producer *producer) {
    return producer_is_gone(producer)                  ? "exited"
           : producer_state(producer) == PRODUCER_LIVE ? "live"
                                                       : "detached";
}

void describe_identity(const struct producer *producer, struct json *json) {
    const struct ledger *ledger = producer->ledger;

    json_u64(json, "id", producer->id);
    json_u64(json, "pid", producer_pid(producer));
    json_u64(json, "uid", ledger->uid);
    json_string(json, "name", ledger->hello.name);
    json_string(json, "tag", ledger->hello.tag);
    json_string(json, "state", producer_state_name(producer));
}

static void describe_account(struct account account, struct json *json) {
    json_u64(json, "written", account.written);
    json_u64(json, "read", account.read);
    json_u64(json, "lost", account.lost);
    json_u64(json, "invalid", account.invalid);
    json_u64(json, "unread", account.unread);
}

static void describe_rings(const struct store *store, const struct producer *producer, struct json *json) {
    json_array(json, "rings");
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        json_object(json, NULL);
        json_u64(json, "nc_idx", core);
        describe_account(cursor_ring_account(&store->cursors[CURSOR_DEFAULT], producer, core), json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void known_string(struct json *json, const char *key, const char *value) {
    json_string(json, key, value[0] ? value : NULL);
}

static void known_number(struct json *json, const char *key, int64_t value, int64_t unknown) {
    if (value == unknown)
        json_string(json, key, NULL);
    else
        json_i64(json, key, value);
}

/* A process on several cores has the rank of the first. */
static int32_t first_rank(const struct producer *producer, const struct origin *origin) {
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        int32_t gid = producer_worker_gid(producer, core);

        if (gid >= 0)
            return gid;
    }
    return origin->rank;
}

static void describe_origin(const struct store *store, const struct producer *producer, struct json *json) {
    static const char *const states[] = {[PROCESS_UNKNOWN] = "unknown",
                                         [PROCESS_LIVE] = "live",
                                         [PROCESS_CLOSED] = "closed",
                                         [PROCESS_DIED] = "died"};
    struct origin origin;

    producer_origin(store, producer, &origin);
    known_string(json, "host", origin.host);
    known_string(json, "boot", origin.boot);
    known_string(json, "job_id", origin.job_id);
    known_string(json, "job_step", producer->step);
    known_number(json, "rank", first_rank(producer, &origin), -1);
    known_number(json, "world_size", origin.world_size, 0);
    json_u64(json, "restart", origin.restart);
    known_string(json, "pod", origin.pod);
    known_string(json, "namespace", origin.namespace);
    known_number(json, "first_core", origin.first_core, -1);
    json_string(json, "process_state", states[origin.state]);
}

static void describe_producer(const struct store *store, const struct producer *producer, struct json *json) {
    const struct hello *hello = &producer->ledger->hello;
    char reason[RELAY_REASON_SIZE];

    producer_relay_reason(producer, reason);
    describe_identity(producer, json);
    describe_origin(store, producer, json);
    json_string(json, "source", source_names[hello->source]);
    json_string(json, "relay", relay_names[producer_relay_state(producer)]);
    known_string(json, "relay_reason", reason);
    json_u64(json, "relay_cpu_ns", producer_relay_cpu_ns(producer));
    json_bool(json, "closed", producer_has_closed(producer));
    json_bool(json, "corrupt", producer->ledger->corrupt);
    json_u64(json, "core_count", hello->geometry.core_count);
    json_u64(json, "events_per_core", hello->geometry.core_slots);
    json_u64(json, "memory_bytes", producer->bytes);
    describe_rings(store, producer, json);
    json_object(json, "dropped");
    for (enum miss kind = 0; kind < MISS_COUNT; kind++)
        json_u64(json, miss_name(kind), producer_misses(producer, kind));
    json_end_object(json);
}

void describe_producers(struct store *store, struct user_filter users, const char *job, struct json *json) {
    const struct producer *producer;

    json_array(json, "producers");
    DL_FOREACH(store->producers, producer) {
        if (!user_filter_wants(users, producer->ledger->uid) || !job_id_matches(producer->origin.job_id, job))
            continue;
        json_object(json, NULL);
        describe_producer(store, producer, json);
        json_end_object(json);
    }
    json_end_array(json);
}

void describe_cursors(struct store *store, struct json *json) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    cursors_expire(store, now);
    json_array(json, "cursors");
    for (struct cursor *cursor = NULL; (cursor = cursor_next_listed(store, cursor));) {
        json_object(json, NULL);
        json_string(json, "name", cursor->record->name);
        describe_account(cursor_account(cursor), json);
        json_u64(json, "idle_ns", saturating_sub(now, cursor->record->used_ns));
        json_end_object(json);
    }
    json_end_array(json);
}

void describe_counters(const struct store *store, struct json *json) {
    json_object(json, "dropped");
    for (enum miss kind = 0; kind < MISS_COUNT; kind++)
        json_u64(json, miss_name(kind), store_misses(store, kind));
    json_end_object(json);
    json_object(json, "counters");
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        json_u64(json, counter_name(counter), store->table->counters[counter]);
    json_end_object(json);
}
