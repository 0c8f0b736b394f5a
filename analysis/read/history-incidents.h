/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: the gaps and the verdicts that the daemons stored. */
#pragma once

#include "analysis/read/history-processes.h"
#include "analysis/read/history-stops.h"

/* Set the first three members, and zero the rest. */
struct incident_reader {
    struct reading *reading;
    struct known_processes *processes;
    struct stored_stops *stops; /* which takes the hangs and crashes */

    const char *host;
    struct known_line *lines; /* of the present file and its copies */
};

void incident_reader_release(struct incident_reader *reader);
int incident_reader_read(struct incident_reader *reader, const struct host_file *file);
