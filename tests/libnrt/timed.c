/* SPDX-License-Identifier: Apache-2.0 */
#include "tests/libnrt/timed.h"

#include "tests/libnrt/events.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)
#define PHYSICAL_CORES 2U
#define WAITS_MAX 64U
#define STATUS_TIMEOUT 5
#define MODEL "\"model_id\":605291374318702,\"model_name\":\"file.neff\""
#define EXEC_ID "\"exec_id\":%" PRIu64
#define DEVICE_TIME "\"nc_timestamp_ns\":%" PRIu64

struct wait {
    bool is_barrier;
    uint64_t begin_ns, end_ns;
};

static int64_t worker_gid = -1;
static uint64_t loaded_ns, load_span;

static struct {
    uint64_t id, begin_ns;
    uint64_t call_span, wait_span, early_span;
    unsigned wait_count;
    struct wait waits[WAITS_MAX];
} execution;

static uint64_t now_ns(void) {
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* The physical cores' clocks are minutes apart. */
static uint64_t device_time(unsigned physical, uint64_t time_ns) {
    return time_ns - loaded_ns + (uint64_t)(7 + 400 * physical) * SECOND;
}

__attribute__((format(printf, 4, 5))) static uint64_t record(enum type type, uint64_t start, uint64_t time_ns,
                                                             const char *format, ...) {
    char data[256], timed[384];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(data, sizeof(data), format, arguments);
    va_end(arguments);
    snprintf(timed, sizeof(timed),
             "\"thread_id\":%d,\"worker_gid\":%" PRId64 ",\"data\":{%s},\"timestamp_ns\":%" PRIu64 "}",
             gettid(), worker_gid, data, time_ns);
    return events_record(type, start, timed);
}

static uint64_t start_stage(enum type type) {
    return record(type, 0, now_ns(), EXEC_ID "%s", execution.id,
                  chosen("no-models")   ? ""
                  : chosen("extra-key") ? ",\"queue\":1," MODEL
                                        : "," MODEL);
}

static void stop(enum type type, uint64_t span) {
    if (span)
        record(type, span, now_ns(), "%s", type == LOAD_COLLECTIVES ? MODEL : "");
}

/* Where libnrt puts a device event on the host's clock. */
static uint64_t placed(uint64_t time_ns) {
    return chosen("misplaced") ? time_ns - 60 * SECOND : time_ns;
}

static uint64_t start_running(unsigned physical, uint64_t time_ns) {
    unsigned core = physical + (chosen("wandering") ? 2 * (unsigned)(execution.id % 2) : 0);

    return record(RUNNING, 0, placed(time_ns), "\"device_core_idx\":%u," EXEC_ID "," DEVICE_TIME "%s", core,
                  execution.id, device_time(physical, time_ns), chosen("no-models") ? "" : "," MODEL);
}

static void stop_on_device(enum type type, uint64_t span, unsigned physical, uint64_t time_ns) {
    if (span)
        record(type, span, placed(time_ns), DEVICE_TIME, device_time(physical, time_ns));
}

void standin_load_begin(uint32_t rank, uint32_t world_size) {
    worker_gid = rank;
    loaded_ns = now_ns();
    /* libnrt's counter is the process's own, so no two ranks need agree. */
    execution.id = (uint64_t)getpid() % 100;
    load_span =
        record(LOAD_COLLECTIVES, 0, loaded_ns, "\"g_device_id\":%u,\"g_device_count\":%u", rank, world_size);
}

void standin_load_end(void) {
    stop(LOAD_COLLECTIVES, load_span);
}

void standin_execution_begin(void) {
    execution.call_span = record(EXECUTE, 0, now_ns(), MODEL);
    stop(PRE, start_stage(PRE));
    execution.early_span = chosen("early") ? start_running(0, now_ns()) : 0;
    execution.wait_span = start_stage(WAIT);
    execution.begin_ns = now_ns();
    execution.wait_count = 0;
}

void standin_wait_begin(bool is_barrier) {
    assert(execution.wait_count < WAITS_MAX);
    execution.waits[execution.wait_count++] = (struct wait){is_barrier, now_ns(), 0};
}

void standin_wait_end(void) {
    execution.waits[execution.wait_count - 1].end_ns = now_ns();
}

static void sleep_until_timeout(void) {
    const char *seconds = getenv("NEURON_RT_EXEC_TIMEOUT");
    uint64_t end_ns = execution.begin_ns + (seconds ? strtoull(seconds, NULL, 10) : 30) * SECOND;
    struct timespec end = {(time_t)(end_ns / SECOND), (long)(end_ns % SECOND)};

    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
}

static void report_wait(unsigned index) {
    const struct wait *wait = &execution.waits[index];
    uint64_t begin = device_time(0, wait->begin_ns), span;

    if (wait->is_barrier)
        span = record(BARRIER, 0, placed(wait->begin_ns), DEVICE_TIME "," MODEL, begin);
    else
        span = record(COLLECTIVE, 0, placed(wait->begin_ns),
                      "\"gid\":%" PRId64 ",\"op_id\":%u," DEVICE_TIME "," EXEC_ID ",\"algorithm\":\"Ring\"",
                      worker_gid < 0 ? 0 : worker_gid, index, begin, execution.id);
    stop_on_device(wait->is_barrier ? BARRIER : COLLECTIVE, span, 0,
                   wait->end_ns + (chosen("outlasting") ? SECOND : 0));
}

static void report_device(uint64_t end_ns) {
    for (unsigned physical = 0; physical < PHYSICAL_CORES; physical++) {
        uint64_t turn_ns = chosen("in-turn") ? (end_ns - execution.begin_ns) / 4 * 3 : 0;
        uint64_t span = physical == 0 && execution.early_span
                            ? execution.early_span
                            : start_running(physical, execution.begin_ns + physical * turn_ns);

        stop_on_device(RUNNING, span, physical, end_ns - (1 - physical) * turn_ns);
    }
    for (unsigned index = 0; index < execution.wait_count; index++)
        report_wait(index);
    for (unsigned physical = 0; physical < PHYSICAL_CORES; physical++) {
        uint64_t now = now_ns();

        record(SYNC_POINT, 0, now, EXEC_ID "," DEVICE_TIME ",\"cpu_timestamp_ns\":%" PRIu64, execution.id,
               device_time(physical, now), chosen("odd-sync") ? now + SECOND : now);
    }
}

int standin_execution_end(void) {
    bool is_stuck = execution.wait_count > 0 && execution.waits[execution.wait_count - 1].end_ns == 0;

    if (is_stuck) {
        sleep_until_timeout();
        standin_wait_end();
    }

    uint64_t end_ns = now_ns();
    stop(WAIT, execution.wait_span);
    uint64_t post = start_stage(POST);
    if (chosen("withheld"))
        sleep(2);
    report_device(end_ns);
    stop(POST, post);
    stop(EXECUTE, execution.call_span);
    execution.id++;
    return is_stuck ? STATUS_TIMEOUT : 0;
}
