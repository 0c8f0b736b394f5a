/* SPDX-License-Identifier: Apache-2.0 */
/* How often each thing has gone wrong. The values pass from one daemon to the next by position, so a
 * new counter goes at the end. */
#pragma once

#define COUNTERS(X)                                               \
    X(PRODUCERS_REFUSED_MEMORY, "producers_refused_memory")       \
    X(PRODUCERS_REFUSED_COUNT, "producers_refused_count")         \
    X(PRODUCERS_REFUSED_HANDSHAKE, "producers_refused_handshake") \
    X(PRODUCERS_EVICTED, "producers_evicted")                     \
    X(PRODUCERS_CORRUPT, "producers_corrupt")                     \
    X(CLIENTS_REFUSED, "clients_refused")                         \
    X(CLIENTS_TIMED_OUT, "clients_timed_out")                     \
    X(REQUESTS_INVALID, "requests_invalid")                       \
    X(REQUESTS_TOO_LARGE, "requests_too_large")                   \
    X(REQUESTS_TOO_DEEP, "requests_too_deep")                     \
    X(CURSORS_REFUSED, "cursors_refused")                         \
    X(CURSORS_EXPIRED, "cursors_expired")                         \
    X(CURSORS_TAKEN_OVER, "cursors_taken_over")                   \
    X(PHASE_MISMATCHES, "phase_mismatches")                       \
    X(OUT_OF_RESOURCES, "out_of_resources")                       \
    X(SPOOL_FAILURES, "spool_failures")                           \
    X(EVENTS_UNMETERED, "events_unmetered")                       \
    X(STALLS, "stalls")                                           \
    X(CRASHES, "crashes")                                         \
    X(EVIDENCE_SUPPRESSED, "evidence_suppressed")                 \
    X(HANGS, "hangs")                                             \
    X(STRAGGLERS, "stragglers")                                   \
    X(FACTS_LOST, "facts_lost")                                   \
    X(HISTORY_FAILURES, "history_failures")                       \
    X(SLOWDOWNS, "slowdowns")

enum counter {
#define X(symbol, name) COUNTER_##symbol,
    COUNTERS(X)
#undef X
    COUNTER_COUNT
};

static inline const char *counter_name(enum counter counter) {
#define X(symbol, name) name,
    static const char *const names[] = {COUNTERS(X)};
#undef X
    return names[counter];
}
