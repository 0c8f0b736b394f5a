/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/finding.h"

#include "analysis/model/places.h"

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_HANG] = "hang",
    [FINDING_CRASH] = "crash",
    [FINDING_STRAGGLER] = "straggler",
    [FINDING_SLOWDOWN] = "slowdown",
    [FINDING_NUMERICAL_ERROR] = "numerical_error",
    [FINDING_OUT_OF_MEMORY] = "out_of_memory",
    [FINDING_UNFINISHED] = "unfinished",
    [FINDING_PAUSE] = "pause",
    [FINDING_UNEVEN] = "uneven",
    [FINDING_HARDWARE_ERROR] = "hardware_error",
    [FINDING_IMBALANCE] = "imbalance",
    [FINDING_UNDECIDED] = "undecided",
    [FINDING_SILENT] = "silent",
    [FINDING_MEMORY_GROWTH] = "memory_growth",
};

const char *const cause_names[CAUSE_COUNT] = {
    [CAUSE_ABSENT] = "absent",
    [CAUSE_DESYNC] = "desync",
    [CAUSE_EXITED] = "exited",
    [CAUSE_IDLE] = "idle",
    [CAUSE_HARDWARE] = "hardware",
    [CAUSE_SIGNAL] = "signal",
    [CAUSE_EXIT_STATUS] = "exit_status",
    [CAUSE_OOM_KILL] = "oom_kill",
    [CAUSE_COMPILE] = "compile",
    [CAUSE_CHECKPOINT] = "checkpoint",
    [CAUSE_LOAD] = "load",
    [CAUSE_DECLARED] = "declared",
    [CAUSE_DEVICE] = "device",
    [CAUSE_NETWORK] = "network",
    [CAUSE_RECOMPILE] = "recompile",
    [CAUSE_THROTTLED] = "throttled",
    [CAUSE_CPU_WAIT] = "cpu_wait",
    [CAUSE_CPU_QUOTA] = "cpu_quota",
    [CAUSE_IO] = "io",
    [CAUSE_PAGE_FAULTS] = "page_faults",
    [CAUSE_GC] = "gc",
    [CAUSE_CODE] = "code",
};

const char *const side_names[] = {[SIDE_UNKNOWN] = NULL, [SIDE_HOST] = "host", [SIDE_DEVICE] = "device"};

void finding_release(struct finding *finding) {
    free(finding->culprits.items);
    free(finding->waiting.items);
    free(finding->bottleneck.items);
    free(finding->hosts.items);
    free(finding->unseen);
    free(finding->stop.rows);
    buffer_release(&finding->places);
    buffer_release(&finding->message);
    buffer_release(&finding->advice);
}

void verdict_release(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->count; i++)
        finding_release(&verdict->findings[i]);
    free(verdict->findings);
    *verdict = (struct verdict){0};
}

int core_list_add(struct core_list *list, const struct core *core) {
    if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0)
        return -ENOMEM;
    list->items[list->count++] = core;
    return 0;
}

int finding_add_unseen(struct finding *finding, int32_t rank) {
    if (ARRAY_RESERVE(finding->unseen, finding->unseen_capacity, finding->unseen_count + 1) < 0)
        return -ENOMEM;
    finding->unseen[finding->unseen_count++] = rank;
    return 0;
}

static bool copy_list(struct core_list *to, const struct core_list *from, core_map *map, void *context) {
    for (size_t i = 0; i < from->count; i++) {
        const struct core *core = map ? map(context, from->items[i]) : from->items[i];

        if (core && core_list_add(to, core) < 0)
            return false;
    }
    return true;
}

static bool copy_text(struct buffer *to, const struct buffer *from) {
    buffer_append(to, (struct text){from->data, from->size + 1});
    to->size -= !to->failed;
    return !to->failed;
}

int finding_copy(struct finding *to, const struct finding *from, core_map *map, void *context) {
    const struct attribution *why = &from->slow.delays->why;

    finding_release(to);
    *to = (struct finding){
        .kind = from->kind,
        .cause = from->cause,
        .side = from->side,
        .subject = map ? map(context, from->subject) : from->subject,
        .since_ns = from->since_ns,
        .until_ns = from->until_ns,
        .duration_ns = from->duration_ns,
        .slowdown = from->slowdown,
        .slow = {.is_bound = from->slow.is_bound, .step_ns = from->slow.step_ns},
    };
    to->slow.delays->why =
        (struct attribution){.is_certain = why->is_certain, .ns = why->ns, .usual_ns = why->usual_ns};

    bool copied = copy_list(&to->culprits, &from->culprits, map, context) &&
                  copy_list(&to->waiting, &from->waiting, map, context) &&
                  copy_list(&to->bottleneck, &from->bottleneck, map, context) &&
                  copy_list(&to->hosts, &from->hosts, map, context) &&
                  copy_text(&to->message, &from->message) && copy_text(&to->advice, &from->advice);
    for (size_t i = 0; copied && i < from->unseen_count; i++)
        copied = finding_add_unseen(to, from->unseen[i]) == 0;
    if (from->places.size > 0)
        buffer_append(&to->places, buffer_text(&from->places));
    else if (map || why->call)
        put_culprit_places(&(struct json){.out = &to->places}, NULL, from->culprits.items,
                           from->culprits.count, &from->stop, &from->slow);
    return copied && !to->places.failed ? 0 : -ENOMEM;
}
