/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/history/history-dir.h"

#include "daemon/base/locked-dir.h"
#include "history/disk.h"
#include "history/notes.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#define STATE_NAME ".state"
#define TIDY_EVERY_NS NS_PER_MINUTE
/* A step of packing takes longer than a busy host needs to fill a batch, so there it must leave pauses. */
#define BUSY_BATCH_SIZE (4 * MIB)
#define BUSY_PAUSE_NS (2 * NS_PER_SEC)

/* Each line has a bookmark, or first of all 0, whether it stopped, and the time. */
static int take_state_line(void *context, struct text line) {
    struct history_dir_state *state = context;
    struct bookmark mark = {.exec_id = EXEC_ID_NONE};

    if (!note_next_number(&line, &mark.process) || !note_next_number(&line, &mark.nc_idx) ||
        !note_next_number(&line, &mark.start_ns))
        return -EBADMSG;
    note_next_number(&line, &mark.ticket);
    note_next_number(&line, &mark.exec_id);
    if (state->time_ns == 0) {
        state->stopped = mark.nc_idx;
        state->time_ns = mark.start_ns;
    } else if (ARRAY_RESERVE(state->bookmarks, state->capacity, state->count + 1) == 0)
        state->bookmarks[state->count++] = mark;
    return 0;
}

static int write_state(const struct history_dir *history_dir, const struct history_dir_state *state) {
    CLEANUP(buffer_release) struct buffer lines = {0};
    char path[PATH_MAX];

    buffer_printf(&lines, "0 %d %" PRIu64 "\n", state->stopped, state->time_ns);
    for (size_t i = 0; i < state->count; i++) {
        const struct bookmark *mark = &state->bookmarks[i];

        buffer_printf(&lines, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", mark->process,
                      mark->nc_idx, mark->start_ns, mark->ticket, mark->exec_id);
    }
    snprintf(path, sizeof(path), "%s/" STATE_NAME, history_dir->path);
    return lines.failed ? -ENOMEM : zstd_file_replace(path, buffer_text(&lines));
}

static void read_state(struct history_dir *history_dir) {
    CLEANUP(closep) int fd = openat(history_dir->fd, STATE_NAME, O_RDONLY | O_CLOEXEC);
    uint64_t whole;

    if (fd >= 0)
        zstd_file_read(fd, take_state_line, &history_dir->inherited, &whole);
    history_dir->needs_repair = !history_dir->inherited.stopped;
    history_dir->stored_ns = history_dir->inherited.time_ns;
}

int history_dir_open(struct history_dir **ret, const char *path, bool must_work, struct error *error) {
    CLEANUP(history_dir_freep) struct history_dir *history_dir = calloc(1, sizeof(*history_dir));
    const char *shown = PRINTABLE(text_of(path));

    if (!history_dir)
        return -ENOMEM;
    history_dir->fd = -1;

    int r = locked_dir_ensure(&history_dir->fd, path);
    if (r < 0 && (must_work || locked_dir_is_mistake(r)))
        return error_set(error, r, "cannot use %s as HistoryDirectory: %s", shown,
                         r == -EBUSY ? "it is the SpoolDirectory, or another daemon writes there"
                                     : strerror(-r));
    snprintf(history_dir->path, sizeof(history_dir->path), "%s", path);
    read_state(history_dir);
    *ret = TAKE_PTR(history_dir);
    return 0;
}

void history_dir_free(struct history_dir *history_dir) {
    if (!history_dir)
        return;
    closep(&history_dir->fd);
    packer_free(history_dir->packer);
    free(history_dir->inherited.bookmarks);
    free(history_dir);
}

struct bookmark history_dir_bookmark(const struct history_dir *history_dir, uint64_t process,
                                     uint32_t nc_idx) {
    for (size_t i = 0; i < history_dir->inherited.count; i++)
        if (history_dir->inherited.bookmarks[i].process == process &&
            history_dir->inherited.bookmarks[i].nc_idx == nc_idx)
            return history_dir->inherited.bookmarks[i];
    return (struct bookmark){.process = process, .nc_idx = nc_idx};
}

/* The bookmarks go first, so that a kill in between loses the batch and never repeats it. The state keeps its
 * earlier time meanwhile, from which the next daemon records a gap. */
static int write_batch(struct history_dir *history_dir, struct batch *batch,
                       const struct history_dir_state *state) {
    struct history_dir_state intent = *state;

    intent.stopped = false;
    intent.time_ns = history_dir->stored_ns != 0 ? history_dir->stored_ns : state->time_ns;

    int r = batch->files || batch->closed ? write_state(history_dir, &intent) : 0;
    return r < 0 ? r : batch_write(batch, history_dir->path, &history_dir->written);
}

static int tidy(struct history_dir *history_dir, struct history_bounds bounds, uint64_t refused) {
    struct disk disk = disk_of(history_dir->path);

    history_dir->shortage.all = MAX(saturating_sub(disk.reserve, disk.available), refused);
    history_dir->shortage.own += (int64_t)(2 * TAKE(history_dir->written, 0) + refused);

    int r = history_upkeep(history_dir->path, bounds, &history_dir->shortage, &history_dir->packer);
    /* Roll-ups are many small blocks, which free() keeps. */
    malloc_trim(0);
    history_dir->tidied_ns = clock_ns(CLOCK_MONOTONIC);
    history_dir->is_half_tidy = r > 0;
    return r;
}

static bool needs_tidying(const struct history_dir *history_dir, const struct batch *batch,
                          struct history_bounds bounds) {
    uint64_t pause_ns = !history_dir->is_half_tidy       ? TIDY_EVERY_NS
                        : batch->size >= BUSY_BATCH_SIZE ? BUSY_PAUSE_NS
                                                         : 0;

    return history_dir->tidied_ns == 0 ||
           clock_ns(CLOCK_MONOTONIC) - history_dir->tidied_ns >= MIN(pause_ns, bounds.age_ns) ||
           history_dir->written > MIN(bounds.size / 256, disk_of(history_dir->path).reserve / 4);
}

static int write_both(struct history_dir *history_dir, struct batch *batch,
                      const struct history_dir_state *state) {
    int r = write_batch(history_dir, batch, state), saved = write_state(history_dir, state);

    return r < 0 ? r : saved;
}

static bool is_full(int result) {
    return result == -ENOSPC || result == -EDQUOT;
}

/* Rows shrink to a quarter or less. Once making room has not helped, somebody else is taking it. */
static int write_or_make_room(struct history_dir *history_dir, struct batch *batch,
                              const struct history_dir_state *state, struct history_bounds bounds) {
    int r = write_both(history_dir, batch, state);

    if (is_full(r)) {
        packer_free(TAKE_PTR(history_dir->packer));
        tidy(history_dir, bounds, history_dir->was_full ? 4 * KIB : batch->size / 4 + 8 * KIB);
        packer_free(TAKE_PTR(history_dir->packer));
        r = write_both(history_dir, batch, state);
    }
    history_dir->was_full = is_full(r);
    history_dir->stored_ns = state->time_ns;
    return r;
}

int history_dir_store(struct history_dir *history_dir, struct batch *batch,
                      const struct history_dir_state *state, struct history_bounds bounds) {
    int r = locked_dir_ensure(&history_dir->fd, history_dir->path);

    history_dir->was_remade = r > 0;
    if (r != 0)
        packer_free(TAKE_PTR(history_dir->packer));
    if (r < 0)
        return r;
    if (TAKE(history_dir->needs_repair, false) || history_dir->was_remade)
        history_repair(history_dir->path);
    r = write_or_make_room(history_dir, batch, state, bounds);
    history_dir->tidy_result =
        needs_tidying(history_dir, batch, bounds) ? tidy(history_dir, bounds, 0) : history_dir->tidy_result;
    return r;
}
