/* SPDX-License-Identifier: Apache-2.0 */
/* The JSON rows of processes, incidents and snapshots. An incident is a verdict, or a gap in the history. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/finding.h"
#include "common/base/error.h"

#define INCIDENT_GAP "gap"

/* What is not for finding_read(). */
struct incident_row {
    char kind[32];
    char message[4096];
    char job_id[sizeof(ORIGIN_UNKNOWN.job_id)];
    uint64_t since_ns;
    uint64_t noticed_ns;
    /* Lists inside the line, for note_next_core(). */
    struct text subject_core, culprit_cores, waiting_cores, bottleneck_cores, host_cores;
};

struct named_core {
    uint64_t process;
    uint32_t nc_idx;
    int32_t rank;
};

/* What a row adds to the brief snapshot of one process, so that a reader can tell whether it wants that. */
struct snapshot_row {
    char job_id[sizeof(ORIGIN_UNKNOWN.job_id)];
    uint32_t restart;
    uint64_t since_ns; /* no execution that began later has finished */
    uint64_t noticed_ns;
    bool ended;
};

/* Ends the line that a snapshot has begun, up to the comma before its events. */
void note_end_snapshot(struct buffer *out, const struct snapshot_row *row);

/* Each adds one line. */
void note_put_process(struct buffer *out, const struct origin *origin);
void note_put_finding(struct buffer *out, const struct finding *finding, uint64_t noticed_ns);
void note_put_gap(struct buffer *out, struct interval gap, const char *job_id, const char *message);

/* Each fails with -EBADMSG. */
int note_read_process(struct text line, struct origin *ret);
int note_read_incident(struct text line, struct incident_row *ret);
int note_read_snapshot(struct text line, struct snapshot_row *ret);

/* Each takes the next off a JSON list, however that nests. */
bool note_next_number(struct text *list, uint64_t *ret);
bool note_next_core(struct text *list, struct named_core *ret);
