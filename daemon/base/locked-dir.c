/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/base/locked-dir.h"

#include "common/base/macro.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

static bool is_at(int fd, const char *path) {
    struct stat held, named;

    return fd >= 0 && fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/* The history lies in the spool's folder, and goes with it. A failure shows in the folder itself. */
static void make_parents(const char *path) {
    CLEANUP(freep) char *copy = strdup(path);

    for (char *slash = copy; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0750);
    }
}

static int reopen(int *fd, const char *path) {
    if (*fd >= 0)
        make_parents(path);

    CLEANUP(closep)
    int fresh =
        mkdir(path, 0750) < 0 && errno != EEXIST ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fresh < 0)
        return -errno;
    if (flock(fresh, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return -EBUSY;
    if (*fd >= 0)
        return dup3(fresh, *fd, O_CLOEXEC) < 0 ? -errno : 1;
    *fd = TAKE_FD(fresh);
    return 0;
}

int locked_dir_ensure(int *fd, const char *path) {
    int r = is_at(*fd, path) ? 0 : reopen(fd, path);

    return r >= 0 && faccessat(*fd, ".", W_OK, AT_EACCESS) < 0 ? -errno : r;
}

bool locked_dir_is_mistake(int failure) {
    return failure == -EBUSY || failure == -ENOTDIR;
}
