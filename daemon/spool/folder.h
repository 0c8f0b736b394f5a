/* SPDX-License-Identifier: Apache-2.0 */
/* The spool's folder, and its bounds. Only files that have names of our making are ever touched. */
#pragma once

#include "daemon/base/config.h"
#include "history/owner.h"

#include <pthread.h>

#define FILE_NAME_SIZE 128

enum file_kind {
    FILE_TRACE,
    FILE_EVIDENCE,
};

struct folder {
    unsigned references;
    char path[CONFIG_TEXT_SIZE];
    _Atomic uint64_t file_size_max; /* that the disk had room for, at the last look */

    pthread_mutex_t lock;
    int fd; /* of a locked dir */
    /* A finished file does not change, so each is examined once: a week has tens of thousands. */
    struct stored *files; /* by name */
    _Atomic bool stale;   /* a reload has them all examined again */
};

struct bounds {
    uint64_t size;
    uint64_t age_ns;
    uint64_t now_ns;
    uint64_t doubt_ns; /* how far the clock may be ahead; nothing ages by that */
};

/* Gives NULL for an empty path, and `current` again if that is the same folder. Unless it `must_work` at
 * once, one that cannot be written is tried again with each file. */
int folder_open(struct folder **ret, const char *path, struct folder *current, bool must_work,
                struct error *error);
struct folder *folder_ref(struct folder *folder);
void folder_unref(struct folder *folder);
DEFINE_CLEANUP(struct folder *, folder_unref)

/* Names sort by time within a kind. `note` is a word or two, or NULL. */
void folder_name_file(enum file_kind kind, uint64_t time_ns, struct owner owner, const char *note,
                      char *final, char *temporary);

/* Any thread may call the rest. */

/* Makes the folder again if it has gone. Returns its descriptor, which lasts as long as the folder. */
int folder_ensure(struct folder *folder);

/* Removes what is too old, and then the oldest until the rest fits the bounds and the disk. Evidence goes
 * first only while it takes over half of the size, and then that of whoever has the most. For the disk's sake
 * it goes only as far as `new_evidence` bytes have just been written, or another program could have it all
 * removed. `ret_wait_ns` says when to call again. Fails if the folder cannot be written. */
int folder_prune(struct folder *folder, struct bounds bounds, uint64_t new_evidence, uint64_t *ret_wait_ns);
