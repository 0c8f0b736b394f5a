/* SPDX-License-Identifier: Apache-2.0 */
/* Records and verbatim events behind one set of accessors. */
#include "common/shm/layout.h"
#include "common/trace/writer.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>

#define FOREIGN                                                                                             \
    "{\"event_type\":\"new\\u005fengine\",\"phase\":\"stop\",\"id\":18446744073709551615,\"nc_idx\":3,"     \
    "\"nc_local_id\":4,\"tracking_id\":5,\"thread_id\":6,\"worker_gid\":-7,\"data\":{\"x\":[{\"size\":1}]," \
    "\"nc_timestamp_ns\":8,\"size\":1.5,\"model_name\":\"a\\nb\"},\"timestamp_ns\":9,\"extra\":null}"

static struct verbatim_storage storage;

static int parse(struct event *event, struct text json) {
    memmove(storage.json, json.data, json.size);
    return event_parse_verbatim(event, &storage, json.size);
}

static struct text written(struct writer *writer, const struct event *event) {
    static char out[WRITER_ROOM];

    return text_between(out, writer_put(writer, out, event));
}

TEST(a_foreign_event_is_read_by_name) {
    struct event event = {0};
    uint64_t value = 0;

    assert_int_equal(parse(&event, TEXT(FOREIGN)), 0);
    assert_int_equal(event.record.event_type, EVENT_TYPE_FOREIGN);
    assert_int_equal(event.record.phase, NRTT_PHASE_STOP);
    assert_int_equal(event.record.id, UINT64_MAX);
    assert_int_equal(event.record.nc_idx, 3);
    assert_int_equal(event.record.nc_local_id, 4);
    assert_int_equal(event.record.tracking_id, 5);
    assert_int_equal(event.record.thread_id, 6);
    assert_true(event.worker_gid == -7);
    assert_int_equal(event.record.timestamp_ns, 9);

    struct text type = event_type_name(&event), model = event_model_name(&event);
    assert_true(text_equal(type, TEXT("new_engine")) && text_equal(model, TEXT("a\nb")));
    assert_true(event_is_hardware(&event));
    assert_true(event_number(&event, KEY_NC_TIMESTAMP_NS, &value) && value == 8);
    assert_false(event_number(&event, KEY_SIZE, &value));
    assert_false(event_number(&event, KEY_EXEC_ID, &value));
}

TEST(a_verbatim_event_is_written_as_it_came) {
    struct event event = {.pid = 10, .producer = 11};

    assert_int_equal(parse(&event, TEXT(FOREIGN)), 0);
    assert_true(text_equal(written(&(struct writer){0}, &event), TEXT(FOREIGN)));

    assert_int_equal(parse(&event, TEXT("{\"timestamp_ns\":9,\"event_type\":\"x\"}")), 0);
    event_set_timestamp(&event, 12345);
    assert_true(text_equal(written(&(struct writer){.with_pid = true, .with_producer = true}, &event),
                           TEXT("{\"timestamp_ns\":12345,\"event_type\":\"x\",\"pid\":10,\"producer\":11}")));
}

TEST(the_largest_verbatim_event_fits_the_writers_room) {
    static char json[VERBATIM_SIZE_MAX + 1];
    struct event event = {.pid = UINT32_MAX, .producer = UINT64_MAX};

    snprintf(json, sizeof(json), "{\"timestamp_ns\":0,\"event_type\":\"%0*d\"}", VERBATIM_SIZE_MAX - 34, 0);
    assert_int_equal(parse(&event, (struct text){json, VERBATIM_SIZE_MAX}), 0);
    event_set_timestamp(&event, UINT64_MAX);
    assert_int_equal(written(&(struct writer){.with_pid = true, .with_producer = true}, &event).size,
                     VERBATIM_SIZE_MAX + 19 + 17 + 32);
}

TEST(what_is_no_event_is_refused) {
    static const char *const refused[] = {
        "{}",
        "[]",
        "{\"event_type\":1}",
        "{\"event_type\": \"x\"}",
        "{\"event_type\":\"x\"},{\"event_type\":\"y\"}",
        "{\"event_type\":\"x\",\"phase\":0}",
        "{\"event_type\":\"x\",\"id\":-1}",
        "{\"event_type\":\"x\",\"nc_idx\":4294967296}",
        "{\"event_type\":\"x\",\"worker_gid\":2147483648}",
        "{\"event_type\":\"x\",\"timestamp_ns\":1e18}",
        "{\"event_type\":\"x\",\"pid\":1}",
        "{\"event_type\":\"x\",\"pr\\u006fducer\":1}",
    };

    for (size_t i = 0; i < ELEMENTSOF(refused); i++)
        if (parse(&(struct event){0}, text_of(refused[i])) != -EINVAL)
            fail_msg("accepted %s", refused[i]);
}

static void expect_same_text(struct text a, struct text b) {
    assert_true(text_equal(a, b) && !a.data == !b.data);
}

static void expect_same_answers(const struct event *record, const struct event *verbatim) {
    expect_same_text(event_type_name(record), event_type_name(verbatim));
    expect_same_text(event_model_name(record), event_model_name(verbatim));
    assert_int_equal(event_is_hardware(record), event_is_hardware(verbatim));
    assert_int_equal(event_span_key(record).type, event_span_key(verbatim).type);
    assert_int_equal(event_span_key(record).tracking_id, event_span_key(verbatim).tracking_id);

    for (enum key key = 0; key < KEY_COUNT; key++) {
        uint64_t ours = 0, theirs = 0;

        /* These are strings in JSON. */
        if (key == KEY_ALGORITHM || key == KEY_MEM_TYPE || key == KEY_USAGE_TYPE)
            expect_same_text(event_string(record, key), event_string(verbatim, key));
        else if (key != KEY_PHYSICAL_ADDRESS)
            assert_int_equal(event_number(record, key, &ours), event_number(verbatim, key, &theirs));
        assert_int_equal(ours, theirs);
    }
}

TEST(a_record_and_its_json_give_the_same_answers) {
    CLEANUP(names_release) struct names names = {0};
    struct writer writer = {0};
    uint64_t seed = 1, model_id = 0;

    names_add(&names, TEXT("a \"model\""), &model_id);
    for (uint32_t i = 0; i < 10 * PHASE_COUNT * EVENT_TYPE_COUNT; i++) {
        struct event record = {.names = &names}, verbatim = {0};

        for (size_t word = 0; word < EVENT_WORDS; word++)
            record.words[word] = random_below(&seed, 3) ? random_next(&seed) >> i % 5 * 15 : model_id;
        record.record.event_type = i / PHASE_COUNT % EVENT_TYPE_COUNT;
        record.record.phase = i % PHASE_COUNT;
        assert_int_equal(parse(&verbatim, written(&writer, &record)), 0);
        expect_same_answers(&record, &verbatim);
    }
}

TEST(a_recorded_mark_and_its_json_give_the_same_answers) {
    CLEANUP(names_release) struct names names = {0};
    struct writer writer = {0};
    uint64_t seed = 1, name_id = 0;

    names_add(&names, TEXT("a \"mark\"\n"), &name_id);
    for (uint32_t i = 0; i < 300; i++) {
        struct event mark = {.names = &names}, verbatim = {0};
        const uint64_t choices[] = {name_id, MARK_NO_STEP, 0, random_next(&seed)};
        uint64_t ours = 1, theirs = 1;

        for (size_t word = 0; word < EVENT_WORDS; word++)
            mark.words[word] = choices[random_below(&seed, ELEMENTSOF(choices))];
        mark.record.event_type = EVENT_TYPE_FOREIGN;
        mark.record.phase = i % PHASE_UNKNOWN;
        assert_int_equal(parse(&verbatim, written(&writer, &mark)), 0);
        expect_same_answers(&mark, &verbatim);
        assert_true(event_is_mark(&mark) && event_is_mark(&verbatim));
        assert_int_equal(event_mark_step(&mark, &ours), event_mark_step(&verbatim, &theirs));
        assert_int_equal(ours, theirs);
    }
}

static uint64_t span_type_of(const char *json) {
    struct event event = {0};

    assert_int_equal(parse(&event, text_of(json)), 0);
    return event_span_key(&event).type;
}

TEST(foreign_spans_pair_by_name) {
    assert_int_equal(span_type_of("{\"event_type\":\"a\"}"), span_type_of("{\"event_type\":\"\\u0061\"}"));
    assert_int_not_equal(span_type_of("{\"event_type\":\"a\"}"), span_type_of("{\"event_type\":\"b\"}"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_foreign_event_is_read_by_name),
        cmocka_unit_test(a_verbatim_event_is_written_as_it_came),
        cmocka_unit_test(the_largest_verbatim_event_fits_the_writers_room),
        cmocka_unit_test(what_is_no_event_is_refused),
        cmocka_unit_test(a_record_and_its_json_give_the_same_answers),
        cmocka_unit_test(a_recorded_mark_and_its_json_give_the_same_answers),
        cmocka_unit_test(foreign_spans_pair_by_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
