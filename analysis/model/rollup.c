/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/rollup.h"

#include "common/base/buffer.h"

#include <errno.h>
#include <math.h>

uint32_t rollup_bucket_of(uint64_t latency_ns) {
    return (uint32_t)(BUCKETS_PER_DOUBLING * log2((double)MAX(latency_ns, 1)));
}

void rollup_release(struct rollup *rollup) {
    free(rollup->buckets);
    *rollup = (struct rollup){0};
}

int rollup_add_bucket(struct rollup *rollup, struct bucket bucket) {
    size_t at = rollup->bucket_count;

    while (at > 0 && rollup->buckets[at - 1].number > bucket.number)
        at--;
    if (at > 0 && rollup->buckets[at - 1].number == bucket.number) {
        rollup->buckets[at - 1].count = saturating_add(rollup->buckets[at - 1].count, bucket.count);
        return 0;
    }
    if (ARRAY_RESERVE(rollup->buckets, rollup->bucket_capacity, rollup->bucket_count + 1) < 0)
        return -ENOMEM;
    memmove(rollup->buckets + at + 1, rollup->buckets + at, (rollup->bucket_count++ - at) * sizeof(bucket));
    rollup->buckets[at] = bucket;
    return 0;
}

int rollup_merge(struct rollup *rollup, const struct rollup *other) {
    int r = 0;

    if (rollup->count == 0 || execution_latency(&other->slowest) > execution_latency(&rollup->slowest))
        rollup->slowest = other->slowest;
    rollup->has_details = other->has_details && (rollup->has_details || rollup->count == 0);
    rollup->first_step = rollup->first_step != 0 ? rollup->first_step : other->first_step;
    rollup->last_step = other->last_step != 0 ? other->last_step : rollup->last_step;
    rollup->memory_bytes = MAX(rollup->memory_bytes, other->memory_bytes);
    rollup->restart = MAX(rollup->restart, other->restart);
    rollup->count = saturating_add(rollup->count, other->count);
    rollup->timeouts = saturating_add(rollup->timeouts, other->timeouts);
    rollup->device_ns = saturating_add(rollup->device_ns, other->device_ns);
    rollup->total_ns = saturating_add(rollup->total_ns, other->total_ns);
    rollup->latency_ns = saturating_add(rollup->latency_ns, other->latency_ns);
    for (enum part part = 0; part < PART_COUNT; part++)
        rollup->parts_ns[part] = saturating_add(rollup->parts_ns[part], other->parts_ns[part]);
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        rollup->details[detail] = saturating_add(rollup->details[detail], other->details[detail]);
    for (size_t i = 0; i < other->bucket_count && r == 0; i++)
        r = rollup_add_bucket(rollup, other->buckets[i]);
    return r;
}

int rollup_add(struct rollup *rollup, const struct execution *execution) {
    uint64_t latency_ns = execution_latency(execution);
    struct rollup one = {
        .count = 1,
        .timeouts = execution->timed_out,
        .device_ns = execution->device_ns,
        .total_ns = execution_total(execution),
        .latency_ns = latency_ns,
        .first_step = execution->timed_out ? 0 : execution->step,
        .last_step = execution->timed_out ? 0 : execution->step,
        .memory_bytes = execution->memory_bytes,
        .has_details = execution->has_details,
        .slowest = *execution,
        .buckets = &(struct bucket){rollup_bucket_of(latency_ns), 1},
        .bucket_count = 1,
    };

    memcpy(one.parts_ns, execution->parts_ns, sizeof(one.parts_ns));
    memcpy(one.details, execution->details, sizeof(one.details));
    return rollup_merge(rollup, &one);
}

static void scale(uint64_t *sums, size_t count, uint64_t part, uint64_t whole) {
    for (size_t i = 0; i < count; i++)
        sums[i] = share_of(sums[i], part, whole);
}

void rollup_scale(struct rollup *rollup, uint64_t count) {
    uint64_t whole = TAKE(rollup->count, count), so_far = 0, given = 0;

    if (count == whole)
        return;
    scale(&rollup->timeouts, 1, count, whole);
    scale(&rollup->device_ns, 1, count, whole);
    scale(&rollup->total_ns, 1, count, whole);
    scale(&rollup->latency_ns, 1, count, whole);
    scale(rollup->parts_ns, PART_COUNT, count, whole);
    scale(rollup->details, DETAIL_COUNT, count, whole);
    for (struct bucket *bucket = rollup->buckets; bucket < rollup->buckets + rollup->bucket_count; bucket++) {
        so_far = saturating_add(so_far, bucket->count);
        bucket->count = share_of(so_far, count, whole) - given;
        given += bucket->count;
    }
}

uint64_t rollup_percentile(const struct rollup *rollup, unsigned percent) {
    uint64_t most_ns = execution_latency(&rollup->slowest);
    double rank = ceil((double)rollup->count * percent / 100);

    for (size_t i = 0; i < rollup->bucket_count; i++)
        if ((rank -= (double)rollup->buckets[i].count) <= 0) {
            double middle_ns = exp2((rollup->buckets[i].number + 0.5) / BUCKETS_PER_DOUBLING);

            return middle_ns < (double)most_ns ? (uint64_t)middle_ns : most_ns;
        }
    return most_ns;
}

struct execution rollup_usual(const struct rollup *rollup) {
    struct execution usual = rollup->slowest;
    uint64_t others = saturating_sub(rollup->count, 1);

    if (others == 0)
        return usual;
    for (enum part part = 0; part < PART_COUNT; part++)
        usual.parts_ns[part] = saturating_sub(rollup->parts_ns[part], usual.parts_ns[part]) / others;
    if (execution_call_part(&usual) != execution_call_part(&rollup->slowest))
        usual.call = (struct text){0};
    usual.device_ns = saturating_sub(rollup->device_ns, usual.device_ns) / others;
    usual.submit_ns = usual.start_ns;
    usual.stop_ns = saturating_add(usual.start_ns, usual.device_ns);
    usual.finish_ns =
        MAX(usual.stop_ns,
            saturating_add(usual.start_ns,
                           saturating_sub(rollup->total_ns, execution_total(&rollup->slowest)) / others));
    usual.exec_id = EXEC_ID_NONE;
    usual.on_device |= usual.device_ns > 0;
    usual.has_gap = true;
    usual.timed_out = false;
    return usual;
}
