/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/finding.h"

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_HANG] = "hang",
    [FINDING_CRASH] = "crash",
    [FINDING_STRAGGLER] = "straggler",
    [FINDING_SLOWDOWN] = "slowdown",
    [FINDING_NUMERICAL_ERROR] = "numerical_error",
    [FINDING_UNFINISHED] = "unfinished",
    [FINDING_PAUSE] = "pause",
    [FINDING_UNEVEN] = "uneven",
    [FINDING_HARDWARE_ERROR] = "hardware_error",
    [FINDING_IMBALANCE] = "imbalance",
    [FINDING_UNDECIDED] = "undecided",
};

const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_DEVICE] = "device",
    [CAUSE_NETWORK] = "network",
    [CAUSE_RECOMPILE] = "recompile",
};

const char *const side_names[] = {[SIDE_UNKNOWN] = NULL, [SIDE_HOST] = "host", [SIDE_DEVICE] = "device"};

void finding_release(struct finding *finding) {
    free(finding->culprits.items);
    free(finding->waiting.items);
    free(finding->bottleneck.items);
    free(finding->hosts.items);
    free(finding->unseen);
    buffer_release(&finding->message);
    buffer_release(&finding->advice);
}

void verdict_release(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->count; i++)
        finding_release(&verdict->findings[i]);
    free(verdict->findings);
    *verdict = (struct verdict){0};
}
