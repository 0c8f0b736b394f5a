/* SPDX-License-Identifier: Apache-2.0 */
/* Saves the last seconds of all producers beside the spool's files, when something has gone wrong. */
#pragma once

#include "daemon/spool/spool.h"

struct evidence {
    struct spool *spool;
    struct drain drain;
    struct feed feed;
    struct archive archive;
    bool cut_short;
    uint64_t saved_ns; /* monotonic; 0 for never */
};

void evidence_open(struct evidence *evidence, struct spool *spool);

/* As for the spool: a file that has been begun is finished first. */
void evidence_close(struct evidence *evidence);
void evidence_release(struct evidence *evidence);

/* Saves from EvidenceWindow before `time_ns`, a Unix time, up to now, if the settings allow it. `reason` is a
 * word for the file's name. */
void evidence_save(struct evidence *evidence, const char *reason, uint64_t time_ns);
