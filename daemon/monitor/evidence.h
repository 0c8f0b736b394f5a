/* SPDX-License-Identifier: Apache-2.0 */
/* Saves a snapshot of the last seconds of all producers beside the spool's files, when something has gone
 * wrong. */
#pragma once

#include "daemon/spool/spool.h"

struct evidence {
    struct spool *spool;
    struct monitor *monitor;
    struct drain drain;
    struct feed feed;
    struct archive archive;
    bool cut;
    struct evidence_slot *slots;   /* one for each job that has had trouble within EvidenceInterval */
    struct evidence_slot *current; /* whose file is being written */
};

void evidence_open(struct evidence *evidence, struct spool *spool);

/* The files that have been begun, or wait their turn, are finished first. */
void evidence_close(struct evidence *evidence);
void evidence_release(struct evidence *evidence);

struct trigger {
    const char *reason;  /* a word for the file's name */
    const char *message; /* for people */
    uint64_t time_ns;    /* Unix time at which the trouble began */
    /* A job has hung or died. Lesser trouble just before must not keep that from being saved. */
    bool is_grave;
    const struct origin *origin; /* of the process that it is about */
};

/* Saves from EvidenceWindow before the trouble up to now, unless that job or its owner has just had enough
 * files. It waits its turn behind a file that is being written. */
void evidence_save(struct evidence *evidence, const struct trigger *trigger);

/* For a death that is yet to be judged: a verdict on the job takes its place, or else it is saved by the
 * second. */
void evidence_hold(struct evidence *evidence, const struct trigger *trigger);
void evidence_save_held(struct evidence *evidence);
