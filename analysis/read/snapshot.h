/* SPDX-License-Identifier: Apache-2.0 */
/* The members that make a trace document a snapshot, written and read. Later releases must go on reading
 * the format of docs/reference/snapshots.md: add keys and columns, and change none. */
#pragma once

#include "analysis/model/core-rows.h"
#include "analysis/trace/core.h"
#include "common/base/error.h"
#include "common/json/build.h"

#define SNAPSHOT_VERSION 1U

/* A spool file has one too, under another key. */
struct snapshot_header {
    uint32_t version;
    char host[256];
    char boot[40];
    uint64_t taken_ns;
    bool brief;
    bool cut;           /* to size: it has only the last events of each core */
    char trigger[32];   /* of evidence: what set it off, in a word */
    char message[2048]; /* and in the log's words */
};

/* What a snapshot says of one core, beside its executions and open spans. */
struct core_record {
    uint64_t producer;
    uint32_t pid;
    uint32_t nc_idx;
    uint64_t overwritten; /* events that the ring no longer held */

    bool measured; /* the daemon has followed it, so the rest is known */
    int32_t worker_gid;
    int32_t joined_rank;
    uint32_t world_size;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t lost; /* events that the daemon itself did not see */
    uint64_t begun;
    uint64_t numerical_errors;
    uint64_t first_error_ns;
    uint64_t open;
    uint64_t last_call; /* in the catalog */
    uint64_t last_call_ns;
    uint64_t read_bytes;
    bool has_driver; /* the next, which is the member "hardware" */
    struct driver_fact driver;
};

/* Each adds members to an open object. */
void snapshot_put_header(struct json *json, const struct snapshot_header *header);
void snapshot_put_core(struct json *json, const struct core_record *record);
/* As `stalls` lists it. */
void snapshot_put_span(struct json *json, const struct core *core, const struct open_span *span);

/* Each takes one compact object, and fails with -EBADMSG or -ENOMEM. Texts are kept by the pairing. */
int snapshot_read_header(struct text object, struct snapshot_header *ret, struct error *error);
int snapshot_read_catalog(struct text object, struct pairing *pairing, struct catalog *catalog,
                          struct error *error);
/* Sets only the producer, the pid and nc_idx of `ret_core`. */
int snapshot_read_span(struct text object, struct pairing *pairing, struct core_record *ret_core,
                       struct open_span *ret, struct error *error);

/* A core's rows, for core-rows.h. */
struct core_rows {
    struct text executions;
    struct text periods;
};

int snapshot_read_core(struct text object, struct core_record *ret, struct core_rows *ret_rows,
                       struct error *error);
