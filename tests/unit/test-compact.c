/* SPDX-License-Identifier: Apache-2.0 */
/* The reader's fast path: it inverts the writer, and what it remembers never changes a result. */
#include "common/trace/compact.h"
#include "common/trace/lexer.h"
#include "common/trace/writer.h"
#include "tests/unit/unit.h"

#define EVENTS 30000

static struct compact experienced, novice;
static struct writer writer;
static char json[WRITER_ROOM];

/* Mostly a small step, and at times a jump to just below where a number grows a digit or overflows. */
static void wander(uint64_t *seed, uint64_t *value) {
    uint64_t edge = 1;

    *value += random_below(seed, 4);
    if (random_below(seed, 64) > 0)
        return;
    for (uint64_t digits = random_below(seed, 20); digits > 0; digits--)
        edge *= 10;
    *value = (random_below(seed, 8) ? edge : 0) - random_below(seed, 40);
}

static void move_on(uint64_t *seed, struct event *event) {
    struct nrtt_event *record = &event->record;
    uint64_t *numbers[] = {&record->id, &record->nc_local_id, &record->tracking_id, &record->timestamp_ns};

    for (size_t i = 0; i < ELEMENTSOF(numbers); i++)
        wander(seed, numbers[i]);
    for (size_t i = 0; i < ELEMENTSOF(record->data.words); i++)
        record->data.words[i] = random_next(seed) >> random_below(seed, 64);
    record->event_type = (uint32_t)random_below(seed, EVENT_TYPE_COUNT);
    record->phase = (uint32_t)random_below(seed, PHASE_COUNT);
    record->has_nrta_seq_id = random_below(seed, 16) == 0;
    record->thread_id += random_below(seed, 32) == 0;
    record->nc_idx += random_below(seed, 32) == 0;
    event->worker_gid -= random_below(seed, 32) == 0;
}

/* Returns the size of the event, which blanks follow. */
static size_t write_event(char *out, const struct event *event) {
    char *end = writer_put(&writer, out, event);

    memset(end, ' ', PATTERN_SIZE_MAX);
    return (size_t)(end - out);
}

TEST(it_gives_back_what_the_writer_wrote) {
    static char again[WRITER_ROOM];
    struct event written = {.record.keep_timestamp = 1}, read = {0};
    uint64_t seed = 1;

    for (unsigned i = 0; i < EVENTS; i++) {
        move_on(&seed, &written);

        size_t size = write_event(json, &written);
        struct text text = {json, size + PATTERN_SIZE_MAX};
        assert_ptr_equal(compact_read(&experienced, text, false, &read), json + size);
        assert_false(read.is_verbatim);
        assert_int_equal(write_event(again, &read), size);
        assert_memory_equal(again, json, size);
    }
}

/* A copy of the exact size lets the sanitizers see a read past its end. */
static bool read_alike(struct text text) {
    CLEANUP(freep) char *copy = memcpy(malloc(text.size), text.data, text.size);
    struct event first, second = {0};

    memset(&first, 0xff, sizeof(first));
    memset(&novice, 0, offsetof(struct compact, storage));
    const char *end = compact_read(&experienced, (struct text){copy, text.size}, false, &first);
    const char *novice_end = compact_read(&novice, (struct text){copy, text.size}, false, &second);
    assert_ptr_equal(end, novice_end);
    if (!end)
        return false;
    assert_memory_equal(first.words, second.words, sizeof(first.words));
    assert_int_equal(first.worker_gid, second.worker_gid);
    assert_int_equal(first.is_verbatim, second.is_verbatim);
    return true;
}

TEST(damaged_text_is_read_as_if_nothing_had_come_before) {
    static const char bytes[] = "00199/:,\"}-e \0\xb9\xff";
    struct event event = {.record.keep_timestamp = 1};
    unsigned accepted = 0;
    uint64_t seed = 2;

    for (unsigned i = 0; i < EVENTS; i++) {
        move_on(&seed, &event);

        size_t size = write_event(json, &event), at = random_below(&seed, size);
        assert_true(read_alike((struct text){json, size + PATTERN_SIZE_MAX}));
        if (random_below(&seed, 2))
            memmove(json + at + 1, json + at, size - at);
        json[at] = bytes[random_below(&seed, sizeof(bytes) - 1)];
        accepted += read_alike((struct text){json, i % 8 ? size + PATTERN_SIZE_MAX : at + 1});
    }
    assert_in_range(accepted, EVENTS / 20, EVENTS / 2);
}

/* Gives the text of all the tokens, or the message. */
static void lex(struct text text, bool by_members, struct error *ret) {
    static struct lexer_buffers buffers;
    CLEANUP(freep) char *copy = memcpy(malloc(text.size), text.data, text.size);
    struct lexer lexer = {.buffers = &buffers};
    int r = 0;

    for (text.data = copy; r >= 0 && text.size > 0; r = lexer_next(&lexer, &text, ret))
        if (by_members)
            lexer_take_members(&lexer, &text, LEXER_TEXT_MAX, NULL, NULL);
    if (r >= 0)
        error_at(ret, lexer.here, "%.*s", TEXT_ARG(lexer_text(&lexer)));
}

TEST(whole_members_are_lexed_as_their_tokens_are) {
    static const char *const texts[] = {
        "{\"a\":1234567890123,\"b\":[1,-2.5e3,{\"c\":null}],\"long key\":\"\\\"\\\\u \xc3\xa9 and more\",\"\":{}}",
        "{\n \"a\": 12 ,\r\n\t\"b\": [ 1, {\"c\": true } ],\n \"d\": \"\\u0041\",\n \"e\": \"\\/\" }\n{\"f\":0}"};
    static const char damage[] = "{}[],:\"\\ \n0.u/\x01\xff";

    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        char text[128];
        size_t size = (size_t)(stpcpy(text, texts[round % 2]) - text);
        struct error slowly, quickly;

        for (uint64_t count = random_below(&seed, 3); count > 0; count--)
            text[random_below(&seed, size)] = damage[random_below(&seed, sizeof(damage))];
        size -= random_below(&seed, 4) == 0 ? random_below(&seed, size) : 0;
        lex((struct text){text, size}, false, &slowly);
        lex((struct text){text, size}, true, &quickly);
        assert_string_equal(slowly.message, quickly.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_back_what_the_writer_wrote),
        cmocka_unit_test(whole_members_are_lexed_as_their_tokens_are),
        cmocka_unit_test(damaged_text_is_read_as_if_nothing_had_come_before),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
