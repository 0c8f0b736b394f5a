/* SPDX-License-Identifier: Apache-2.0 */
/* Why a job has stopped, paused or slowed, in one word. */
#pragma once

enum cause {
    CAUSE_UNKNOWN,
    /* Of a stop. */
    CAUSE_ABSENT,
    CAUSE_DESYNC,
    CAUSE_EXITED,
    CAUSE_IDLE,
    CAUSE_HARDWARE,
    CAUSE_SIGNAL,
    CAUSE_EXIT_STATUS,
    CAUSE_OOM_KILL,
    /* Of a pause. */
    CAUSE_COMPILE,
    CAUSE_CHECKPOINT,
    CAUSE_LOAD,
    CAUSE_DECLARED,
    /* Of a slow job. */
    CAUSE_DEVICE,
    CAUSE_NETWORK,
    CAUSE_RECOMPILE,
    CAUSE_THROTTLED,
    CAUSE_CPU_WAIT,
    CAUSE_CPU_QUOTA,
    CAUSE_IO,
    CAUSE_PAGE_FAULTS,
    CAUSE_GC,
    CAUSE_CODE,
    CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT]; /* NULL for CAUSE_UNKNOWN */
