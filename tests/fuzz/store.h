/* SPDX-License-Identifier: Apache-2.0 */
/* A store with small limits, for one input. */
#pragma once

#include "common/json/scan.h"
#include "daemon/store/cursor.h"
#include "daemon/store/describe.h"
#include "daemon/store/lifecycle.h"
#include "tests/fuzz/fuzz.h"

static inline struct store *fuzz_store(void) {
    static const char *overrides[] = {"MemoryMax=16M", "MemoryMaxPerUser=8M", "ProducersMax=6",
                                      "ProducersMaxPerUser=4"};
    static struct config config;
    static struct store store = {.config = &config};
    int r = config_load(&(struct config_source){"/dev/null", overrides, ELEMENTSOF(overrides)}, &config,
                        &(struct error){0});

    assert(r == 0 && store_open(&store, -1) == 0);
    return &store;
}

static inline void assert_json(const struct buffer *out) {
    assert(json_skip_value(out->data, out->data + out->size) == out->data + out->size);
}

static inline void check_and_release(struct store *store) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct account account = cursor_account(&store->cursors[CURSOR_DEFAULT]);
    struct json json = {.out = &out};

    assert(account.written == account.read + account.lost + account.invalid + account.unread);
    assert(store_bytes(store) <= store->config->memory.total);
    json_object(&json, NULL);
    describe_producers(store, ALL_USERS, NULL, &json);
    json_end_object(&json);
    assert_json(&out);
    store_release(store);
}
