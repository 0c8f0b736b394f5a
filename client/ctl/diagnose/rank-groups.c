/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/rank-groups.h"

#include "analysis/model/places.h"

/* What is given up, in turn, to have fewer groups. */
enum grain {
    GRAIN_MODEL,
    GRAIN_STACK,
    GRAIN_STATE,
};

struct entry {
    const struct stop_row *row;
    struct {
        uint64_t standing, posture, cause, ending, signal, exit_status, status, timed_out, wait, model, op_id;
    } numbers;
    struct text call;
    struct text stack;
    struct text stack_key;
};

static int compare_texts(struct text a, struct text b) {
    return a.size != b.size || a.size == 0 ? COMPARE(a.size, b.size) : memcmp(a.data, b.data, a.size);
}

static struct entry entry_of(const struct stop_row *row, enum grain grain) {
    const struct rank_state *state = &row->state;
    const struct fact *exit = fact_list_last(&row->core->process->facts, FACT_EXIT, FACT_NO_CORE);
    const struct fact *thread = stop_row_stack(row);
    struct entry entry = {row,
                          .numbers = {row->standing, state->posture, state->cause, .ending = state->ending}};

    entry.numbers.signal = exit ? exit->exit.signal : 0;
    entry.numbers.exit_status = exit ? exit->exit.status : 0;
    entry.numbers.status = state->failure ? state->failure->failure.status : 0;
    entry.numbers.timed_out = state->timeout != NULL;
    entry.call = state->span && !state->timeout ? state->span->type : entry.call;
    entry.stack = thread ? thread->stack : entry.stack;
    /* Ranks that still execute are anywhere in their step. */
    if (state->posture == POSTURE_RUNNING) {
        entry.call = (struct text){0};
        return entry;
    }
    if (grain <= GRAIN_STACK) {
        entry.stack_key = entry.stack;
        entry.numbers.wait = state->thread ? state->thread->thread.wait : 0;
    }
    if (grain <= GRAIN_MODEL) {
        entry.numbers.model = state->model.name.data ? model_key(state->model) : 0;
        entry.numbers.op_id = entry.call.data ? state->span->op_id : 0;
    }
    return entry;
}

static int compare_states(const struct entry *a, const struct entry *b) {
    int order = memcmp(&a->numbers, &b->numbers, sizeof(a->numbers));

    order = order != 0 ? order : compare_texts(a->call, b->call);
    return order != 0 ? order : compare_texts(a->stack_key, b->stack_key);
}

static int by_state(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = compare_states(a, b);

    return order != 0 ? order : COMPARE(a->row, b->row);
}

static int by_weight(const void *left, const void *right) {
    const struct rank_group *a = left, *b = right;
    int order = COMPARE(MAX(b->row->standing, STANDING_WAITING), MAX(a->row->standing, STANDING_WAITING));

    order = order != 0 ? order : COMPARE(b->cores.count, a->cores.count);
    return order != 0 ? order : COMPARE(a->row, b->row);
}

static void sort_rows(struct rank_groups *groups, const struct stop *stop, struct entry *entries,
                      enum grain grain) {
    for (size_t i = 0; i < stop->row_count; i++)
        entries[i] = entry_of(&stop->rows[i], grain);
    qsort(entries, stop->row_count, sizeof(*entries), by_state);
    groups->count = 0;
    for (size_t i = 0, first = 0; i < stop->row_count; i++) {
        if (i == 0 || compare_states(&entries[first], &entries[i]) != 0) {
            first = i;
            groups->items[groups->count++] =
                (struct rank_group){entries[i].row, {.items = groups->cores + i}, true};
        }

        struct rank_group *group = &groups->items[groups->count - 1];
        group->cores.items[group->cores.count++] = entries[i].row->core;
        group->has_one_stack &= text_equal(entries[first].stack, entries[i].stack);
    }
}

int rank_groups_make(struct rank_groups *groups, const struct stop *stop) {
    CLEANUP(freep) struct entry *entries = calloc(stop->row_count + 1, sizeof(*entries));

    groups->items = calloc(stop->row_count + 1, sizeof(*groups->items));
    groups->cores = calloc(stop->row_count + 1, sizeof(const struct core *));
    if (!entries || !groups->items || !groups->cores)
        return -ENOMEM;
    sort_rows(groups, stop, entries, GRAIN_MODEL);
    /* Each rank may have its own path for one model. */
    if (groups->count > RANK_GROUPS_MAX || (groups->count > 2 && groups->count == stop->row_count))
        sort_rows(groups, stop, entries, GRAIN_STACK);
    if (groups->count > RANK_GROUPS_MAX)
        sort_rows(groups, stop, entries, GRAIN_STATE);
    qsort(groups->items, groups->count, sizeof(*groups->items), by_weight);
    return 0;
}

void rank_groups_release(struct rank_groups *groups) {
    free(groups->items);
    free(groups->cores);
}
