/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/spool/folder.h"

#include "common/base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define STAMP_PATTERN "2[0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*Z*.json.zst"

static const char *const kind_names[] = {[FILE_TRACE] = "trace", [FILE_EVIDENCE] = "evidence"};

struct listing {
    struct dirent **entries;
    int count;
};

static int is_finished(const struct dirent *entry) {
    return fnmatch("trace-" STAMP_PATTERN, entry->d_name, 0) == 0 ||
           fnmatch("evidence-" STAMP_PATTERN, entry->d_name, 0) == 0;
}

static int is_temporary(const struct dirent *entry) {
    return fnmatch(".*-" STAMP_PATTERN ".tmp", entry->d_name, 0) == 0;
}

static struct listing list(const struct folder *folder, int (*wanted)(const struct dirent *)) {
    struct listing listing = {0};
    int count = scandirat(folder->fd, ".", &listing.entries, wanted, alphasort);

    listing.count = MAX(count, 0);
    return listing;
}

static void listing_release(struct listing *listing) {
    while (listing->count > 0)
        free(listing->entries[--listing->count]);
    free(listing->entries);
}

static void remove_temporaries(const struct folder *folder) {
    CLEANUP(listing_release) struct listing listing = list(folder, is_temporary);

    for (int i = 0; i < listing.count; i++)
        unlinkat(folder->fd, listing.entries[i]->d_name, 0);
}

static bool is_same_file(int a, int b) {
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int folder_open(struct folder **ret, const char *path, struct folder *current, struct error *error) {
    *ret = NULL;
    if (!path[0])
        return 0;

    CLEANUP(closep)
    int fd = mkdir(path, 0750) < 0 && errno != EEXIST ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || access(path, W_OK) < 0)
        return error_set(error, -errno, "cannot use SpoolDirectory=%s: %s", PRINTABLE(text_of(path)),
                         strerror(errno));
    if (current && is_same_file(fd, current->fd)) {
        *ret = folder_ref(current);
        return 0;
    }
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(error, -EBUSY, "another daemon spools to %s; give each its own SpoolDirectory",
                         PRINTABLE(text_of(path)));

    struct folder *folder = malloc(sizeof(*folder));
    if (!folder)
        return error_set(error, -ENOMEM, "out of memory");
    *folder = (struct folder){.fd = TAKE_FD(fd), .references = 1};
    text_printable(folder->path, sizeof(folder->path), text_of(path));
    remove_temporaries(folder);
    *ret = folder;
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
    close(folder->fd);
    free(folder);
}

void folder_name_file(enum file_kind kind, uint64_t time_ns, const char *note, char *final, char *temporary) {
    struct timespec time = timespec_from_ns(time_ns);
    struct tm parts;
    char stamp[20];

    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&time.tv_sec, &parts));
    snprintf(final, FILE_NAME_SIZE, "%s-%s.%09" PRIu64 "Z%s%.24s.json.zst", kind_names[kind], stamp,
             time_ns % NS_PER_SEC, note ? "-" : "", note ? note : "");
    snprintf(temporary, FILE_NAME_SIZE, ".%.90s.tmp", final);
}

struct stored {
    const char *name; /* NULL once it is gone */
    enum file_kind kind;
    uint64_t size;
    uint64_t expiry_ns;
};

static struct stored examine(const struct folder *folder, const char *name, uint64_t age_ns) {
    struct stat file;

    if (fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(file.st_mode))
        return (struct stored){0};
    return (struct stored){
        name, name[0] == kind_names[FILE_TRACE][0] ? FILE_TRACE : FILE_EVIDENCE, (uint64_t)file.st_size,
        (uint64_t)file.st_mtim.tv_sec * NS_PER_SEC + (uint64_t)file.st_mtim.tv_nsec + age_ns};
}

static void discard(const struct folder *folder, struct stored *file, uint64_t *sizes) {
    unlinkat(folder->fd, TAKE_PTR(file->name), 0);
    sizes[file->kind] -= file->size;
}

uint64_t folder_prune(const struct folder *folder, struct bounds bounds) {
    CLEANUP(listing_release) struct listing listing = list(folder, is_finished);
    CLEANUP(freep) struct stored *files = calloc((size_t)listing.count + 1, sizeof(*files));
    uint64_t now = clock_ns(CLOCK_REALTIME), next = 0, sizes[ELEMENTSOF(kind_names)] = {0};
    int count = files ? listing.count : 0;

    for (int i = 0; i < count; i++) {
        files[i] = examine(folder, listing.entries[i]->d_name, bounds.age_ns);
        sizes[files[i].kind] += files[i].size;
        if (files[i].name && files[i].expiry_ns <= now)
            discard(folder, &files[i], sizes);
    }
    /* The evidence sorts first. */
    for (int i = 0; i < count; i++)
        if (files[i].name && sizes[FILE_TRACE] + sizes[FILE_EVIDENCE] > bounds.size &&
            (files[i].kind == FILE_TRACE || sizes[FILE_EVIDENCE] > bounds.size / 2))
            discard(folder, &files[i], sizes);
        else if (files[i].name && (next == 0 || files[i].expiry_ns < next))
            next = files[i].expiry_ns;
    return next;
}
