/* SPDX-License-Identifier: Apache-2.0 */
/* The usage of some processes as two members of a JSON object, "sampled_frames" and "usage". Snapshots and
 * history hold the same, and docs/reference/snapshots.md has the format. */
#pragma once

#include "analysis/model/fact-table.h"

struct usage_owner {
    uint64_t producer;
    const struct usage_log *log;
    struct interval time; /* that is wanted */
};

struct usage_limits {
    uint64_t bytes;
    size_t slices; /* of each series */
    bool evenly;   /* old ones are no longer than new ones */
};

/* Adds both members to an open object, as coarsely as it takes to fit. False if it added nothing. */
bool usage_table_put(struct json *json, const struct usage_owner *owners, size_t count,
                     struct usage_limits limits);

/* Zeroed, it is empty. The items of "sampled_frames" go into `frames`, before any of "usage" is read. */
struct usage_table {
    struct frame_table frames;
    const struct call_path **calls; /* by frame, once they are needed */
};

void usage_table_release(struct usage_table *table);

/* An item of "usage". */
struct usage_item {
    uint64_t producer;
    int32_t nc_idx;
    uint64_t start_ms;
    struct text slices;
};

/* Each fails with -EBADMSG or -ENOMEM. The second adds the slices that overlap the window. */
int usage_item_read(struct text object, struct usage_item *ret, struct error *error);
int usage_table_apply(struct usage_table *table, const struct usage_item *item, struct interval window,
                      struct usage_log *log);

/* A row of history, which has both members whole. */
struct usage_row {
    uint64_t noticed_ns;
    struct text sampled_frames, usage;
};

/* As the two above. `log_of` gives NULL for a process that is not wanted. */
int usage_row_read(struct text object, struct usage_row *ret);
int usage_row_apply(const struct usage_row *row, struct interval window,
                    struct usage_log *(*log_of)(void *context, uint64_t producer), void *context);
