/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: the executions and roll-ups of one host, an hour at a time.
 *
 * The store's rule holds here too, though the rows stream past. An execution counts unless a more detailed
 * input has it, or a fuller copy of its file. A roll-up counts for as many as those have not. */
#pragma once

#include "analysis/read/history-processes.h"

/* Set the first two members, and zero the rest. */
struct row_reader {
    struct reading *reading;
    struct known_processes *processes;

    uint64_t rolled_up; /* executions */
    uint64_t rollup_ns; /* the longest */

    /* Of the present host and hour. */
    const char *host;
    uint64_t hour_ns;
    struct label *labels, *label;
    uint64_t file, first_copy; /* the present file's number, and that of the first of its copies */
    struct rollup rollup;
};

void row_reader_release(struct row_reader *reader);

/* Files come in the order of reading_list_day(). */
int row_reader_read(struct row_reader *reader, const struct host_file *file);
void row_reader_end_hour(struct row_reader *reader);
