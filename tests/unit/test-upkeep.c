/* SPDX-License-Identifier: Apache-2.0 */
#include "history/batch.h"
#include "history/upkeep.h"
#include "history/zstd-file.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdio.h>

#define HOUR_NS (UINT64_C(1798156800) * NS_PER_SEC)

/* Sharing */

enum {
    USERS = 4,
    NAMESPACES = 3,
    HOLDINGS = 200
};

struct ledger {
    uint64_t users[USERS];
    uint64_t owners[USERS][NAMESPACES];
    uint64_t last_staleness[USERS][NAMESPACES];
    uint64_t dropped, last_size;
};

static void check_drop(void *context, void *item) {
    struct ledger *ledger = context;
    const struct holding *holding = item;
    uint32_t uid = holding->owner.uid, namespace = holding->owner.namespace;

    for (size_t i = 0; i < USERS; i++)
        assert_true(ledger->users[i] <= ledger->users[uid]);
    for (size_t i = 0; i < NAMESPACES; i++)
        assert_true(ledger->owners[uid][i] <= ledger->owners[uid][namespace]);
    assert_true(~holding->staleness >= TAKE(ledger->last_staleness[uid][namespace], ~holding->staleness));
    ledger->users[uid] -= holding->size;
    ledger->owners[uid][namespace] -= holding->size;
    ledger->dropped += ledger->last_size = holding->size;
}

TEST(whoever_has_the_most_loses_their_oldest) {
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct holding holdings[HOLDINGS], originals[HOLDINGS];
        struct ledger ledger = {0};
        uint64_t total = 0;

        for (size_t i = 0; i < HOLDINGS; i++) {
            struct owner owner = {(uint32_t)random_below(&seed, USERS),
                                  (uint32_t)random_below(&seed, NAMESPACES)};
            uint64_t size = random_below(&seed, 10 << 3 * owner.uid);

            holdings[i] = originals[i] = (struct holding){owner, size, random_next(&seed), &originals[i]};
            ledger.users[owner.uid] += size;
            ledger.owners[owner.uid][owner.namespace] += size;
            total += size;
        }

        uint64_t excess = 1 + random_below(&seed, total + total / 8);
        assert_int_equal(holdings_shed(holdings, HOLDINGS, excess, check_drop, &ledger), 0);
        assert_true(ledger.dropped >= MIN(excess, total) && ledger.dropped - ledger.last_size < excess);
    }
}

TEST(an_owner_comes_back_from_its_tag) {
    const struct owner owners[] = {OWNER_NONE, {0, 0}, {UINT32_MAX - 1, UINT32_MAX}, {1000, 1}};

    for (size_t i = 0; i < ELEMENTSOF(owners); i++) {
        struct owner parsed;
        char name[64];

        snprintf(name, sizeof(name), "%s.csv", OWNER_TAG(owners[i]));
        assert_string_equal(owner_parse(name, &parsed), ".csv");
        assert_int_equal(owner_compare(parsed, owners[i]), 0);
    }
}

/* Packing */

struct tally {
    struct names texts;
    struct rollup row;
    uint64_t rows, executions;
};

static int count_row(void *context, struct text line) {
    struct tally *tally = context;
    struct text label;
    int r = row_split(&line, &label) ? row_read_rollup(line, ANY_TIME, &tally->texts, &tally->row) : 0;

    tally->rows += r > 0;
    tally->executions += r > 0 ? tally->row.count : 0;
    return r;
}

static struct tally tally_of(const char *root, uint64_t hour_ns) {
    char name[LAYOUT_PATH_MAX], path[PATH_MAX];
    struct tally tally = {0};
    uint64_t whole;

    snprintf(path, sizeof(path), "%s/%s", root,
             layout_path(name, "h", (struct owner){0}, TABLE_ROLLUPS, hour_ns));

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(fd < 0 || zstd_file_read(fd, count_row, &tally, &whole) == 0);
    rollup_release(&tally.row);
    names_release(&tally.texts);
    return tally;
}

static void remove_history(const char *root) {
    assert_int_equal(
        history_upkeep(root, (struct history_bounds){0}, &(struct shortage){0}, &(struct packer *){0}), 0);
    assert_int_equal(rmdir(root), 0);
}

static void write_batch(struct batch *batch, const char *root, uint64_t now_ns) {
    CLEANUP(batch_release) struct batch taken = batch_take(batch, now_ns);

    assert_int_equal(batch_write(&taken, root, &(uint64_t){0}), 0);
}

static void add_models(struct batch *batch, uint64_t models, uint64_t start_ns) {
    struct process process = {.origin.host = "h"};
    uint64_t seed = start_ns;

    for (uint64_t id = 1; id <= models; id++) {
        struct execution execution = {.model.id = id, .exec_id = id};

        execution.submit_ns = execution.start_ns = execution.stop_ns = start_ns;
        execution.finish_ns = start_ns + random_below(&seed, NS_PER_MS);
        assert_int_equal(batch_add_execution(batch, 1, &(struct core){.process = &process}, &execution), 0);
    }
}

static void write_models(const char *root, uint64_t models, uint64_t start_ns) {
    CLEANUP(batch_release) struct batch batch = {0};

    add_models(&batch, models, start_ns);
    write_batch(&batch, root, BATCH_ALL);
}

TEST(an_open_rollup_takes_one_row_however_many_batches_it_spans) {
    char root[] = "/tmp/nrtt-upkeep-XXXXXX";
    CLEANUP(batch_release) struct batch batch = {0};

    assert_non_null(mkdtemp(root));
    for (uint64_t second = 0; second < 15; second++) {
        add_models(&batch, 7, HOUR_NS + second * NS_PER_SEC);
        write_batch(&batch, root, HOUR_NS + second * NS_PER_SEC);
    }
    assert_int_equal(tally_of(root, HOUR_NS).executions, 7 * 10);
    assert_int_equal(batch_open_since(&batch), HOUR_NS + ROLLUP_NS);
    write_batch(&batch, root, BATCH_ALL);
    assert_int_equal(batch_open_since(&batch), BATCH_ALL);
    assert_int_equal(tally_of(root, HOUR_NS).executions, 7 * 15);
    assert_int_equal(tally_of(root, HOUR_NS).rows, 7 * 2);
    remove_history(root);
}

/* Packs an hour of 40 models, which takes about 300 KiB. Returns how many rows each model then has. */
static uint64_t rows_within(uint64_t size, uint64_t age_ns) {
    char root[] = "/tmp/nrtt-upkeep-XXXXXX";
    uint64_t now_ns = clock_ns(CLOCK_REALTIME), hour_ns = (now_ns - age_ns) / NS_PER_HOUR * NS_PER_HOUR;
    CLEANUP(batch_release) struct batch batch = {0};
    CLEANUP(packer_freep) struct packer *packer = NULL;

    assert_non_null(mkdtemp(root));
    for (uint64_t time_ns = hour_ns; time_ns < hour_ns + NS_PER_HOUR; time_ns += ROLLUP_NS)
        add_models(&batch, 40, time_ns);
    write_batch(&batch, root, BATCH_ALL);
    while (history_upkeep(root, (struct history_bounds){size, NS_PER_DAY, now_ns + NS_PER_HOUR, 0},
                          &(struct shortage){0}, &packer) > 0)
        continue;

    struct tally tally = tally_of(root, hour_ns);
    assert_int_equal(tally.executions, 40 * 360);
    remove_history(root);
    return tally.rows / 40;
}

TEST(rollups_grow_longer_only_in_a_crowded_history) {
    assert_int_equal(rows_within(8 * MIB, NS_PER_HOUR), 360);
    assert_int_equal(rows_within(8 * MIB, 2 * NS_PER_DAY), 60);
    assert_int_equal(rows_within(512 * KIB, NS_PER_HOUR), 3);
    assert_int_equal(rows_within(512 * KIB, 2 * NS_PER_DAY), 1);
}

/* Writes each model twice, and once more while the file is being packed. Returns the rows that are left. */
static uint64_t pack_models(uint64_t models) {
    char root[] = "/tmp/nrtt-upkeep-XXXXXX", name[LAYOUT_PATH_MAX], path[PATH_MAX];
    CLEANUP(packer_freep) struct packer *packer = NULL;
    uint64_t work = 0;

    assert_non_null(mkdtemp(root));
    snprintf(path, sizeof(path), "%s/%s", root,
             layout_path(name, "h", (struct owner){0}, TABLE_ROLLUPS, HOUR_NS));
    write_models(root, models, HOUR_NS);
    write_models(root, models, HOUR_NS + 4 * NS_PER_SEC);
    assert_int_equal(packer_open(&packer, root, &(struct history_file){.path = path, .table = TABLE_ROLLUPS},
                                 (struct coarseness){ROLLUP_NS, 1}),
                     0);
    assert_int_equal(packer_step(packer, &work), 1);
    write_models(root, models, HOUR_NS + 8 * NS_PER_SEC);
    while (packer_step(packer, &work) > 0)
        continue;

    struct tally tally = tally_of(root, HOUR_NS);
    assert_int_equal(tally.executions, 3 * models);
    remove_history(root);
    return tally.rows;
}

TEST(packing_merges_the_rollups_of_64_cores_with_120_models) {
    assert_int_equal(pack_models(UINT64_C(64) * 120), 64 * 120);
}

TEST(packing_holds_only_so_many_and_loses_none) {
    assert_true(pack_models(100000) > 100000);
}

/* Pruning */

TEST(usage_gives_way_first_but_keeps_an_eighth) {
    static const enum history_table tables[] = {TABLE_ROLLUPS, TABLE_EXECUTIONS, TABLE_USAGE};
    CLEANUP(history_files_release) struct history_files files = {0};
    char root[] = "/tmp/nrtt-upkeep-XXXXXX";
    uint64_t kept[TABLE_COUNT] = {0};

    assert_int_equal(ARRAY_RESERVE(files.items, files.capacity, 120), 0);
    assert_true(mkdtemp(root) && rmdir(root) == 0);
    for (; files.count < 120; files.count++) {
        struct history_file *file = &files.items[files.count];

        *file = (struct history_file){.table = tables[files.count % 3], .space = MIB, .written_ns = HOUR_NS};
        assert_true(asprintf(&file->path, "%s/host/day/%zu", root, files.count) > 0);
    }
    assert_int_equal(history_prune(&files, (struct history_bounds){80 * MIB, NS_PER_DAY, HOUR_NS, 0},
                                   &(struct shortage){0}),
                     0);
    for (size_t i = 0; i < files.count; i++)
        kept[files.items[i].table] += files.items[i].path != NULL;
    assert_true(kept[TABLE_ROLLUPS] == 40 && kept[TABLE_EXECUTIONS] == 30 && kept[TABLE_USAGE] == 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whoever_has_the_most_loses_their_oldest),
        cmocka_unit_test(an_owner_comes_back_from_its_tag),
        cmocka_unit_test(an_open_rollup_takes_one_row_however_many_batches_it_spans),
        cmocka_unit_test(rollups_grow_longer_only_in_a_crowded_history),
        cmocka_unit_test(packing_merges_the_rollups_of_64_cores_with_120_models),
        cmocka_unit_test(packing_holds_only_so_many_and_loses_none),
        cmocka_unit_test(usage_gives_way_first_but_keeps_an_eighth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
