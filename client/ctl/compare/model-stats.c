/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/compare/model-stats.h"

#include "common/base/hash.h"

#include <errno.h>
#include <math.h>

/* Where the time went in the executions of one bucket of latency. */
struct band {
    uint32_t bucket;
    enum part call_part;
    char call[64];
    uint64_t count;
    uint64_t least_ns; /* latency */
    uint64_t most_ns;
    double parts_ns[TAIL_PARTS];
    UT_hash_handle hh;
};

const char *tail_part_key(unsigned part) {
    return part < PART_COUNT ? part_keys[part] : part == TAIL_LOAD ? detail_keys[DETAIL_LOAD] : "queued_ns";
}

const char *tail_part_phrase(unsigned part) {
    return part < PART_COUNT ? part_phrases[part] : part == TAIL_LOAD ? "loading models" : "the queue";
}

void model_stats_release(struct model_stats *stats) {
    rollup_release(&stats->sum);
    HASH_RELEASE(stats->bands, free);
}

static struct band *find_band(const struct model_stats *stats, uint32_t bucket) {
    struct band *band;

    HASH_FIND(hh, stats->bands, &bucket, sizeof(bucket), band);
    return band;
}

static struct band *make_band(struct model_stats *stats, uint32_t bucket) {
    struct band *band = find_band(stats, bucket);

    if (!band && (band = calloc(1, sizeof(*band)))) {
        band->bucket = bucket;
        band->least_ns = UINT64_MAX;
        HASH_ADD(hh, stats->bands, bucket, sizeof(bucket), band);
        if (!HASH_ADDED(band))
            free(TAKE_PTR(band));
    }
    return band;
}

static int add_to_band(struct model_stats *stats, const struct execution *execution) {
    uint64_t left_ns = execution_latency(execution), load_ns = execution_load(execution);
    struct band *band = make_band(stats, rollup_bucket_of(left_ns));
    const struct execution rest = without_load(execution);

    if (!band)
        return -ENOMEM;
    band->least_ns = MIN(band->least_ns, left_ns);
    band->most_ns = MAX(band->most_ns, left_ns);
    for (enum part part = 0; part < PART_CODE; part++) {
        band->parts_ns[part] += (double)rest.parts_ns[part];
        left_ns = saturating_sub(left_ns, rest.parts_ns[part]);
    }
    band->parts_ns[TAIL_LOAD] += (double)load_ns;
    band->parts_ns[TAIL_QUEUE] += (double)saturating_sub(left_ns, load_ns);
    if (band->count++ == 0 && rest.call.size > 0) {
        band->call_part = execution_call_part(&rest);
        text_printable(band->call, sizeof(band->call), rest.call);
    }
    return 0;
}

int model_stats_add(struct model_stats *stats, const struct execution *execution) {
    int r = rollup_add(&stats->sum, execution);

    return r < 0 ? r : add_to_band(stats, execution);
}

int model_stats_add_rollup(struct model_stats *stats, const struct rollup *rollup) {
    const struct execution slowest = slowest_with_load(rollup);
    int r = rollup_merge(&stats->sum, rollup);

    return r < 0 ? r : add_to_band(stats, &slowest);
}

int model_stats_merge(struct model_stats *stats, const struct model_stats *other) {
    for (const struct band *from = other->bands; from; from = from->hh.next) {
        struct band *band = make_band(stats, from->bucket);

        if (!band)
            return -ENOMEM;
        if (band->count == 0) {
            band->call_part = from->call_part;
            memcpy(band->call, from->call, sizeof(band->call));
        }
        band->count += from->count;
        band->least_ns = MIN(band->least_ns, from->least_ns);
        band->most_ns = MAX(band->most_ns, from->most_ns);
        for (unsigned part = 0; part < TAIL_PARTS; part++)
            band->parts_ns[part] += from->parts_ns[part];
    }
    loads_merge(&stats->loads, &other->loads);
    return rollup_merge(&stats->sum, &other->sum);
}

double model_stats_mean(const struct model_stats *stats, enum part part) {
    double sum = 0;

    for (enum part each = 0; each < PART_COUNT; each++)
        sum += part == each || part == PART_COUNT ? (double)stats->sum.parts_ns[each] : 0;
    return sum / (double)MAX(stats->sum.count, 1);
}

/* A bucket is too wide to hold against a limit. Where all its executions were seen, they narrow it. */
uint64_t model_stats_percentile(const struct model_stats *stats, unsigned percent) {
    uint64_t rough_ns = rollup_percentile(&stats->sum, percent);
    uint64_t rank = (uint64_t)ceil((double)stats->sum.count * percent / 100);

    for (size_t i = 0; i < stats->sum.bucket_count; i++) {
        const struct bucket *bucket = &stats->sum.buckets[i];
        const struct band *band = find_band(stats, bucket->number);

        if (rank <= bucket->count)
            return band && band->count == bucket->count
                       ? band->least_ns + share_of(band->most_ns - band->least_ns, rank - 1, band->count - 1)
                       : rough_ns;
        rank -= bucket->count;
    }
    return rough_ns;
}

/* A stored execution is rounded, and may so have left its bucket for the next. */
static const struct band *band_for(const struct model_stats *stats, uint32_t bucket) {
    const struct band *band = find_band(stats, bucket);

    if (!band)
        band = find_band(stats, bucket + 1);
    return band ? band : find_band(stats, bucket - 1);
}

struct tail model_stats_tail(const struct model_stats *stats) {
    uint64_t left = MAX(stats->sum.count / 100, 1), taken = 0;
    double call_ns[TAIL_PARTS] = {0};
    struct tail tail = {0};

    for (size_t i = stats->sum.bucket_count; i-- > 0 && left > 0;) {
        const struct band *band = band_for(stats, stats->sum.buckets[i].number);
        uint64_t count = MIN(left, stats->sum.buckets[i].count);

        left -= count;
        if (!band)
            continue;
        taken += count;

        double weight = (double)count / (double)band->count;
        for (unsigned part = 0; part < TAIL_PARTS; part++)
            tail.parts_ns[part] += weight * band->parts_ns[part];
        if (band->call[0] && weight * band->parts_ns[band->call_part] > call_ns[band->call_part]) {
            call_ns[band->call_part] = weight * band->parts_ns[band->call_part];
            tail.calls[band->call_part] = band->call;
        }
    }
    for (unsigned part = 0; part < TAIL_PARTS; part++) {
        tail.parts_ns[part] /= (double)MAX(taken, 1);
        tail.latency_ns += tail.parts_ns[part];
    }
    return tail;
}
