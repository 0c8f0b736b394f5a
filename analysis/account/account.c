/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/account/account.h"

#include <inttypes.h>
#include <stdio.h>

const char *const use_names[USE_COUNT] = {
    "productive", "startup", "compile", "checkpoint", "hang", "restart", "slow", "idle", "unknown",
};

const char *const use_phrases[USE_COUNT] = {
    "productive", "start-up", "compiling", "checkpoints", "hangs", "restarts", "slow", "idle", "unknown",
};

enum use use_of_stop(const struct finding *finding) {
    if (finding->kind != FINDING_PAUSE || finding->cause == CAUSE_UNKNOWN)
        return USE_HANG;
    if (finding->cause == CAUSE_COMPILE || finding->cause == CAUSE_LOAD)
        return USE_COMPILE;
    return finding->cause == CAUSE_CHECKPOINT ? USE_CHECKPOINT : USE_IDLE;
}

const char *job_account_name(char *out, const struct job_account *account) {
    char *end = stpcpy(out, account->id[0] ? PRINTABLE(text_of(account->id)) : "without an id");

    if (account->shares_id)
        end += sprintf(end, " of user %" PRIu32, account->uid);
    if (account->shares_id && account->namespace[0])
        sprintf(end, " in %s", PRINTABLE(text_of(account->namespace)));
    return out;
}

static void put_interval(struct json *json, struct interval time) {
    json_u64(json, "start_ns", time.start_ns);
    json_u64(json, "stop_ns", time.stop_ns);
}

static void put_uses(struct json *json, const struct time_slice *slice, bool with_zeros) {
    char key[32];

    for (enum use use = 0; use < USE_COUNT; use++) {
        snprintf(key, sizeof(key), "%s_ns", use_names[use]);
        if (with_zeros || slice->ns[use] > 0)
            json_u64(json, key, slice->ns[use]);
    }
}

static void put_timeline(struct json *json, const struct job_account *account) {
    json_array(json, "timeline");
    for (size_t i = 0; i < account->slice_count; i++) {
        json_object(json, NULL);
        put_interval(json, account->timeline[i].time);
        put_uses(json, &account->timeline[i], false);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_costs(struct json *json, const struct job_account *account) {
    json_array(json, "costs");
    for (size_t i = 0; i < account->cost_count; i++) {
        json_object(json, NULL);
        json_string(json, "kind", finding_kind_names[account->costs[i].finding->kind]);
        json_string(json, "cause", cause_names[account->costs[i].finding->cause]);
        put_interval(json, account->costs[i].time);
        json_u64(json, "lost_ns", account->costs[i].lost_ns);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_time(struct json *json, const struct job_account *account) {
    json_double(json, "goodput", account_goodput(account));
    json_object(json, "time");
    put_uses(json, &account->all, true);
    json_end_object(json);
    json_object(json, "core_hours");
    for (enum use use = 0; use < USE_COUNT; use++)
        json_double(json, use_names[use], account_core_hours(account, account->all.ns[use]));
    json_end_object(json);
}

void job_account_put(struct json *json, const struct job_account *account) {
    json_string(json, "job_id", account->id[0] ? account->id : NULL);
    json_string(json, "namespace", account->namespace[0] ? account->namespace : NULL);
    json_u64(json, "uid", account->uid);
    json_u64(json, "cores", account->cores);
    json_u64(json, "restarts", account->restarts);
    put_interval(json, account->all.time);
    put_time(json, account);
    json_u64(json, "steps", account->steps);
    json_u64(json, "step_ns", account->step_ns);
    json_u64(json, "repeated_steps", account->repeated_steps);
    json_u64(json, "repeated_ns", account->repeated_ns);
    if (account->memory_bytes > 0)
        json_u64(json, "device_memory_bytes", account->memory_bytes);
    else
        json_string(json, "device_memory_bytes", NULL);
    json_string(json, "undecided", account->undecided);
    put_costs(json, account);
    put_timeline(json, account);
}

void host_account_put(struct json *json, const struct host_account *account) {
    json_string(json, "host", account->host);
    json_u64(json, "jobs", account->jobs);
    json_u64(json, "findings", account->findings);
    json_u64(json, "lost_ns", account->lost_ns);
    json_u64(json, "hardware_ns", account->blamed_ns[BLAME_HARDWARE]);
    json_u64(json, "code_ns", account->blamed_ns[BLAME_CODE]);
    json_u64(json, "unclear_ns", account->blamed_ns[BLAME_UNCLEAR]);
    json_double(json, "lost_core_hours", account->lost_core_hours);
}
