/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: the processes of the present day, by the key that other rows give. They stay
 * as their lines, which are a quarter the size of an origin, until a row wants one of their cores. */
#pragma once

#include "analysis/read/history-files.h"

/* Set `reading`, and zero the rest. */
struct known_processes {
    struct reading *reading;
    struct known_process *table;
    uint64_t day_ns;
};

void known_processes_release(struct known_processes *known);

/* Forgets those that are over by then. */
void known_processes_begin_day(struct known_processes *known, uint64_t day_ns);
int known_processes_read(struct known_processes *known, const struct host_file *file);

/* If its row is missing, it has only the key and the host. */
void known_processes_find(struct known_processes *known, uint64_t key, const char *host, struct origin *ret);
