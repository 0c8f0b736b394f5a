/* SPDX-License-Identifier: Apache-2.0 */
/* Threads in a process that is not ours. They take none of its signals and do not outlive it, and its own
 * threads wait for them only in ways that are safe in a signal handler. */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

/* By these, one copy of the library knows the threads of another. */
#define THREAD_NAME "nrt-trace"
#define THREAD_NAME_LINK THREAD_NAME "-link"
#define THREAD_NAME_RELAY THREAD_NAME "-relay"
#define THREAD_NAME_WATCHER THREAD_NAME "-watch"
/* How long a thread may sleep before it asks whether the job has ended. */
#define THREAD_TICK_NS (100 * NS_PER_MS)

/* The thread starts with every signal blocked. It calls thread_begin() first and thread_end() last. */
int thread_start(pthread_t *ret, void *(*function)(void *), void *argument);
void thread_begin(const char *name);
void thread_end(void);
bool thread_is_ours(const char *name);

/* gettid() is a system call, and a thread-local copy may be allocated on first use in a library that
 * was loaded with dlopen(). The id of a thread's CPU clock has neither cost: the kernel defines it as
 * the complement of the thread's id, above three bits of flags. */
static ALWAYS_INLINE uint64_t thread_id(void) {
    clockid_t clock = 0;

    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

/* A job whose main thread has called pthread_exit() ends with its last thread, so ours must then return.
 * The check opens files, and so is for a thread with descriptors of its own. The others read its result. */
bool job_check_ended(void);
bool job_has_ended(void);

/* The exit handlers of such a job run on a thread of ours, which must then take signals as the job did. The
 * first is called on a thread of the job's, and the second as ours returns. */
void job_note_signals(void);
void job_restore_signals(void);

/* Between these two, no handler runs on this thread, and it cannot be cancelled. errno is kept. */
struct shelter {
    sigset_t signals;
    int cancel_state;
    int error;
};

struct shelter shelter_enter(void);
void shelter_leave(const struct shelter *shelter);

#define SHELTER_UNTIL_RETURN() \
    CLEANUP(shelter_leave) __attribute__((unused)) const struct shelter shelter = shelter_enter()

/* A condition variable that needs no lock: read the bell, check the condition, then wait. A zeroed one is
 * ready. The wait may end early, and returns false once the CLOCK_MONOTONIC deadline has passed. */
struct bell {
    _Atomic uint32_t count;
};

static inline uint32_t bell_read(const struct bell *bell) {
    return bell->count;
}

bool bell_wait(struct bell *bell, uint32_t read, uint64_t deadline_ns);
void bell_ring(struct bell *bell);

static inline uint64_t deadline_in(uint64_t ns) {
    return clock_ns(CLOCK_MONOTONIC) + ns;
}
