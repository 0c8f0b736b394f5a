/* SPDX-License-Identifier: Apache-2.0 */
/* Facts, from a producer's memory to a snapshot and back. Each line is sent as one, but a line that begins
 * with a 0 overwrites a word of the ring, and one that begins with a 1 has the daemon read. */
#include "analysis/model/fact-table.h"
#include "common/json/scan.h"
#include "daemon/store/facts.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

static void scribble(const struct region *region, struct text line) {
    uint64_t value = 0;

    if (line.size < 4)
        return;
    memcpy(&value, line.data + 3, MIN(line.size - 3, sizeof(value)));
    if (line.data[1] == 'h')
        region->header->facts_head = value;
    else if (line.data[1] == 's')
        region->header->facts_sent = value;
    else
        slot_store(ring_slot(&region->facts, (uint8_t)line.data[1]), (uint8_t)line.data[2] % SLOT_WORDS,
                   value);
}

static void read_item(struct text key, struct text item, struct frame_table *frames, struct fact_list *list) {
    CLEANUP(buffer_release) struct buffer scratch = {0};
    struct error error;
    struct fact fact;
    uint64_t producer;

    if (text_equal(key, TEXT("\"frames\"")))
        assert(frame_table_read(frames, item, &error) == 0);
    else
        assert(fact_table_read(item, frames, &scratch, &producer, &fact, &error) == 1 &&
               fact_list_add(list, &fact) == 0);
}

static void check_round_trip(const struct fact_list *list) {
    CLEANUP(frame_table_release) struct frame_table frames = {0};
    CLEANUP(fact_list_release) struct fact_list again = {0};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};
    struct text key, array;
    int r;

    json_object(&json, NULL);
    fact_table_put(&json, &(struct fact_owner){1, list}, 1, UINT64_MAX);
    json_end_object(&json);
    for (struct json_members members = json_members(buffer_text(&out));
         (r = json_members_next(&members, &key, &array)) > 0;)
        for (const char *at = array.data, *end; *at != ']'; at = end) {
            end = json_skip_value(at + 1, array.data + array.size);
            read_item(key, text_between(at + 1, end), &frames, &again);
        }
    assert(r == 0 && again.count == list->count && again.lost == list->lost);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct geometry geometry = {2, RING_SIZE_MIN, RING_SIZE_MIN, 0};
    CLEANUP(fact_list_release) struct fact_list list = {0};
    CLEANUP(region_unmap) struct region region = {0};
    CLEANUP(closep) int fd = region_create(&geometry);
    struct text lines = {(const char *)data, size};
    struct fact_reader reader = {0};

    assert(region_map(&region, fd, &geometry, PROT_READ | PROT_WRITE) == 0);
    for (struct text line; text_split(&lines, '\n', &line);)
        if (text_starts_with(line, TEXT("0")))
            scribble(&region, line);
        else if (text_starts_with(line, TEXT("1")))
            facts_collect(&region, &reader, &list);
        else
            region_write_fact(&region, line);
    facts_collect(&region, &reader, &list);
    check_round_trip(&list);
    return 0;
}
