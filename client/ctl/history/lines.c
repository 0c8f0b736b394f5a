/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/history/lines.h"

#include "client/ctl/verb.h"
#include "common/base/show.h"
#include "history/zstd-file.h"

#include <fcntl.h>

int lines_read(const struct history_file *file, int (*take)(void *context, struct text line), void *context,
               struct error *error) {
    CLEANUP(closep) int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    const char *name = PRINTABLE(text_of(file->path));
    uint64_t whole;

    if (file->version != HISTORY_VERSION)
        return error_set(error, -EBADMSG, "%s: its version is %u, and this release reads only version %u",
                         name, file->version, HISTORY_VERSION);
    /* The daemon may just have removed it. */
    if (fd < 0)
        return errno == ENOENT ? 0
                               : error_set(error, -errno, "%s: cannot read it: %s", name, strerror(errno));

    int r = zstd_file_read(fd, take, context, &whole);
    if (r == -EBADMSG)
        notice("%s is damaged, and the rest of it is left out", name);
    else if (r == -ENODATA)
        notice("%s ends in the middle of a write, which is left out", name);
    else if (r < 0 && r != -EPIPE)
        return error_set(error, r, "%s: %s", name,
                         r == -E2BIG ? "the window has too many cores; choose a shorter one, or one --job"
                                     : strerror(-r));
    return r == -EPIPE ? r : 0;
}
