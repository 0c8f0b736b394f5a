/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/fact-list.h"

#include "common/shm/layout.h"

#include <errno.h>

/* For the process, and for each of its cores. */
static const size_t kept_max[FACT_KIND_COUNT] = {
    [FACT_DRIVER] = 1,  [FACT_EXIT] = 1,   [FACT_KILL] = 4,     [FACT_FAILURE] = 8, [FACT_TIMEOUT] = 1,
    [FACT_MEMORY] = 16, [FACT_PAUSE] = 16, [FACT_THREAD] = 256, [FACT_STACK] = 1,   [FACT_LIBNRT] = 1,
};

/* The facts of one kind and core. */
struct run {
    size_t begin;
    size_t end;
};

/* The ranks of a job are mostly in the same place, so lists may share a stack. */
struct shared_stack {
    size_t users;
    char text[];
};

static struct shared_stack *shared_stack_of(const struct fact *fact) {
    return CONTAINER_OF(fact->stack.data, struct shared_stack, text);
}

static char *copy_stack(struct text stack) {
    struct shared_stack *shared = malloc(sizeof(*shared) + stack.size);

    if (!shared)
        return NULL;
    shared->users = 1;
    return memcpy(shared->text, stack.data, stack.size);
}

static void drop_stack(const struct fact *fact) {
    if (fact->stack.data && --shared_stack_of(fact)->users == 0)
        free(shared_stack_of(fact));
}

void fact_list_compact(struct fact_list *list, const struct fact_list *neighbour) {
    ARRAY_SHRINK(list->items, list->capacity, list->count);
    for (size_t i = 0; i < MIN(list->count, neighbour->count); i++) {
        struct fact *own = &list->items[list->count - 1 - i];
        const struct fact *other = &neighbour->items[neighbour->count - 1 - i];

        if (own->stack.size > 0 && text_equal(own->stack, other->stack)) {
            shared_stack_of(other)->users++;
            drop_stack(own);
            own->stack = other->stack;
        }
    }
}

void fact_list_release(struct fact_list *list) {
    for (size_t i = 0; i < list->count; i++)
        drop_stack(&list->items[i]);
    free(list->items);
    usage_log_release(&list->usage);
    *list = (struct fact_list){0};
}

static size_t count_before(const struct fact_list *list, enum fact_kind kind, int64_t nc_idx) {
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct fact *fact = &list->items[middle];

        if (fact->kind != kind ? fact->kind < kind : fact->nc_idx < nc_idx)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct run run_of(const struct fact_list *list, enum fact_kind kind, int32_t nc_idx) {
    return (struct run){count_before(list, kind, nc_idx), count_before(list, kind, (int64_t)nc_idx + 1)};
}

const struct fact *fact_list_last(const struct fact_list *list, enum fact_kind kind, int32_t nc_idx) {
    struct run run = run_of(list, kind, nc_idx);

    return run.end > run.begin ? &list->items[run.end - 1] : NULL;
}

/* What tells apart two facts of one kind and core that began together. */
static uint64_t subject_of(const struct fact *fact) {
    switch (fact->kind) {
    case FACT_KILL:
        return (uint64_t)fact->kill.sender << 32 | fact->kill.signal;
    case FACT_FAILURE:
        return (uint64_t)fact->failure.call << 32 | fact->failure.status;
    case FACT_THREAD:
        return (uint64_t)fact->thread.pid << 32 | fact->thread.tid;
    default:
        return 0;
    }
}

static bool is_same(const struct fact *a, const struct fact *b) {
    return a->time.start_ns == b->time.start_ns && subject_of(a) == subject_of(b);
}

static bool comes_before(const struct fact *a, const struct fact *b) {
    if (a->time.stop_ns != b->time.stop_ns)
        return a->time.stop_ns < b->time.stop_ns;
    /* Of one look, the threads with the lowest ids are the last to go. */
    return subject_of(a) != subject_of(b) ? subject_of(a) > subject_of(b)
                                          : a->time.start_ns < b->time.start_ns;
}

static void remove_at(struct fact_list *list, size_t index) {
    drop_stack(&list->items[index]);
    list->count--;
    memmove(&list->items[index], &list->items[index + 1], (list->count - index) * sizeof(*list->items));
}

void fact_list_forget(struct fact_list *list, enum fact_kind kind) {
    for (size_t i = list->count; i-- > 0;)
        if (list->items[i].kind == kind)
            remove_at(list, i);
}

/* The reading, neither the first nor the last, whose going leaves the shortest gap. */
static size_t least_missed(const struct fact_list *list, struct run run) {
    uint64_t shortest = UINT64_MAX;
    size_t best = run.begin + 1;

    for (size_t i = run.begin + 1; i + 1 < run.end; i++) {
        uint64_t gap = list->items[i + 1].time.stop_ns - list->items[i - 1].time.stop_ns;

        if (gap < shortest) {
            shortest = gap;
            best = i;
        }
    }
    return best;
}

static size_t stack_bytes(const struct fact_list *list, struct run run) {
    size_t bytes = 0;

    for (size_t i = run.begin; i < run.end; i++)
        bytes += list->items[i].stack.size;
    return bytes;
}

static void drop(struct fact_list *list, size_t index, struct run *run) {
    const struct fact *fact = &list->items[index];

    /* An older one has had its day, but this is missing from the latest look. */
    list->lost += fact->kind == FACT_THREAD && fact->time.stop_ns == list->items[run->end - 1].time.stop_ns;
    remove_at(list, index);
    run->end--;
}

static void keep_within_limits(struct fact_list *list, enum fact_kind kind, struct run run) {
    if (run.end - run.begin > kept_max[kind])
        drop(list, kind == FACT_MEMORY ? least_missed(list, run) : run.begin, &run);
    while (kind == FACT_THREAD && run.end > run.begin && stack_bytes(list, run) > LOOK_STACK_BYTES_MAX)
        drop(list, run.begin, &run);
}

/* The limits rest on this. */
static bool is_well_formed(const struct fact *fact) {
    bool may_have_core = fact->kind == FACT_DRIVER || fact->kind == FACT_FAILURE ||
                         fact->kind == FACT_MEMORY || fact->kind == FACT_USAGE;

    return (fact->nc_idx == FACT_NO_CORE || (may_have_core && (uint32_t)fact->nc_idx < CORES_MAX)) &&
           (fact->stack.size == 0 || fact->kind == FACT_THREAD || fact->kind == FACT_STACK ||
            fact->kind == FACT_SAMPLES);
}

static int insert(struct fact_list *list, const struct fact *fact, struct run run) {
    char *stack = NULL;
    size_t at = run.end;

    if (ARRAY_RESERVE(list->items, list->capacity, list->count + 1) < 0 ||
        (fact->stack.size > 0 && !(stack = copy_stack(fact->stack))))
        return -ENOMEM;
    while (at > run.begin && comes_before(fact, &list->items[at - 1]))
        at--;
    memmove(&list->items[at + 1], &list->items[at], (list->count++ - at) * sizeof(*list->items));
    list->items[at] = *fact;
    list->items[at].stack.data = stack;
    return 0;
}

static int fold(struct fact_list *list, const struct fact *fact) {
    int r = usage_log_add_fact(&list->usage, fact);

    list->lost += r == -EBADMSG;
    return r == -EBADMSG ? 0 : r;
}

int fact_list_add(struct fact_list *list, const struct fact *fact) {
    struct run run = run_of(list, fact->kind, fact->nc_idx);

    if (fact->kind == FACT_LOSS) {
        list->lost = MAX(list->lost, fact->loss.count);
        return 0;
    }
    if (!is_well_formed(fact)) {
        list->lost++;
        return 0;
    }
    if (fact->kind == FACT_USAGE || fact->kind == FACT_SAMPLES)
        return fold(list, fact);
    for (size_t i = run.begin; i < run.end; i++)
        if (is_same(&list->items[i], fact)) {
            if (list->items[i].time.stop_ns > fact->time.stop_ns)
                return 0;
            remove_at(list, i);
            run.end--;
            break;
        }
    if (insert(list, fact, run) < 0)
        return -ENOMEM;
    run.end++;
    keep_within_limits(list, fact->kind, run);
    return 0;
}
