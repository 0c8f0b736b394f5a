/* SPDX-License-Identifier: Apache-2.0 */
/* A fact is something that was seen of a process or of one of its cores, and that is no event.
 *
 * It is the same JSON object in shared memory, in a snapshot and in history. Later releases must go on
 * reading its keys, which are in docs/reference/snapshots.md. To add a kind, give it a member of the union
 * and a row in fact.c. This file needs libc alone, so the relay links it too. */
#pragma once

#include "analysis/model/usage.h"
#include "common/base/error.h"
#include "common/json/members.h"

#define UNHEALTHY_SIZE 192
#define STACK_SIZE_MAX (8 * KIB)
#define STACK_FRAMES_MAX 256U
/* The stacks of one look at a process and its children. A list keeps as much, and so a whole look. */
#define LOOK_STACK_BYTES_MAX (160 * KIB)

/* Each comment says what the fact's interval is. */
enum fact_kind {
    FACT_DRIVER,  /* of a core: over which the driver's counters were followed */
    FACT_EXIT,    /* the moment at which the end was seen */
    FACT_KILL,    /* the moment at which a signal was sent to it, of which it need not have died */
    FACT_FAILURE, /* from the first to the last time that one call of libnrt's returned one status */
    FACT_TIMEOUT, /* over which the setting held */
    FACT_MEMORY,  /* of a core: over which the reading stayed the same */
    FACT_PAUSE,  /* declared by the job: from its start to its end, or to a moment at which it still lasted */
    FACT_THREAD, /* from the first to the last look that found the thread in this place */
    FACT_STACK,  /* the moment at which it was taken; only the last is kept */
    FACT_LOSS,   /* none; it only carries the `lost` of a list through a snapshot */
    FACT_USAGE,  /* over which it was measured; a list folds this kind and the next into its `usage` */
    FACT_SAMPLES, /* that of the FACT_USAGE which it follows */
    FACT_LIBNRT,  /* over which the relay has sampled its fetches */
    FACT_KIND_COUNT,
};

/* The driver's totals go back to when it was loaded, so these are their rises while the process lived. */
struct driver_fact {
    enum driver_gap {
        DRIVER_GAP_NONE,
        DRIVER_GAP_UNMAPPED,   /* it is not certain which of the host's cores this is; the rest is zero */
        DRIVER_GAP_UNREADABLE, /* there is a driver, but the core's counters cannot be read */
    } gap;
    uint32_t device;
    uint64_t hw_errors;
    uint64_t timeouts; /* these rise on a hang's victims too */
    /* The next three are the device's, and all of its cores have them. */
    uint64_t ecc_uncorrected;
    uint64_t health_failures;                  /* how often a component became unhealthy */
    char unhealthy_components[UNHEALTHY_SIZE]; /* at present, with commas between them */
    uint64_t rose_ns; /* Unix time at which any but the timeouts were last seen to rise, or 0 */
};

struct exit_fact {
    uint32_t signal; /* that killed it, or 0 if it exited */
    uint32_t status; /* if it exited */
};

struct kill_fact {
    uint32_t signal;
    enum sender {
        SENDER_UNKNOWN,
        SENDER_LAUNCHER, /* its parent */
        SENDER_OOM_KILLER,
    } sender;
};

/* Only an allocation has `bytes`, and only one on the device has a core. */
struct failure_fact {
    enum failed_call {
        FAILED_OTHER, /* such as an allocation on the host */
        FAILED_EXECUTION,
        FAILED_LOAD,
        FAILED_ALLOCATION,
    } call;
    uint32_t status; /* an NRT_STATUS */
    uint64_t count;
    uint64_t bytes;      /* that the last one asked for */
    uint64_t used_bytes; /* of the device's memory at that time, or 0 */
};

struct timeout_fact {
    uint64_t timeout_ns; /* NEURON_RT_EXEC_TIMEOUT */
    bool is_default;     /* it is not set, and this is libnrt's documented default */
};

struct memory_fact {
    uint64_t used_bytes;
    uint64_t limit_bytes;
};

struct pause_fact {
    char name[128];
    uint64_t expected_ns;
    bool ended;
};

/* All the threads of one look have the same `time.stop_ns`. Ids are as the job sees them. */
struct thread_fact {
    uint32_t pid;
    uint32_t tid;        /* the same as `pid` for a main thread */
    uint32_t parent_pid; /* 0 in the traced process itself; otherwise this is one of its descendants */
    char program[32];
    char name[32];
    bool executes; /* it is the one that last called libnrt to execute */
    bool holds_gil;

    enum thread_state {
        THREAD_UNKNOWN,
        THREAD_RUNNING,
        THREAD_SLEEPING,
        THREAD_UNINTERRUPTIBLE,
        THREAD_STOPPED,
        THREAD_ZOMBIE,
    } state;
    enum thread_wait {
        THREAD_WAIT_UNKNOWN, /* or none, as when it runs */
        THREAD_WAIT_OPEN,    /* to open a file, or for anything else that looks a name up */
        THREAD_WAIT_READ,    /* of a file, as is the next */
        THREAD_WAIT_WRITE,
        THREAD_WAIT_PAGE, /* of memory, from a mapped file or from swap */
        THREAD_WAIT_FILE_LOCK,
        THREAD_WAIT_LOCK, /* or a condition, a semaphore or another thread's end */
        THREAD_WAIT_GIL,
        THREAD_WAIT_SLEEP,
        THREAD_WAIT_PIPE, /* or a socket */
        THREAD_WAIT_CHILD,
        THREAD_WAIT_DEVICE, /* a terminal is one too */
    } wait;
    char wchan[48]; /* the kernel's function */

    /* What it used in the `measured_ns` before the last look. With 0 there, that is not known. */
    uint64_t measured_ns;
    uint64_t cpu_ns;
    uint64_t io_bytes;      /* read and written, of files and pipes alike */
    uint64_t written_bytes; /* a part of those */
    bool has_io;

    char no_stack[64]; /* why the fact has no stack, in a few words */
};

/* The last Python stack that is known of the process. */
struct stack_fact {
    enum stack_occasion {
        STACK_SAMPLED,     /* once a second while it executes, so this is not where it ended */
        STACK_EXCEPTION,   /* where the exception was raised that nothing caught */
        STACK_FATAL_ERROR, /* where Python's own fault handler found it */
        STACK_EXIT,        /* where it called exit() or _exit() */
    } occasion;
    uint32_t tid;
};

/* An execution's end that libnrt gives within this time is timely. */
#define LIBNRT_DELAY_MAX_NS NS_PER_SEC

/* How libnrt behaved in a sample of the relay's fetches. Only a relay sends it, so it also says that the
 * process's events are a libnrt's. */
struct libnrt_fact {
    uint64_t fetches;
    uint64_t events;
    uint64_t differing; /* fetches whose bytes are not those that the writer gives for their events */
    enum difference {
        DIFFERENCE_NONE,
        DIFFERENCE_DOCUMENT, /* around the events */
        DIFFERENCE_EVENT,
        DIFFERENCE_UNREADABLE,
    } difference;          /* the worst */
    uint64_t stray_events; /* of a core that the process does not have */

    /* How often a core passed a fetch's limit, and else went on with the next event, or with another. */
    bool has_no_limits;
    uint64_t overfull;
    uint64_t resumed;
    uint64_t skipped;

    uint64_t timely;
    uint64_t late; /* a drain that came later than LIBNRT_DELAY_MAX_NS did not have it */
};

struct loss_fact {
    uint64_t count;
};

struct usage_fact {
    char figures[USAGE_TEXT_SIZE]; /* see usage_format() */
};

/* Whose a sample is, and what that thread was doing. */
struct thread_activity {
    enum thread_role role;
    enum thread_state state; /* one that waits for a CPU is THREAD_RUNNING too */
    enum thread_wait wait;
    bool collecting; /* Python's collector ran in its process */
};

/* As files hold it. */
static inline uint32_t activity_number(struct thread_activity activity) {
    return activity.role + 2U * activity.collecting + 4U * activity.state + 32U * activity.wait;
}

/* What a later release has added is unknown. */
static inline struct thread_activity activity_from_number(uint64_t number) {
    uint64_t state = number / 4 % 8, wait = number / 32;

    return (struct thread_activity){
        (enum thread_role)(number % 2), state <= THREAD_ZOMBIE ? (enum thread_state)state : THREAD_UNKNOWN,
        wait <= THREAD_WAIT_DEVICE ? (enum thread_wait)wait : THREAD_WAIT_UNKNOWN, number / 2 % 2};
}

/* All the samples of an interval that found the same stack and activity. */
struct samples_fact {
    struct thread_activity activity;
    uint32_t count;
    uint64_t sampled_ns; /* of the threads' time that they stand for */
};

/* A plain value, but for its stack, which is borrowed. Strings are empty where unknown. */
struct fact {
    enum fact_kind kind;
    int32_t nc_idx;       /* or FACT_NO_CORE */
    struct interval time; /* Unix time; both ends belong to it */
    struct text stack;    /* see stack_append() */
    union {
        struct driver_fact driver;
        struct exit_fact exit;
        struct kill_fact kill;
        struct failure_fact failure;
        struct timeout_fact timeout;
        struct memory_fact memory;
        struct pause_fact pause;
        struct thread_fact thread;
        struct stack_fact last_stack;
        struct loss_fact loss;
        struct libnrt_fact libnrt;
        struct usage_fact usage;
        struct samples_fact samples;
    };
};

#define FACT_NO_CORE (-1)

/* A fact of the whole process at one moment, with every byte of its union zeroed. */
struct fact fact_at(enum fact_kind kind, uint64_t time_ns);

/* Those of one kind alone, within a struct fact. */
const struct json_member *fact_members(enum fact_kind kind);

/* Adds the fact's members to an open object, but for its stack, which a snapshot shares between facts. */
void fact_put_members(struct json *json, const struct fact *fact);

/* The whole object, with its stack. */
void fact_put(struct json *json, const char *key, const struct fact *fact);

/* Reads a compact object. The stack, if the object has it as text, is then in `scratch`. Returns 1, 0 for a
 * kind from a later release, -EBADMSG or -ENOMEM. */
int fact_read(struct text object, struct buffer *scratch, struct fact *ret, struct error *error);

/* A stack is text, so that it is compared, shared and stored as any other: a line for each frame, innermost
 * first, with tabs between its function, file and line. A frame without a file stands for those that were
 * left out of a deep stack. */
struct stack_frame {
    struct text function;
    struct text file;
    uint32_t line; /* 0 if unknown */
};

static inline bool frame_is_in(const struct stack_frame *frame, const char *part) {
    return frame->file.size > 0 && memmem(frame->file.data, frame->file.size, part, strlen(part));
}

/* In the job's own code, and not in a library. */
bool frame_is_own(const struct stack_frame *frame);

/* Where multiprocessing starts a child. After a fork, the frames further out are the parent's. */
bool frame_begins_process(const struct stack_frame *frame);

/* Adds the next frame outwards. False if that would pass STACK_SIZE_MAX. */
bool stack_append(struct buffer *stack, const struct stack_frame *frame);

/* Takes the innermost frame off. False once none is left. */
bool stack_next(struct text *stack, struct stack_frame *ret);
