/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/facts.h"

#include "common/base/clock.h"

static bool usage_tells_of_throttling(const char *figures) {
    _Static_assert(USAGE_THROTTLED == 0, "it is the first");
    return strcspn(figures, ",") > 0;
}

/* A job could otherwise charge the hardware with its own fault. */
static bool is_for_a_job_to_say(const struct region *region, const struct fact *fact) {
    if (fact->kind == FACT_USAGE)
        return fact->nc_idx == FACT_NO_CORE && !usage_tells_of_throttling(fact->usage.figures);
    return fact->kind != FACT_DRIVER && fact->kind != FACT_LOSS &&
           fact->nc_idx < (int32_t)region->geometry.core_count;
}

/* One of a later release's kinds is passed over. */
static bool take(const struct region *region, struct text json, struct buffer *scratch,
                 struct fact_list *list) {
    struct error ignored;
    struct fact fact;
    int r = fact_read(json, scratch, &fact, &ignored);

    /* An allocation may fail because there is no such core. */
    if (r > 0 && fact.kind == FACT_FAILURE && fact.nc_idx >= (int32_t)region->geometry.core_count)
        fact.nc_idx = FACT_NO_CORE;
    return r == 0 || (r > 0 && is_for_a_job_to_say(region, &fact) && fact_list_add(list, &fact) == 0);
}

uint64_t facts_collect(const struct region *region, struct fact_reader *reader, struct fact_list *list) {
    CLEANUP(buffer_release) struct buffer scratch = {0};
    uint64_t head = ring_head(&region->facts), before = list->lost;
    char json[FACT_SIZE_MAX];
    size_t size;

    while (reader->ticket <= head && (size = region_read_fact(region, reader, json)) > 0)
        list->lost += !take(region, (struct text){json, size}, &scratch, list);

    /* Nothing is sent more often than once a microsecond. */
    uint64_t lost = TAKE(reader->lost, 0);
    list->lost += lost <= clock_ns(CLOCK_MONOTONIC) / 1000 ? lost : 1;
    return list->lost - before;
}
