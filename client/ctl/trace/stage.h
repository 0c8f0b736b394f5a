/* SPDX-License-Identifier: Apache-2.0 */
/* An input that has been read and measured, but not yet imported.
 *
 * Rings are sized when they are made, a trace shows that it is whole only at its end, and a pipe can be
 * read only once. So its events wait in a temporary file that has no name. */
#pragma once

#include "analysis/read/source.h"
#include "common/base/error.h"
#include "common/shm/layout.h"
#include "common/trace/writer.h"

#include <stdio.h>

#define STAGE_PROCESSES_MAX 256U

/* All that its producer has to be told before the first event. */
struct staged_process {
    const struct process *process;
    uint32_t core_count;
    uint32_t events[CORES_MAX];
    int32_t worker_gids[CORES_MAX];
    uint64_t annex_slots;
    struct names names;
};

struct stage {
    FILE *file;
    bool out_of_order;
    size_t process_count;
    size_t latest; /* the process of the last event */
    struct staged_process processes[STAGE_PROCESSES_MAX];
    struct writer writer;
    char json[WRITER_ROOM];
};

int stage_new(struct stage **ret, struct error *error);
void stage_free(struct stage *stage);
DEFINE_CLEANUP(struct stage *, stage_free)

/* A source's take_event, whose context is the stage. It refuses an event that no rings could hold. */
int stage_add(struct core *core, const struct event *event, struct error *error);

/* The smallest rings that hold the process's events. */
struct geometry stage_geometry(const struct staged_process *process);

/* Ends the adding. stage_next() then gives the events again, with as much as producer_write_event() reads. */
int stage_rewind(struct stage *stage, struct error *error);
int stage_next(struct stage *stage, size_t *ret_process, struct event *ret, struct error *error);
