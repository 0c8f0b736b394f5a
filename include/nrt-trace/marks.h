/* SPDX-License-Identifier: Apache-2.0 */
/* libnrt-trace: marks, which give names to the parts of your own code.
 *
 * They need no producer, since they belong to the process: under `nrt-tracectl run` they join libnrt's
 * events. Any thread and any forked child may make them. With no daemon they do nothing.
 *
 * A name is UTF-8, and is cut to 255 bytes. Past 2,048 names, new ones are recorded as "(other)". The first
 * mark of a process waits up to 5 ms for the daemon, and the first of each name allocates. No other makes a
 * system call, takes a lock or waits. */
#ifndef NRT_TRACE_MARKS_H
#define NRT_TRACE_MARKS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Begins a span. Returns what nrtt_mark_stop() takes, which is 0 if nothing was recorded. */
uint64_t nrtt_mark_start(const char *name);

/* The same, and declares a pause: the process will not execute for up to that long, as while it saves a
 * checkpoint, and the ranks that wait for it do not hang. With 0 it is a plain span. Since 1.2.0. */
uint64_t nrtt_mark_start_pause(const char *name, uint64_t expected_ns);

/* Ends either, on any thread. Does nothing for 0, or for a span that began before a fork of which this is the
 * child. */
void nrtt_mark_stop(uint64_t span);

void nrtt_mark(const char *name);

/* Records a mark named "step". It and the process's later marks carry the number, unless that is UINT64_MAX.
 */
void nrtt_mark_step(uint64_t number);

/* For NRTT_MARK_SCOPE only. */
static inline void nrtt_mark_leave_(const uint64_t *span) {
    nrtt_mark_stop(*span);
}

/* Declares a span that stops when `variable` goes out of scope. */
#define NRTT_MARK_SCOPE(variable, name) \
    const uint64_t variable __attribute__((cleanup(nrtt_mark_leave_), unused)) = nrtt_mark_start(name)

#ifdef __cplusplus
}
#endif

#endif
