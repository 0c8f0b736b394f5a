/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/doctor/check.h"

#include <stdarg.h>
#include <stdio.h>

const struct check checks[] = {
    {.name = "daemon", .run = check_daemon},
    {.name = "access", .run = check_access},
    {.name = "relay", .run = check_relay},
    {.name = "history", .run = check_history},
    {.name = "spool", .run = check_spool},
    {.name = "driver", .run = check_driver},
    {.name = "threads", .run = check_threads},
    {.name = "exits", .run = check_exits},
    {.name = "python", .run = check_python},

    {"type_names", check_type_names, "Every event has a type that this release knows.",
     "These events are kept, but count as plain calls. A hang or a wait in one may be missed."},
    {"keys", check_keys, "Each type has the phases, keys and kinds of value that this release lists.",
     "These events are kept, at more cost. Reports lack what a missing key (-) would tell, and ignore a new one (+). ~ is an odd value."},
    {"bytes", check_bytes, "libnrt's JSON is, byte for byte, what 'fetch' gives for the same events.",
     "'fetch' differs from libnrt, and the relay reads more slowly. If it cannot read at all, the job is not traced."},
    {"pairs", check_pairs, "A stop has the tracking_id of its start.",
     "Spans of these types never close, so they are not timed and may look like a hang."},
    {"clocks", check_clocks,
     "In host time, the device runs an execution after its submission and before its wait ends.",
     "Timelines, the parts of a step and verdicts on slow jobs are not to be trusted."},
    {"sync_points", check_sync_points,
     "An execution's sync points turn its device times into host time, by AWS's formula.",
     "Device events that libnrt has not moved to host time are misplaced."},
    {"arrival", check_arrival, "libnrt records an execution's device events only when it is over.",
     "A timeout is known in part by its lack of device events, so one may be missed."},
    {"delay", check_delay, "A fetch has an execution's device events within a second of its end.",
     "Live verdicts and metrics lag, executions may go uncounted, and a killed job loses more events."},
    {"limited_fetches", check_limited_fetches,
     "A fetch with a limit gives each core's oldest events, and keeps the rest.",
     "Skipped events are lost. Without a limit, fork() in the job may wait for a long fetch."},
    {"core_numbers", check_core_numbers,
     "nc_idx counts the process's own cores, and each stays on one physical core or one aligned pair.",
     "Events of other cores are dropped, and the driver's errors may be charged to the wrong rank or to none."},
    {"models", check_models, "Each execution says which model it runs.",
     "A job's graphs cannot be told apart, so its steps may be misjudged."},
    {"model_names", check_model_names,
     "Ranks that run in step share their models' names, or each process or host has its own.",
     "Ranks with different names are not compared. Unless they are stages of a pipeline, a straggler may be missed."},
    {"overlap", check_overlap,
     "A physical core runs one execution at a time, and a pair runs it side by side.",
     "Device time, utilisation and the count of executions may be wrong."},
    {"collectives", check_collectives, "A collective lies within the execution whose exec_id it has.",
     "Waits are charged to the wrong step, so a verdict on a slow job may be wrong."},
    {"statuses", check_statuses,
     "A failed call's status means what nrt_status.h says, and a timeout takes NEURON_RT_EXEC_TIMEOUT.",
     "A verdict may give a failure no cause, or the wrong one."},
    {0},
};

void result_set(struct result *result, enum outcome outcome, const char *format, ...) {
    char detail[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    result->outcome = outcome;
    buffer_append(&result->detail, text_of(detail));
}
