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

static void write_models(const char *root, uint64_t models, uint64_t start_ns) {
    struct process process = {.origin.host = "h"};
    CLEANUP(batch_release) struct batch batch = {0};
    uint64_t written = 0;

    for (uint64_t id = 1; id <= models; id++) {
        struct execution execution = {.model.id = id, .exec_id = id};

        execution.submit_ns = execution.start_ns = execution.stop_ns = start_ns;
        execution.finish_ns = start_ns + id;
        assert_int_equal(batch_add_execution(&batch, 1, &(struct core){.process = &process}, &execution), 0);
    }
    assert_int_equal(batch_write(&batch, root, &written), 0);
}

/* Writes each model twice, and once more while the file is being packed. Returns the rows that are left. */
static uint64_t pack_models(uint64_t models) {
    char root[] = "/tmp/nrtt-upkeep-XXXXXX", name[LAYOUT_PATH_MAX], path[PATH_MAX];
    CLEANUP(packer_freep) struct packer *packer = NULL;
    struct tally tally = {0};
    uint64_t work = 0, whole;

    assert_non_null(mkdtemp(root));
    snprintf(path, sizeof(path), "%s/%s", root,
             layout_path(name, "h", (struct owner){0}, TABLE_ROLLUPS, HOUR_NS));
    write_models(root, models, HOUR_NS);
    write_models(root, models, HOUR_NS + 4 * NS_PER_SEC);
    assert_int_equal(
        packer_open(&packer, root, &(struct history_file){.path = path, .table = TABLE_ROLLUPS}, ROLLUP_NS),
        0);
    assert_int_equal(packer_step(packer, &work), 1);
    write_models(root, models, HOUR_NS + 8 * NS_PER_SEC);
    while (packer_step(packer, &work) > 0)
        continue;

    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(zstd_file_read(fd, count_row, &tally, &whole), 0);
    assert_int_equal(tally.executions, 3 * models);
    rollup_release(&tally.row);
    names_release(&tally.texts);
    assert_int_equal(
        history_upkeep(root, (struct history_bounds){0}, &(struct shortage){0}, &(struct packer *){0}), 0);
    assert_int_equal(rmdir(root), 0);
    return tally.rows;
}

TEST(packing_merges_the_rollups_of_64_cores_with_120_models) {
    assert_int_equal(pack_models(UINT64_C(64) * 120), 64 * 120);
}

TEST(packing_holds_only_so_many_and_loses_none) {
    assert_true(pack_models(60000) > 60000);
}

/* Pruning */

TEST(usage_gives_way_first_but_keeps_an_eighth) {
    static const enum history_table tables[] = {TABLE_ROLLUPS, TABLE_EXECUTIONS, TABLE_USAGE};
    CLEANUP(history_files_release) struct history_files files = {0};
    char root[] = "/tmp/nrtt-upkeep-XXXXXX";
    uint64_t kept[TABLE_COUNT] = {0};

    assert_true(mkdtemp(root) && rmdir(root) == 0 && ARRAY_RESERVE(files.items, files.capacity, 120) == 0);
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
        cmocka_unit_test(packing_merges_the_rollups_of_64_cores_with_120_models),
        cmocka_unit_test(packing_holds_only_so_many_and_loses_none),
        cmocka_unit_test(usage_gives_way_first_but_keeps_an_eighth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
