/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/refresh.h"

#include "daemon/base/log.h"
#include "daemon/store/ending.h"
#include "daemon/store/origin.h"

void store_refresh_producer(struct store *store, struct producer *producer, uint64_t now_ns) {
    int r = producer_refresh(producer, now_ns);

    ending_poll(producer, now_ns);
    /* After the heads, so that every event before them has its origin. */
    producer_refresh_origin(producer);
    if (r == 0)
        return;
    store_count(store, COUNTER_PRODUCERS_CORRUPT);
    LOG(LOG_WARNING, "producer-corrupt", PRODUCER_PEER(producer),
        PRODUCER_FORMAT " has overwritten its shared memory; its later events are not read",
        PRODUCER_ARG(producer));
}
