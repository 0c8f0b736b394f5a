/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's reading of a producer's memory, with the input in its slots, its names and its annex. */
#include "daemon/feed/feed.h"
#include "daemon/store/cursor.h"
#include "daemon/store/lifecycle.h"
#include "tests/fuzz/store.h"

#include <sys/mman.h>

enum action {
    ACTION_RECORD, /* one that passes the first checks */
    ACTION_SLOT,
    ACTION_VERBATIM,
    ACTION_NAMES,
    ACTION_HEAD,
    ACTION_FETCH,
    ACTION_COUNT,
};

static void fetch(struct store *store, uint8_t choice) {
    CLEANUP(buffer_release) struct buffer out = {0};
    CLEANUP(feed_release)
    struct feed feed = {.options = {FILTER_ALL, choice >> 4, choice & 1, choice & 2, .with_pid = choice & 4}};
    int r = feed_begin(&feed, store, choice & 8 ? NULL : &store->cursors[CURSOR_DEFAULT]);

    while (r >= 0 && (r = feed_fill(&feed, &out, out.size + 500)) > 0)
        continue;
    struct json json = feed_end_events(&feed, &out);
    feed_end_document(&json);
    /* A verbatim event may be as deep as the checker goes, without the document around it. */
    assert(r == 0 && utf8_valid(buffer_text(&out)) && !memchr(out.data, '\0', out.size));
    scan_commit(&feed.scan);
}

static void act(struct store *store, const struct region *region, struct text *input) {
    const struct ring *ring = &region->cores[0];
    struct event event = {0};
    uint8_t choice[2] = {0};
    uint64_t tag = 0;
    char text[256] = "";

    fuzz_take(input, choice, sizeof(choice));
    switch (choice[0] % ACTION_COUNT) {
    case ACTION_RECORD:
        fuzz_take(input, event.record.data.words, sizeof(event.record.data));
        event.record.event_type = (choice[1] >> 2) % EVENT_TYPE_COUNT;
        event.record.phase = choice[1] & 3;
        event.record.tracking_id = choice[0] >> 6;
        break;
    case ACTION_SLOT:
        fuzz_take(input, event.words, sizeof(event.words));
        fuzz_take(input, &tag, sizeof(tag));
        break;
    case ACTION_VERBATIM:
        fuzz_take(input, text, choice[1]);
        tag = region_write_annex(region, (struct text){text, MAX(choice[1], 1)});
        break;
    case ACTION_NAMES:
        region->header->names_bytes = choice[1];
        fuzz_take(input, (char *)region->header + LAYOUT_NAMES_OFFSET, choice[1]);
        return;
    case ACTION_HEAD:
        *ring->head += (uint64_t)((int8_t)choice[1] * 16);
        return;
    default:
        fetch(store, choice[1]);
        return;
    }
    ring_write(ring, ring_reserve(ring, 1), event.words, tag);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct hello hello = {LAYOUT_MAGIC, LAYOUT_VERSION,
                                .geometry = {1, RING_SIZE_MIN, RING_SIZE_MIN, RING_SIZE_MIN}};
    struct text input = {(const char *)data, size};
    struct store *store = fuzz_store();
    struct producer *producer = NULL;
    struct region region;
    int r = store_admit(store, &(struct ucred){1, 0, 0}, &hello, -1, &producer, &(struct error){0});

    assert(r == 0 && region_map(&region, producer->fd, &hello.geometry, PROT_READ | PROT_WRITE) == 0);
    while (input.size > 0)
        act(store, &region, &input);
    region_unmap(&region);
    store_retire(store, producer, clock_ns(CLOCK_MONOTONIC));
    fetch(store, 0);
    assert(cursor_account(&store->cursors[CURSOR_DEFAULT]).unread == 0);
    check_and_release(store);
    return 0;
}
