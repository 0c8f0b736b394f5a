/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/account/claims.h"

/* Of one claim of one job: a checkpoint every five minutes for a month. Past this, neighbours are joined. */
#define CLAIMED_MAX 8192U
/* History rounds to microseconds. */
#define TOUCHING_NS (4 * NS_PER_US)

void claim_table_release(struct claim_table *table) {
    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
        free(table->by_claim[claim].items);
    *table = (struct claim_table){0};
}

/* Claims */

static uint64_t space_between(struct interval a, struct interval b) {
    return saturating_sub(MAX(a.start_ns, b.start_ns), MIN(a.stop_ns, b.stop_ns));
}

static void join(struct claimed *to, const struct claimed *other) {
    uint64_t space_ns = space_between(to->time, other->time);
    uint64_t sum_ns = saturating_add(to->job_ns, other->job_ns);

    interval_widen(&to->time, other->time);
    to->job_ns = MIN(saturating_add(sum_ns, sum_ns > 0 && space_ns <= TOUCHING_NS ? space_ns : 0),
                     interval_length(to->time));
    to->core_ns = saturating_add(to->core_ns, other->core_ns);
}

static int by_start(const void *left, const void *right) {
    return COMPARE(((const struct claimed *)left)->time.start_ns,
                   ((const struct claimed *)right)->time.start_ns);
}

static void join_within(struct claims *claims, uint64_t space_ns) {
    size_t kept = 1;

    for (size_t i = 1; i < claims->count; i++)
        if (space_between(claims->items[kept - 1].time, claims->items[i].time) <= space_ns)
            join(&claims->items[kept - 1], &claims->items[i]);
        else
            claims->items[kept++] = claims->items[i];
    claims->merged = claims->count = kept;
}

static void merge(struct claims *claims) {
    if (claims->count == 0)
        return;
    qsort(claims->items, claims->count, sizeof(*claims->items), by_start);
    join_within(claims, TOUCHING_NS);
    for (uint64_t space_ns = NS_PER_MS; claims->count > CLAIMED_MAX; space_ns *= 2)
        join_within(claims, space_ns);
}

int claims_add(struct claims *claims, struct claimed claimed) {
    if (interval_length(claimed.time) == 0)
        return 0;
    if (claims->count > 0 &&
        space_between(claims->items[claims->count - 1].time, claimed.time) <= TOUCHING_NS) {
        join(&claims->items[claims->count - 1], &claimed);
        return 0;
    }
    if (claims->count >= 2 * claims->merged + 8)
        merge(claims);
    if (ARRAY_RESERVE(claims->items, claims->capacity, claims->count + 1) < 0)
        return -ENOMEM;
    claims->items[claims->count++] = claimed;
    return 0;
}

int claim_table_add(struct claim_table *table, enum claim claim, struct interval time) {
    return claims_add(&table->by_claim[claim], (struct claimed){time, .job_ns = interval_length(time)});
}

/* The rule */

static const enum claim reasons[] = {CLAIM_CHECKPOINT, CLAIM_COMPILER, CLAIM_LOAD, CLAIM_IDLE};

/* Ranks that are done first wait for the rest. Spread over two stretches, their sums would not fill either.
 */
static void absorb(struct claims *reason, struct claims *waits) {
    for (size_t i = 0, at = 0; i < waits->count && at < reason->count;) {
        struct claimed *wait = &waits->items[i], *into = &reason->items[at];

        if (interval_overlap(wait->time, into->time) >= interval_length(wait->time) / 8 * 7)
            into->core_ns = saturating_add(into->core_ns, TAKE(wait->core_ns, 0));
        if (wait->time.stop_ns < into->time.stop_ns)
            i++;
        else
            at++;
    }
}

static void put_in_order(struct claim_table *table) {
    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
        merge(&table->by_claim[claim]);
    for (size_t i = 0; i < ELEMENTSOF(reasons); i++)
        for (enum claim claim = MAX(reasons[i] + 1, CLAIM_IDLE); claim <= CLAIM_WAIT; claim++)
            absorb(&table->by_claim[reasons[i]], &table->by_claim[claim]);
}

struct sweep {
    const struct claim_table *table;
    size_t next[CLAIM_COUNT]; /* the first of each that has not ended */
    size_t cores;
};

/* The one that holds the start of `time`, or NULL. Cuts the time short where that changes. */
static const struct claimed *claimed_at(struct sweep *sweep, enum claim claim, struct interval *time) {
    const struct claims *claims = &sweep->table->by_claim[claim];
    size_t *next = &sweep->next[claim];

    while (*next < claims->count && claims->items[*next].time.stop_ns <= time->start_ns)
        ++*next;
    if (*next == claims->count)
        return NULL;

    const struct claimed *claimed = &claims->items[*next];
    bool has_begun = claimed->time.start_ns <= time->start_ns;
    time->stop_ns = MIN(time->stop_ns, has_begun ? claimed->time.stop_ns : claimed->time.start_ns);
    return has_begun ? claimed : NULL;
}

/* USE_COUNT if it gets nothing. */
static enum use use_of(enum claim claim, const struct claimed *const *present) {
    static const enum use uses[CLAIM_COUNT] = {
        [CLAIM_HANG] = USE_HANG,
        [CLAIM_CHECKPOINT] = USE_CHECKPOINT,
        [CLAIM_COMPILER] = USE_COMPILE,
        [CLAIM_STARTUP] = USE_STARTUP,
        [CLAIM_RESTART] = USE_RESTART,
        [CLAIM_UNKNOWN] = USE_UNKNOWN,
        [CLAIM_LOAD] = USE_COMPILE,
        [CLAIM_IDLE] = USE_IDLE,
        [CLAIM_STALL] = USE_UNKNOWN,
        [CLAIM_WAIT] = USE_COUNT,
        [CLAIM_BETWEEN_REQUESTS] = USE_IDLE,
        [CLAIM_REPEATED] = USE_RESTART,
        [CLAIM_WORK] = USE_PRODUCTIVE,
    };

    for (size_t i = 0; i < ELEMENTSOF(reasons) && claim >= CLAIM_IDLE && claim <= CLAIM_WAIT; i++)
        if (present[reasons[i]])
            return uses[reasons[i]];
    return uses[claim];
}

static struct time_slice next_slice(struct sweep *sweep, struct interval time, uint64_t *repeated_ns) {
    const struct claimed *present[CLAIM_COUNT];
    struct time_slice slice = {.time = time};

    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
        present[claim] = claimed_at(sweep, claim, &slice.time);

    uint64_t length_ns = interval_length(slice.time), left_ns = length_ns;
    for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
        const struct claimed *each = present[claim];

        if (!each || use_of(claim, present) == USE_COUNT)
            continue;

        uint64_t ns =
            MIN(left_ns, share_of(length_ns, saturating_add(each->job_ns, each->core_ns / sweep->cores),
                                  interval_length(each->time)));
        slice.ns[use_of(claim, present)] += ns;
        *repeated_ns += claim == CLAIM_REPEATED ? ns : 0;
        left_ns -= ns;
    }
    slice.ns[USE_UNKNOWN] += left_ns;
    return slice;
}

int claim_table_resolve(struct claim_table *table, struct interval time, const struct width *widths,
                        size_t width_count, struct slices *ret) {
    struct sweep sweep = {table, .cores = 1};

    put_in_order(table);
    for (size_t next = 0; time.start_ns < time.stop_ns;
         time.start_ns = ret->items[ret->count++].time.stop_ns) {
        for (; next < width_count && widths[next].since_ns <= time.start_ns; next++)
            sweep.cores = MAX(widths[next].cores, 1);
        if (ARRAY_RESERVE(ret->items, ret->capacity, ret->count + 1) < 0)
            return -ENOMEM;
        ret->items[ret->count] = next_slice(&sweep, time, &ret->repeated_ns);
    }
    return 0;
}

/* Slices */

static uint64_t part_within(const struct time_slice *slice, struct interval time, enum use use) {
    return share_of(slice->ns[use], interval_overlap(slice->time, time), interval_length(slice->time));
}

uint64_t slices_sum(const struct slices *slices, struct interval time, enum use use) {
    uint64_t sum_ns = 0;

    for (size_t i = 0; i < slices->count; i++)
        sum_ns += part_within(&slices->items[i], time, use);
    return sum_ns;
}

int slices_cut(struct slices *slices, uint64_t time_ns) {
    size_t i = 0;

    while (i < slices->count && slices->items[i].time.stop_ns <= time_ns)
        i++;
    if (i == slices->count || slices->items[i].time.start_ns >= time_ns)
        return 0;
    if (ARRAY_RESERVE(slices->items, slices->capacity, slices->count + 1) < 0)
        return -ENOMEM;

    struct time_slice *head = &slices->items[i], *tail = head + 1;
    uint64_t length_ns = interval_length(head->time), sum_ns = 0, given_ns = 0;
    memmove(tail, head, (slices->count++ - i) * sizeof(*head));
    head->time.stop_ns = tail->time.start_ns = time_ns;
    for (enum use use = 0; use < USE_COUNT; given_ns += head->ns[use++]) {
        sum_ns += tail->ns[use];
        head->ns[use] = share_of(sum_ns, interval_length(head->time), length_ns) - given_ns;
        tail->ns[use] -= head->ns[use];
    }
    return 0;
}

static uint64_t move_to_slow(struct slices *slices, struct interval time, enum use use, uint64_t ns) {
    uint64_t whole_ns = slices_sum(slices, time, use), moved_ns = 0;

    for (struct time_slice *each = slices->items; whole_ns > 0 && each < slices->items + slices->count;
         each++) {
        uint64_t own_ns = MIN(share_of(part_within(each, time, use), ns, whole_ns), ns - moved_ns);

        each->ns[use] -= own_ns;
        each->ns[USE_SLOW] += own_ns;
        moved_ns += own_ns;
    }
    return moved_ns;
}

/* If idleness is much of the loss, the loss came as pauses, and those must not count twice. */
uint64_t slices_slow_down(struct slices *slices, struct interval time, uint64_t ns) {
    uint64_t idle_ns = slices_sum(slices, time, USE_IDLE);
    uint64_t moved_ns = idle_ns >= ns / 2 && idle_ns / 2 <= ns ? move_to_slow(slices, time, USE_IDLE, ns) : 0;

    return moved_ns + move_to_slow(slices, time, USE_PRODUCTIVE, ns - moved_ns);
}

static bool are_alike(const struct time_slice *a, const struct time_slice *b) {
    for (enum use use = 0; use < USE_COUNT; use++)
        if (a->ns[use] == interval_length(a->time))
            return b->ns[use] == interval_length(b->time);
    return false;
}

static void join_slices(struct slices *slices, uint64_t short_ns) {
    size_t kept = MIN(slices->count, 1);

    for (size_t i = 1; i < slices->count; i++) {
        struct time_slice *last = &slices->items[kept - 1], *each = &slices->items[i];

        if (!are_alike(last, each) && interval_length(each->time) >= short_ns / 8 &&
            MAX(interval_length(last->time), interval_length(each->time)) >= short_ns) {
            slices->items[kept++] = *each;
            continue;
        }
        last->time.stop_ns = each->time.stop_ns;
        for (enum use use = 0; use < USE_COUNT; use++)
            last->ns[use] += each->ns[use];
    }
    slices->count = kept;
}

void slices_thin_out(struct slices *slices) {
    join_slices(slices, 0);
    for (uint64_t short_ns = NS_PER_MS; slices->count > TIMELINE_SLICES_MAX; short_ns *= 2)
        join_slices(slices, short_ns);
    ARRAY_SHRINK(slices->items, slices->capacity, slices->count + 1);
}
