/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/history/gaps.h"

#include "history/notes.h"

#include <stdio.h>

/* Past this, a gap widens the last. */
#define GAPS_MAX 1024U

struct gap {
    char host[sizeof(ORIGIN_UNKNOWN.host)];
    struct owner owner;
    char job_id[sizeof(ORIGIN_UNKNOWN.job_id)];
    struct interval time;
    char reason[256];
};

static bool is_neighbour(const struct gap *a, const struct gap *b) {
    return a->time.start_ns <= saturating_add(b->time.stop_ns, NS_PER_SEC) &&
           b->time.start_ns <= saturating_add(a->time.stop_ns, NS_PER_SEC) && streq(a->reason, b->reason) &&
           streq(a->host, b->host) && owner_compare(a->owner, b->owner) == 0;
}

/* A clock that was set back meanwhile gives the two ends the wrong way round. */
void gap_list_add(struct gap_list *list, const char *host, struct owner owner, const char *job_id,
                  struct interval time, const char *reason) {
    struct gap gap = {.owner = owner, .time = {MIN(time.start_ns, time.stop_ns - 1), time.stop_ns}};
    size_t left = list->count;

    snprintf(gap.host, sizeof(gap.host), "%s", host);
    snprintf(gap.job_id, sizeof(gap.job_id), "%s", job_id);
    snprintf(gap.reason, sizeof(gap.reason), "%s", reason);
    while (left > 0 && list->count < GAPS_MAX && !is_neighbour(&list->items[left - 1], &gap))
        left--;
    if (left > 0)
        interval_widen(&list->items[left - 1].time, gap.time);
    else if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) == 0)
        list->items[list->count++] = gap;
}

uint64_t gap_list_put(struct gap_list *list, struct batch *batch) {
    uint64_t earliest_ns = UINT64_MAX;

    for (size_t i = 0; i < list->count; i++) {
        const struct gap *gap = &list->items[i];
        struct buffer *out = batch_lines(batch, gap->host, gap->owner, TABLE_INCIDENTS, gap->time.stop_ns);

        if (out)
            note_put_gap(out, gap->time, gap->job_id, gap->reason);
        earliest_ns = MIN(earliest_ns, gap->time.start_ns);
    }
    list->count = 0;
    return earliest_ns;
}

void gap_list_release(struct gap_list *list) {
    free(list->items);
    *list = (struct gap_list){0};
}
