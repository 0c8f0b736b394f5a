/* SPDX-License-Identifier: Apache-2.0 */
/* The compact writer against two others: serde_json, which wrote the golden document, and yajl. */
#include "common/base/buffer.h"
#include "common/trace/writer.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_tree.h>

#define COLUMNS_MAX 10
#define ROWS_MAX 64

enum {
    TYPE_NAME = 1,
    TYPE_PAYLOADS = 5
};

/* A .tsv file, without its heading. */
struct sheet {
    struct buffer file;
    size_t count;
    char *cells[ROWS_MAX][COLUMNS_MAX];
};

struct model {
    uint64_t id;
    char name[NAME_SIZE_MAX];
    size_t size;
};

/* One producer's names, as the writer has them and as the reference does. */
struct models {
    struct names names;
    struct model list[40];
    size_t known; /* the rest of the list is not interned yet */
};

static struct sheet types, values;

/* The contents end with a NUL, which the size leaves out. */
static struct buffer read_source(const char *name) {
    const char *root = getenv("NRT_TRACE_SOURCE");
    struct buffer contents = {0};
    char path[PATH_MAX], block[4096];

    snprintf(path, sizeof(path), "%s/%s", root ? root : ".", name);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    for (size_t size; (size = fread(block, 1, sizeof(block), file)) > 0;)
        buffer_append(&contents, (struct text){block, size});
    fclose(file);
    *buffer_reserve(&contents, 1) = '\0';
    return contents;
}

static void read_sheet(struct sheet *sheet, const char *name) {
    sheet->file = read_source(name);

    char *rest = strchr(sheet->file.data, '\n') + 1;
    for (char *row; *(row = strsep(&rest, "\n")); sheet->count++)
        for (size_t column = 0; row; column++)
            sheet->cells[sheet->count][column] = strsep(&row, "\t");
}

static void expect_same(struct text ours, struct text theirs) {
    size_t at = 0;

    while (at < MIN(ours.size, theirs.size) && ours.data[at] == theirs.data[at])
        at++;
    at = saturating_sub(at, 100);
    if (!text_equal(ours, theirs))
        fail_msg("\nours:   %s\ntheirs: %s", PRINTABLE(text_skip(ours, at)),
                 PRINTABLE(text_skip(theirs, at)));
}

static yajl_val member(yajl_val object, const char *key) {
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

static void intern_golden_names(struct names *names, yajl_val list) {
    for (size_t i = 0; i < list->u.array.len; i++) {
        uint64_t id = 0;

        assert_int_equal(names_add(names, text_of(member(list->u.array.values[i], "name")->u.string), &id),
                         1);
        assert_int_equal(id, member(list->u.array.values[i], "id")->u.number.i);
    }
}

TEST(golden_records_give_the_golden_document) {
    CLEANUP(buffer_release) struct buffer records = read_source("tests/data/golden/records.bin");
    CLEANUP(buffer_release) struct buffer expected = read_source("tests/data/golden/expected.json");
    CLEANUP(buffer_release) struct buffer setup_file = read_source("tests/data/golden/setup.json");
    CLEANUP(buffer_release) struct buffer document = {0};
    CLEANUP(names_release) struct names names = {0};
    yajl_val setup = yajl_tree_parse(setup_file.data, NULL, 0), gids = member(setup, "worker_gids");
    struct writer writer = {0};

    intern_golden_names(&names, member(setup, "interned"));
    buffer_append(&document, TEXT(DOCUMENT_HEAD));
    for (size_t at = 0; at < records.size; at += sizeof(struct nrtt_event)) {
        struct event event = {.names = &names, .worker_gid = -1};

        memcpy(&event.record, records.data + at, sizeof(event.record));
        if (event.record.nc_idx < gids->u.array.len)
            event.worker_gid = (int32_t)gids->u.array.values[event.record.nc_idx]->u.number.i;
        if (at > 0)
            buffer_append_char(&document, ',');
        buffer_commit(&document, writer_put(&writer, buffer_reserve(&document, WRITER_ROOM), &event));
    }
    buffer_append(&document, TEXT(DOCUMENT_TAIL));
    yajl_tree_free(setup);
    expect_same(buffer_text(&document), buffer_text(&expected));
}

/* The reference. It knows the two .tsv files and the record's offsets, and none of our tables. */

static void put_string(yajl_gen gen, const char *string) {
    assert_int_equal(yajl_gen_string(gen, (const uint8_t *)string, strlen(string)), yajl_gen_status_ok);
}

static void put_number(yajl_gen gen, const char *key, uint64_t value) {
    char digits[32];

    put_string(gen, key);
    yajl_gen_number(gen, digits, (size_t)snprintf(digits, sizeof(digits), "%" PRIu64, value));
}

static uint64_t bytes_at(const struct event *event, size_t offset, size_t size) {
    uint64_t value = 0;

    memcpy(&value, (const char *)event->words + offset, size);
    return value;
}

static void put_listed(yajl_gen gen, const char *key, const char *kind, uint64_t value) {
    const char *name = streq(kind, "algorithm") ? NULL : "Unknown";

    for (size_t row = 0; row < values.count; row++)
        if (streq(values.cells[row][0], kind) && strtoull(values.cells[row][1], NULL, 10) == value)
            name = values.cells[row][2];
    if (name) {
        put_string(gen, key);
        put_string(gen, name);
    }
}

static void put_field(yajl_gen gen, const char *key, const char *kind, uint64_t bytes) {
    char hex[32];

    if (streq(kind, "u64") || streq(kind, "u32") || streq(kind, "u16"))
        put_number(gen, key, bytes & UINT64_MAX >> (64 - strtoul(kind + 1, NULL, 10)));
    else if (streq(kind, "i32")) {
        put_string(gen, key);
        yajl_gen_integer(gen, (int32_t)bytes);
    } else if (streq(kind, "bool")) {
        put_string(gen, key);
        yajl_gen_bool(gen, (uint8_t)bytes);
    } else if (streq(kind, "hex")) {
        snprintf(hex, sizeof(hex), "0x%" PRIx64, bytes);
        put_string(gen, key);
        put_string(gen, hex);
    } else
        put_listed(gen, key, kind, streq(kind, "mem_type") ? (uint8_t)bytes : (uint32_t)bytes);
}

static void put_model_name(yajl_gen gen, const struct models *models, uint64_t id) {
    for (const struct model *model = models->list; model < models->list + models->known; model++)
        if (model->id == id) {
            put_string(gen, "model_name");
            yajl_gen_string(gen, (const uint8_t *)model->name, model->size);
            return;
        }
}

/* Returns the event's timestamp_ns. */
static uint64_t put_data(yajl_gen gen, const struct event *event, const struct models *models) {
    uint64_t phase = bytes_at(event, 88, 4), timestamp = bytes_at(event, 40, 8), model_id = 0;
    const char *fields = phase < 3 ? types.cells[bytes_at(event, 0, 4)][TYPE_PAYLOADS + phase] : "-";
    char key[64], kind[16], offset[3];

    put_string(gen, "data");
    yajl_gen_map_open(gen);
    for (int size; sscanf(fields, " %63[^:]:%15[^@]@%2s%n", key, kind, offset, &size) == 3; fields += size) {
        uint64_t bytes = bytes_at(event, 48 + strtoul(offset, NULL, 10), 8);

        put_field(gen, key, kind, bytes);
        if (streq(key, "model_id"))
            model_id = bytes;
        if (streq(key, "nc_timestamp_ns") && !bytes_at(event, 105, 1))
            timestamp = bytes;
    }
    if (event->names && !event->hide_model_name)
        put_model_name(gen, models, model_id);
    yajl_gen_map_close(gen);
    return timestamp;
}

static void put_event(yajl_gen gen, const struct writer *options, const struct event *event,
                      const struct models *models) {
    static const char *const phases[] = {"start", "stop", "instant", "unknown"};

    yajl_gen_map_open(gen);
    put_string(gen, "event_type");
    put_string(gen, types.cells[bytes_at(event, 0, 4)][TYPE_NAME]);
    put_string(gen, "phase");
    put_string(gen, phases[MIN(bytes_at(event, 88, 4), 3)]);
    put_number(gen, "id", bytes_at(event, 16, 8));
    put_number(gen, "nc_idx", bytes_at(event, 92, 4));
    put_number(gen, "nc_local_id", bytes_at(event, 24, 8));
    put_number(gen, "tracking_id", bytes_at(event, 32, 8));
    put_number(gen, "thread_id", bytes_at(event, 8, 8));
    put_string(gen, "worker_gid");
    yajl_gen_integer(gen, event->worker_gid);
    put_number(gen, "timestamp_ns", put_data(gen, event, models));
    if (bytes_at(event, 104, 1))
        put_number(gen, "nrta_seq_id", bytes_at(event, 96, 8));
    if (options->with_pid)
        put_number(gen, "pid", event->pid);
    if (options->with_producer)
        put_number(gen, "producer", event->producer);
    yajl_gen_map_close(gen);
}

/* yajl writes \u001F where libnrt writes \u001f. */
static void lower_escapes(struct buffer *json) {
    for (char *at = json->data; at < json->data + json->size; at++)
        if (*at == '\\' && *++at == 'u')
            at[4] |= 0x20;
}

static void expect_as_yajl(struct writer *writer, const struct event *event, const struct models *models) {
    static char ours[WRITER_ROOM];
    CLEANUP(buffer_release) struct buffer theirs = {0};
    yajl_gen gen = yajl_gen_alloc(NULL);
    const uint8_t *bytes;
    size_t size;

    put_event(gen, writer, event, models);
    yajl_gen_get_buf(gen, &bytes, &size);
    buffer_append(&theirs, (struct text){(const char *)bytes, size});
    yajl_gen_free(gen);
    lower_escapes(&theirs);
    expect_same(text_between(ours, writer_put(writer, ours, event)), buffer_text(&theirs));
}

/* Sizes cluster around those at which the writer's cache of names changes its ways. */
static void invent_models(struct models *models, uint64_t *seed) {
    static const char *const pieces[] = {"a", "/", "\"", "\\", "\n", "\x1f", "\x7f", "é", "模", "🙂", "u"};

    for (struct model *model = models->list; model < models->list + ELEMENTSOF(models->list); model++) {
        CLEANUP(names_release) struct names scratch = {0};
        size_t size = random_below(seed, random_below(seed, 10) ? 230 : NAME_SIZE_MAX - 4);
        size_t variety = random_below(seed, 2) ? 2 : ELEMENTSOF(pieces);

        while (model->size < size)
            model->size = (size_t)(stpcpy(model->name + model->size, pieces[random_below(seed, variety)]) -
                                   model->name);
        assert_int_equal(names_add(&scratch, (struct text){model->name, model->size}, &model->id), 1);
    }
}

static void intern_next(struct models *models) {
    if (models->known == ELEMENTSOF(models->list))
        return;

    struct model *model = &models->list[models->known++];
    assert_true(names_add(&models->names, (struct text){model->name, model->size}, &model->id) >= 0);
}

/* The caches are hit by values that repeat or creep, and missed by those that jump. */
static uint64_t next_word(uint64_t *seed, uint64_t last) {
    uint64_t power = 1;

    switch (random_below(seed, 8)) {
    case 0:
        return random_next(seed) >> random_below(seed, 64);
    case 1:
        for (uint64_t digits = random_below(seed, 20); digits > 0; digits--)
            power *= 10;
        return power - random_below(seed, 3);
    case 2:
        return random_below(seed, 24) | random_below(seed, 24) << 32;
    case 3:
    case 4:
        return last + random_below(seed, 30000000);
    default:
        return last;
    }
}

static void next_event(uint64_t *seed, struct event *event, const struct models *models) {
    struct nrtt_event *record = &event->record;

    for (size_t i = 0; i < EVENT_WORDS; i++)
        event->words[i] = next_word(seed, event->words[i]);
    record->event_type = (uint32_t)random_below(seed, types.count);
    if (random_below(seed, 10))
        record->phase = (uint32_t)random_below(seed, 3);
    if (random_below(seed, 2))
        record->keep_timestamp = 0;
    if (random_below(seed, 4) == 0)
        record->tracking_id = record->id;
    if (random_below(seed, 2))
        record->data.words[random_below(seed, 4)] =
            models->list[random_below(seed, ELEMENTSOF(models->list))].id;
    event->worker_gid = (int32_t)next_word(seed, (uint64_t)event->worker_gid);
    event->pid = (uint32_t)next_word(seed, event->pid);
    event->producer = next_word(seed, event->producer);
    event->hide_model_name = random_below(seed, 10) == 0;
    event->names = random_below(seed, 10) ? &models->names : NULL;
}

/* Two producers share a writer. They have the same names, and intern them at different times. */
static void compare_random_events(uint64_t seed) {
    struct writer writer = {.with_pid = seed & 1, .with_producer = seed & 2};
    CLEANUP(freep) struct models *producers = calloc(2, sizeof(*producers));
    struct event event = {0};

    invent_models(&producers[0], &seed);
    producers[1] = producers[0];
    for (int i = 0; i < 8000; i++) {
        struct models *models = &producers[random_below(&seed, 8) == 0];

        if (random_below(&seed, 100) == 0)
            intern_next(models);
        if (i > 0)
            next_event(&seed, &event, models);
        expect_as_yajl(&writer, &event, models);
    }
    names_release(&producers[0].names);
    names_release(&producers[1].names);
}

TEST(random_events_come_out_as_yajl_writes_them) {
    read_sheet(&types, "common/event/event-types.tsv");
    read_sheet(&values, "common/event/value-names.tsv");
    assert_int_equal(types.count, 46);
    for (uint64_t seed = 0; seed < 8; seed++)
        compare_random_events(seed);
    buffer_release(&types.file);
    buffer_release(&values.file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_records_give_the_golden_document),
        cmocka_unit_test(random_events_come_out_as_yajl_writes_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
