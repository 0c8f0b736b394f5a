/* SPDX-License-Identifier: Apache-2.0 */
/* What a finding says of a job that has stopped, beyond what every finding has: a table of its ranks. */
#pragma once

#include "analysis/model/cause.h"
#include "analysis/model/core.h"

enum posture {
    POSTURE_UNKNOWN, /* its latest events may be missing */
    POSTURE_RUNNING,
    POSTURE_WAITING, /* for its device or for other ranks, or it did until it timed out */
    POSTURE_ABSENT,  /* it has stopped executing, and waits for nothing */
    POSTURE_BUSY,    /* it is absent for a good reason */
};

enum ending {
    ENDING_NONE,   /* it lives, or the input does not say */
    ENDING_CLOSED, /* it exited, with a status that is not known */
    ENDING_DIED,   /* it did not exit, and nothing says why */
    ENDING_SUCCESS,
    ENDING_KILLED, /* by its launcher */
    ENDING_ASKED,  /* somebody else asked it to end, as with SIGTERM */
    ENDING_FAILED, /* with a status or a signal that may also follow from another rank's end */
    ENDING_FAULT,  /* of what no other rank can bring about: SIGSEGV and its like, or the OOM killer */
};

/* What one core is doing at its last known moment. Any pointer may be NULL. */
struct rank_state {
    enum posture posture;
    enum cause cause; /* why it is absent or busy */
    enum ending ending;
    const struct open_span *span;    /* what it is in */
    const struct execution *timeout; /* its wait, if that has timed out and nothing has finished since */
    bool is_sure;                    /* false if its span may have ended unseen, or its timeout is a guess */
    struct model model;              /* that it waits for */
    const struct fact *thread;       /* that holds it up, of its process or of a child */
    const struct fact *failure;      /* of a call of libnrt's, after which nothing has finished */
    const struct fact *pause;        /* that it has declared and not ended, though that may be overdue */
    uint64_t progress_ns;            /* when it last finished an execution, or 0 */
    uint64_t since_ns;               /* of the posture */
    uint64_t age_ns;                 /* how long that has surely lasted */
};

/* A core's part in a finding. */
enum standing {
    STANDING_NONE,
    STANDING_WAITING,
    STANDING_AWAITED, /* and not to blame */
    STANDING_CULPRIT,
};

struct stop_row {
    const struct core *core;
    struct rank_state state;
    enum standing standing;
};

/* The rule that has singled some ranks out, or why none has. */
enum stop_reason {
    STOP_NONE,
    /* It failed by itself. */
    STOP_HARDWARE_STATUS,
    STOP_OUT_OF_MEMORY,
    STOP_FAILED,
    STOP_ENDED_FIRST,
    STOP_VANISHED,
    /* It does not come. */
    STOP_ABSENT,
    STOP_BLOCKED, /* in a call or on a file, though nobody waits for it */
    /* It does something else. */
    STOP_LOADS_ALONE,
    STOP_OTHER_GRAPH,
    STOP_RUNS_ALONE,
    /* Its hardware. */
    STOP_ON_DEVICE,
    STOP_HARDWARE_ERRORS,
    /* Hangs and crashes without a culprit. */
    STOP_MOST_ABSENT,
    STOP_EVENTS_MISSING,
    STOP_UNRELATED,
    STOP_ALL_WAIT,
    STOP_MOST_BLOCKED,
    STOP_FAILED_TOGETHER,
    STOP_FAILED_LATE, /* it may have given up waiting, where nothing is traced */
    STOP_DIED_TOGETHER,
    STOP_BARELY_FIRST,
    STOP_MAYBE_KILLED,
    /* Notes. */
    STOP_BUSY,
    STOP_SILENT,
    STOP_ALL_KILLED,
    STOP_UNFINISHED,
    STOP_UNSEEN, /* a live rank's latest events are missing */
    STOP_RESUMED,
};

struct stop {
    enum stop_reason reason;
    struct stop_row *rows; /* by rank, without bystanders */
    size_t row_count;
    uint64_t usual_ns; /* of an execution, or 0 */
};
