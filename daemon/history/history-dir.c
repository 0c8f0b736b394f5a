/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/history/history-dir.h"

#include "history/notes.h"
#include "history/zstd-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#define STATE_NAME ".state"
#define TIDY_EVERY_NS NS_PER_MINUTE

/* Each line has three numbers: a bookmark, or first of all 0, whether it stopped, and the time. */
static int take_state_line(void *context, struct text line) {
    struct history_dir_state *state = context;
    struct bookmark mark;

    if (!note_next_number(&line, &mark.process) || !note_next_number(&line, &mark.nc_idx) ||
        !note_next_number(&line, &mark.start_ns))
        return -EBADMSG;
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
    for (size_t i = 0; i < state->count; i++)
        buffer_printf(&lines, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", state->bookmarks[i].process,
                      state->bookmarks[i].nc_idx, state->bookmarks[i].start_ns);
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

int history_dir_open(struct history_dir **ret, const char *path, struct error *error) {
    CLEANUP(history_dir_freep) struct history_dir *history_dir = calloc(1, sizeof(*history_dir));
    const char *shown = PRINTABLE(text_of(path));

    if (!history_dir)
        return -ENOMEM;
    history_dir->fd =
        mkdir(path, 0750) < 0 && errno != EEXIST ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (history_dir->fd < 0 || faccessat(history_dir->fd, ".", W_OK, AT_EACCESS) < 0)
        return error_set(error, -errno, "cannot use %s as HistoryDirectory: %s", shown, strerror(errno));
    if (flock(history_dir->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(
            error, -EBUSY,
            "cannot use %s as HistoryDirectory: it is the SpoolDirectory, or another daemon writes there",
            shown);
    snprintf(history_dir->path, sizeof(history_dir->path), "%s", path);
    read_state(history_dir);
    *ret = TAKE_PTR(history_dir);
    return 0;
}

void history_dir_free(struct history_dir *history_dir) {
    if (!history_dir)
        return;
    closep(&history_dir->fd);
    free(history_dir->inherited.bookmarks);
    free(history_dir);
}

uint64_t history_dir_bookmark(const struct history_dir *history_dir, uint64_t process, uint32_t nc_idx) {
    for (size_t i = 0; i < history_dir->inherited.count; i++)
        if (history_dir->inherited.bookmarks[i].process == process &&
            history_dir->inherited.bookmarks[i].nc_idx == nc_idx)
            return history_dir->inherited.bookmarks[i].start_ns;
    return 0;
}

/* The bookmarks go first, so that a kill in between loses the batch and never repeats it. The state keeps its
 * earlier time meanwhile, from which the next daemon records a gap. */
static int write_batch(struct history_dir *history_dir, struct batch *batch,
                       const struct history_dir_state *state) {
    struct history_dir_state intent = *state;

    intent.stopped = false;
    intent.time_ns = history_dir->stored_ns != 0 ? history_dir->stored_ns : state->time_ns;

    int r = batch->files ? write_state(history_dir, &intent) : 0;
    return r < 0 ? r : batch_write(batch, history_dir->path, &history_dir->written);
}

int history_dir_store(struct history_dir *history_dir, struct batch *batch,
                      const struct history_dir_state *state, struct history_bounds bounds) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    int more = 0;

    if (TAKE(history_dir->needs_repair, false))
        history_repair(history_dir->path);

    int r = write_batch(history_dir, batch, state), saved = write_state(history_dir, state);
    history_dir->stored_ns = state->time_ns;
    if (history_dir->tidied_ns == 0 || now - history_dir->tidied_ns >= MIN(TIDY_EVERY_NS, bounds.age_ns) ||
        history_dir->written > bounds.size / 256) {
        more = history_upkeep(history_dir->path, bounds, clock_ns(CLOCK_REALTIME));
        history_dir->tidied_ns = more > 0 ? 0 : now;
        history_dir->written = 0;
    }
    return r < 0 ? r : saved < 0 ? saved : more > 0;
}
