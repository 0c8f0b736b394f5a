/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/spool/folder.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "daemon/base/locked-dir.h"
#include "history/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#define STAMP_PATTERN "2[0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z*.json.zst"
/* So that a folder that has become unfit shows before evidence needs it. */
#define CHECK_EVERY_NS NS_PER_MINUTE

static const char *const kind_names[] = {[FILE_TRACE] = "trace", [FILE_EVIDENCE] = "evidence"};

struct stored {
    UT_hash_handle hh;
    enum file_kind kind;
    struct owner owner;
    uint64_t begun_ns; /* by its name */
    uint64_t size;
    uint64_t modified_ns;
    bool listed;
    char name[];
};

static bool is_finished(const char *name) {
    return fnmatch("trace-" STAMP_PATTERN, name, 0) == 0 || fnmatch("evidence-" STAMP_PATTERN, name, 0) == 0;
}

static void each_name(struct folder *folder, void (*visit)(struct folder *folder, const char *name)) {
    CLEANUP(closep) int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing)
        return;
    TAKE_FD(fd);
    for (const struct dirent *entry; (entry = readdir(listing));)
        visit(folder, entry->d_name);
    closedir(listing);
}

static void remove_if_temporary(struct folder *folder, const char *name) {
    if (fnmatch(".*-" STAMP_PATTERN ".tmp", name, 0) == 0)
        unlinkat(folder->fd, name, 0);
}

static bool is_same_folder(const char *a, const char *b) {
    struct stat first, second;

    return streq(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
                           first.st_ino == second.st_ino);
}

/* When it is first opened, removes what a crash has left. */
static int ensure(struct folder *folder) {
    bool was_open = folder->fd >= 0;
    int r = locked_dir_ensure(&folder->fd, folder->path);

    if (!was_open && folder->fd >= 0)
        each_name(folder, remove_if_temporary);
    return r < 0 ? r : folder->fd;
}

int folder_ensure(struct folder *folder) {
    pthread_mutex_lock(&folder->lock);

    int r = ensure(folder);
    pthread_mutex_unlock(&folder->lock);
    return r;
}

static int open_new(struct folder **ret, const char *path, bool must_work, struct error *error) {
    CLEANUP(folder_unrefp) struct folder *folder = malloc(sizeof(*folder));

    if (!folder)
        return error_set(error, -ENOMEM, "out of memory");
    *folder = (struct folder){
        .fd = -1, .references = 1, .file_size_max = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(folder->path, sizeof(folder->path), "%s", path);

    int r = ensure(folder);
    if (r == -EBUSY)
        return error_set(error, r, "another daemon spools to %s; give each its own SpoolDirectory",
                         PRINTABLE(text_of(path)));
    if (r < 0 && (must_work || locked_dir_is_mistake(r)))
        return error_set(error, r, "cannot use SpoolDirectory=%s: %s", PRINTABLE(text_of(path)),
                         strerror(-r));
    *ret = TAKE_PTR(folder);
    return 0;
}

int folder_open(struct folder **ret, const char *path, struct folder *current, bool must_work,
                struct error *error) {
    *ret = NULL;
    if (!path[0])
        return 0;
    if (!current || !is_same_folder(path, current->path))
        return open_new(ret, path, must_work, error);
    current->stale = true;
    *ret = folder_ref(current);
    return 0;
}

struct folder *folder_ref(struct folder *folder) {
    if (folder)
        folder->references++;
    return folder;
}

void folder_unref(struct folder *folder) {
    if (!folder || --folder->references > 0)
        return;
    HASH_RELEASE(folder->files, free);
    closep(&folder->fd);
    free(folder);
}

void folder_name_file(enum file_kind kind, uint64_t time_ns, struct owner owner, const char *note,
                      char *final, char *temporary) {
    struct timespec time = timespec_from_ns(time_ns);
    struct tm parts;
    char stamp[20];

    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&time.tv_sec, &parts));
    snprintf(final, FILE_NAME_SIZE, "%s-%s.%09" PRIu64 "Z%s%s%.24s.json.zst", kind_names[kind], stamp,
             time_ns % NS_PER_SEC, OWNER_TAG(owner), note ? "-" : "", note ? note : "");
    snprintf(temporary, FILE_NAME_SIZE, ".%.120s.tmp", final);
}

static void parse_name(const char *name, struct stored *stored) {
    struct tm utc = {0};
    const char *fraction = strptime(strchr(name, '-'), "-%Y%m%dT%H%M%S.", &utc);

    stored->kind = name[0] == kind_names[FILE_TRACE][0] ? FILE_TRACE : FILE_EVIDENCE;
    stored->begun_ns = fraction ? (uint64_t)timegm(&utc) * NS_PER_SEC + strtoull(fraction, NULL, 10) : 0;
    owner_parse(strchr(name, 'Z') + 1, &stored->owner);
}

static struct stored *examine(struct folder *folder, const char *name) {
    struct stat file;

    if (!is_finished(name) || fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(file.st_mode))
        return NULL;

    CLEANUP(freep) struct stored *stored = calloc(1, sizeof(*stored) + strlen(name) + 1);
    if (!stored)
        return NULL;
    parse_name(name, stored);
    stored->size = (uint64_t)file.st_size;
    stored->modified_ns = (uint64_t)file.st_mtim.tv_sec * NS_PER_SEC + (uint64_t)file.st_mtim.tv_nsec;
    memcpy(stored->name, name, strlen(name));
    HASH_ADD_KEYPTR(hh, folder->files, stored->name, (unsigned)strlen(name), stored);
    return HASH_ADDED(stored) ? TAKE_PTR(stored) : NULL;
}

static void note_name(struct folder *folder, const char *name) {
    struct stored *stored;

    HASH_FIND(hh, folder->files, name, (unsigned)strlen(name), stored);
    if (stored || (stored = examine(folder, name)))
        stored->listed = true;
}

static void forget(struct folder *folder, struct stored *file) {
    HASH_DEL(folder->files, file); /* NOLINT(clang-analyzer-unix.Malloc) */
    free(file);
}

static void update_files(struct folder *folder) {
    struct stored *file, *next;

    if (atomic_exchange(&folder->stale, false))
        HASH_RELEASE(folder->files, free);
    each_name(folder, note_name);
    HASH_ITER(hh, folder->files, file, next)
        if (!TAKE(file->listed, false))
            forget(folder, file);
}

/* Pruning */

struct pruning {
    struct folder *folder;
    uint64_t now_ns;
    uint64_t sizes[ELEMENTSOF(kind_names)];
};

static uint64_t total_of(const struct pruning *pruning) {
    return pruning->sizes[FILE_TRACE] + pruning->sizes[FILE_EVIDENCE];
}

static void discard(void *context, void *item) {
    struct pruning *pruning = context;
    struct stored *file = item;

    unlinkat(pruning->folder->fd, file->name, 0);
    pruning->sizes[file->kind] -= file->size;
    forget(pruning->folder, file);
}

/* Returns the time until the next file has been too old for a thousandth of the age, so that a call removes
 * many. */
static uint64_t expire(struct pruning *pruning, struct bounds bounds) {
    uint64_t wait_ns = CHECK_EVERY_NS;
    struct stored *file, *next;

    HASH_ITER(hh, pruning->folder->files, file, next) {
        uint64_t left_ns =
            saturating_sub(file->modified_ns + bounds.age_ns + bounds.doubt_ns, pruning->now_ns);

        pruning->sizes[file->kind] += file->size;
        if (left_ns == 0)
            discard(pruning, file);
        else
            wait_ns = MIN(wait_ns, left_ns + bounds.age_ns / 1000);
    }
    return wait_ns;
}

/* A file from the future is from before the clock was set back. The latest evidence stays, whoever's it is.
 */
static int shed(struct pruning *pruning, enum file_kind kind, uint64_t excess) {
    CLEANUP(freep)
    struct holding *holdings =
        excess > 0 ? calloc(HASH_COUNT(pruning->folder->files) + 1, sizeof(*holdings)) : NULL;
    size_t count = 0, latest = 0;

    if (!holdings)
        return excess > 0 ? -ENOMEM : 0;
    for (struct stored *file = pruning->folder->files; file; file = file->hh.next)
        if (file->kind == kind) {
            holdings[count] =
                (struct holding){file->owner, file->size, distance(file->begun_ns, pruning->now_ns), file};
            latest = holdings[count].staleness < holdings[latest].staleness ? count : latest;
            count++;
        }
    if (kind == FILE_EVIDENCE && count > 1)
        holdings[latest] = holdings[--count];
    return holdings_shed(holdings, count, excess, discard, pruning);
}

static int fit_bounds(struct pruning *pruning, uint64_t size) {
    int r = shed(pruning, FILE_EVIDENCE,
                 MIN(saturating_sub(total_of(pruning), size),
                     saturating_sub(pruning->sizes[FILE_EVIDENCE], size / 2)));

    return r < 0 ? r : shed(pruning, FILE_TRACE, saturating_sub(total_of(pruning), size));
}

/* The history keeps the whole reserve free, and evidence half of it, so old executions make way for evidence.
 */
static int fit_disk(struct pruning *pruning, uint64_t new_evidence) {
    struct disk disk = disk_of(pruning->folder->path);
    int r = shed(pruning, FILE_TRACE, saturating_sub(disk.reserve, disk.available));

    disk = disk_of(pruning->folder->path);
    if (r == 0)
        r = shed(pruning, FILE_EVIDENCE,
                 MIN(saturating_sub(disk.reserve / 2, disk.available), 2 * new_evidence));
    disk = disk_of(pruning->folder->path);
    pruning->folder->file_size_max = MAX(disk.available / 4, MIN(disk.reserve / 4, 256 * KIB));
    return r == 0 && disk.available == 0 ? -ENOSPC : r;
}

static int prune(struct folder *folder, struct bounds bounds, uint64_t new_evidence, uint64_t *ret_wait_ns) {
    struct pruning pruning = {.folder = folder, .now_ns = bounds.now_ns};
    int r = ensure(folder);

    *ret_wait_ns = CHECK_EVERY_NS;
    if (r < 0)
        return r;
    update_files(folder);
    *ret_wait_ns = expire(&pruning, bounds);
    r = fit_bounds(&pruning, bounds.size);
    return r < 0 ? r : fit_disk(&pruning, new_evidence);
}

int folder_prune(struct folder *folder, struct bounds bounds, uint64_t new_evidence, uint64_t *ret_wait_ns) {
    pthread_mutex_lock(&folder->lock);

    int r = prune(folder, bounds, new_evidence, ret_wait_ns);
    pthread_mutex_unlock(&folder->lock);
    return r;
}
