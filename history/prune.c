/* SPDX-License-Identifier: Apache-2.0 */
#include "history/prune.h"

#include "common/base/clock.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>

/* Each takes memory and time in every upkeep. This is 45 days of one owner's minutes. */
#define EXECUTION_FILES_MAX 65536U

struct pruning {
    struct history_files *files;
    uint64_t now_ns;
    struct holding *holdings;
    int failure;
    uint64_t total; /* a file that cannot be removed counts as gone, or newer ones would pay for it */
    uint64_t sizes[TABLE_COUNT];
    uint64_t counts[TABLE_COUNT];
};

/* 1.1.0 packed beside the file, and may have been killed at it. */
static void remove_empty_folders(char *day) {
    char leftover[PATH_MAX];

    snprintf(leftover, sizeof(leftover), "%s/.packing", day);
    unlink(leftover);
    if (rmdir(day) == 0)
        rmdir(dirname(day));
}

static void remove_file(void *context, void *item) {
    struct pruning *pruning = context;
    struct history_file *file = item;
    CLEANUP(freep) char *path = TAKE_PTR(file->path);

    pruning->total -= file->space;
    pruning->sizes[file->table] -= file->space;
    pruning->counts[file->table]--;
    if (unlink(path) < 0 && errno != ENOENT)
        pruning->failure = -errno;
    remove_empty_folders(dirname(path));
}

/* A day's processes are written first, and are needed for as long as any other row of it. */
static bool is_too_old(const struct history_file *file, struct history_bounds bounds) {
    return saturating_sub(bounds.now_ns, file->written_ns) >
           bounds.age_ns + bounds.doubt_ns + (file->table == TABLE_PROCESSES ? 3 * NS_PER_DAY : 0);
}

/* What lies ahead was written before the clock was set back, and must not push out what is written now.
 * Incidents and their processes go last, for as long as they are a small part of the whole. */
static uint64_t staleness_of(const struct pruning *pruning, const struct history_file *file) {
    uint64_t away_s = MAX(saturating_sub(pruning->now_ns, file->time.stop_ns),
                          saturating_sub(file->time.start_ns, pruning->now_ns)) /
                      NS_PER_SEC;
    bool is_spared = (file->table == TABLE_INCIDENTS || file->table == TABLE_PROCESSES) &&
                     pruning->sizes[TABLE_INCIDENTS] + pruning->sizes[TABLE_PROCESSES] <= pruning->total / 8;

    return (uint64_t)!is_spared << 63 | (away_s * TABLE_COUNT + file->table);
}

enum measure {
    EXECUTIONS_BY_COUNT,
    EXECUTIONS_BY_SPACE,
    USAGE_BY_SPACE,
    ALL_BY_SPACE
};

static int shed(struct pruning *pruning, enum measure measure, uint64_t excess) {
    struct history_files *files = pruning->files;
    size_t count = 0;

    for (struct history_file *file = files->items; file < files->items + files->count && excess > 0; file++)
        if (file->path && (measure == ALL_BY_SPACE ||
                           file->table == (measure == USAGE_BY_SPACE ? TABLE_USAGE : TABLE_EXECUTIONS)))
            pruning->holdings[count++] =
                (struct holding){file->owner, measure == EXECUTIONS_BY_COUNT ? 1 : file->space,
                                 staleness_of(pruning, file), file};
    return holdings_shed(pruning->holdings, count, excess, remove_file, pruning);
}

/* Down to the goal for all, but no further than the floor for that table. */
static int shed_table(struct pruning *pruning, enum history_table table, uint64_t goal, uint64_t floor) {
    return shed(pruning, table == TABLE_USAGE ? USAGE_BY_SPACE : EXECUTIONS_BY_SPACE,
                MIN(saturating_sub(pruning->total, goal), saturating_sub(pruning->sizes[table], floor)));
}

static int shed_details(struct pruning *pruning, uint64_t goal, uint64_t floor) {
    int r = shed(pruning, EXECUTIONS_BY_COUNT,
                 saturating_sub(pruning->counts[TABLE_EXECUTIONS], EXECUTION_FILES_MAX));

    r = r < 0 ? r : shed_table(pruning, TABLE_USAGE, goal, floor);
    return r < 0 ? r : shed_table(pruning, TABLE_EXECUTIONS, goal, floor);
}

static int fit(struct pruning *pruning, uint64_t size, struct shortage *shortage) {
    shortage->own = MIN(shortage->own, (int64_t)shortage->all);

    uint64_t limit = MIN(size, saturating_sub(pruning->total, (uint64_t)MAX(shortage->own, 0)));
    int r = shed_details(pruning, MIN(size, saturating_sub(pruning->total, shortage->all)), limit / 8);
    uint64_t before = MIN(size, pruning->total);

    if (r == 0)
        r = shed(pruning, ALL_BY_SPACE, saturating_sub(pruning->total, limit));
    if (shortage->all > 0)
        shortage->own -= (int64_t)saturating_sub(before, pruning->total);
    return r;
}

int history_prune(struct history_files *files, struct history_bounds bounds, struct shortage *shortage) {
    CLEANUP(freep) struct holding *holdings = calloc(files->count + 1, sizeof(*holdings));
    struct pruning pruning = {.files = files, .now_ns = bounds.now_ns, .holdings = holdings};

    if (!holdings)
        return -ENOMEM;
    for (size_t i = 0; i < files->count; i++) {
        struct history_file *file = &files->items[i];

        pruning.total += file->space;
        pruning.sizes[file->table] += file->space;
        pruning.counts[file->table]++;
        if (is_too_old(file, bounds)) {
            shortage->all = saturating_sub(shortage->all, file->space);
            remove_file(&pruning, file);
        }
    }

    int r = fit(&pruning, bounds.size, shortage);
    return r < 0 ? r : pruning.failure;
}
