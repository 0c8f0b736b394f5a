/* SPDX-License-Identifier: Apache-2.0 */
/* The CSV rows of executions and roll-ups. Each begins with a label, which says whose it is, and is one line.
 * A later release may add columns at the end, and changes none. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/rollup.h"
#include "common/base/buffer.h"
#include "common/event/names.h"
#include "history/layout.h"

struct row_label {
    uint64_t process;
    char job_id[sizeof(ORIGIN_UNKNOWN.job_id)];
    int32_t rank;
    uint32_t nc_idx;
    struct model model;
};

/* Names a process in every table. It has 53 bits, which any JSON reader keeps. */
uint64_t process_key(const struct origin *origin);

/* With its newline; empty for a table that is not CSV. */
struct text rows_heading(enum history_table table);

/* A row is a label, and then one of the others, which ends the line. */
void row_put_label(struct buffer *out, uint64_t process, const struct core *core, struct model model);
void row_put_execution(struct buffer *out, const struct execution *execution, uint32_t restart);
void row_put_rollup(struct buffer *out, const struct rollup *rollup);

/* Takes the label off the front of a line. Returns false for the heading. */
bool row_split(struct text *line, struct text *ret_label);

/* Each fails with -EBADMSG or -ENOMEM. `texts` keeps the names. The last two take what follows the label,
 * leave the model alone, and give 1, or 0 for a row that lies outside the window. */
int row_read_label(struct text label, struct names *texts, struct row_label *ret);
int row_read_execution(struct text rest, struct interval window, struct names *texts, struct execution *ret);
int row_read_rollup(struct text rest, struct interval window, struct names *texts, struct rollup *rollup);
