/* SPDX-License-Identifier: Apache-2.0 */
/* Rewrites a finished file as one frame, in which the rows of a roll-up have become one. It takes bounded
 * memory, and works in short steps, between which rows may be added to the file, or the file removed. */
#pragma once

#include "history/layout.h"

struct packer;

/* How long a roll-up becomes: the first of 10 s, 1, 4 and 20 minutes and an hour that satisfies both. */
struct coarseness {
    uint64_t least_ns;
    uint64_t times; /* as long as it was */
};

/* The temporary file lies in `root`. */
int packer_open(struct packer **ret, const char *root, const struct history_file *file,
                struct coarseness coarseness);
void packer_free(struct packer *packer);
DEFINE_CLEANUP(struct packer *, packer_free)

/* Returns 1 until the file has been replaced, or has gone. Adds the bytes of text that it read to `work`. */
int packer_step(struct packer *packer, uint64_t *work);
const char *packer_path(const struct packer *packer);
