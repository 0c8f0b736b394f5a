/* SPDX-License-Identifier: Apache-2.0 */
/* The folder of the daemon's history, and what one daemon leaves there for the next: how far it had written
 * each core, since the next reads the rings again, and whether it stopped in good order. */
#pragma once

#include "daemon/base/config.h"
#include "history/batch.h"
#include "history/upkeep.h"

struct bookmark {
    uint64_t process;
    uint64_t nc_idx;
    uint64_t start_ns; /* of its last execution */
    uint64_t ticket;   /* how far its ring had been read by then, which no clock upsets; 0 from 1.1.0 */
    uint64_t exec_id;
};

struct history_dir_state {
    uint64_t time_ns; /* 0 in a new folder */
    bool stopped;
    struct bookmark *bookmarks;
    size_t count;
    size_t capacity;
};

struct history_dir {
    char path[CONFIG_TEXT_SIZE];
    struct history_dir_state inherited;

    /* For history_dir_store() alone. */
    int fd; /* of a locked dir */
    bool needs_repair;
    bool was_full;
    struct shortage shortage;
    struct packer *packer;
    uint64_t stored_ns; /* the time of the last state */
    uint64_t tidied_ns; /* monotonic, or 0 */
    bool is_half_tidy;
    uint64_t written; /* since then */

    /* What it leaves for its caller. */
    bool was_remade;
    int tidy_result; /* 1 if more waits */
};

/* Unless it `must_work` at once, one that cannot be written is tried again with each batch. */
int history_dir_open(struct history_dir **ret, const char *path, bool must_work, struct error *error);
void history_dir_free(struct history_dir *history_dir);
DEFINE_CLEANUP(struct history_dir *, history_dir_free)

/* The last execution of a core that an earlier daemon wrote; without one, its time is 0. */
struct bookmark history_dir_bookmark(const struct history_dir *history_dir, uint64_t process,
                                     uint32_t nc_idx);

/* Writes a batch and the state, and tidies when that is due. It blocks. */
int history_dir_store(struct history_dir *history_dir, struct batch *batch,
                      const struct history_dir_state *state, struct history_bounds bounds);
