/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/places.h"

#include "analysis/model/look.h"
#include "common/json/scan.h"

/* A finding must fit a row of history, though thousands of ranks be its culprits. */
#define STACKS_MAX 32U

void put_optional(struct json *json, const char *key, bool known, uint64_t value) {
    if (known)
        json_u64(json, key, value);
    else
        json_raw(json, key, TEXT("null"));
}

static void put_unless_empty(struct json *json, const char *key, const char *value) {
    json_string(json, key, value[0] ? value : NULL);
}

void put_place(struct json *json, const struct core *core) {
    const struct origin *origin = &core->process->origin;

    put_unless_empty(json, "host", origin->host);
    put_optional(json, "rank", core_rank(core) >= 0, (uint64_t)core_rank(core));
    json_u64(json, "neuroncore", core_neuroncore(core));
    put_unless_empty(json, "job_id", origin->job_id);
    put_unless_empty(json, "pod", origin->pod);
    put_unless_empty(json, "namespace", origin->namespace);
    put_optional(json, "pid", origin->pid != 0, origin->pid);
    json_u64(json, "producer", origin->producer != 0 ? origin->producer : core->process->number);
    json_u64(json, "nc_idx", core->nc_idx);
    json_i64(json, "worker_gid", core->worker_gid);
}

static void put_stack(struct json *json, struct text stack) {
    json_array(json, "stack");
    for (struct stack_frame frame; stack_next(&stack, &frame);) {
        json_object(json, NULL);
        json_text(json, "function", frame.function);
        json_text(json, "file", frame.file);
        put_optional(json, "line", frame.line != 0, frame.line);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_children(struct json *json, const struct process *process, size_t *room) {
    uint64_t look_ns = look_time(process);

    json_array(json, "children");
    LOOK_FOREACH(fact, process, look_ns)
    if (*room > 0 && thread_is_of_child(fact) && fact->thread.tid == fact->thread.pid) {
        --*room;
        json_object(json, NULL);
        json_u64(json, "pid", fact->thread.pid);
        json_string(json, "program", fact->thread.program);
        put_stack(json, fact->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_exit(struct json *json, const struct process *process) {
    const struct fact *fact = fact_list_last(&process->facts, FACT_EXIT, FACT_NO_CORE);

    json_string(json, "signal", fact && fact->exit.signal != 0 ? SIGNAL_NAME(fact->exit.signal) : NULL);
    put_optional(json, "exit_status", fact && fact->exit.signal == 0, fact ? fact->exit.status : 0);
}

const struct fact *stop_row_stack(const struct stop_row *row) {
    const struct fact *holder = row->state.thread;

    return holder && !thread_is_of_child(holder) && holder->stack.size > 0 &&
                   row->state.ending <= ENDING_KILLED
               ? holder
               : process_last_stack(row->core->process);
}

static const struct fact *find_thread(const struct stop *stop, const struct core *core) {
    for (const struct stop_row *row = stop->rows; row && row < stop->rows + stop->row_count; row++)
        if (row->core == core)
            return stop_row_stack(row);
    return process_last_stack(core->process);
}

/* A slow rank's is the one in which it loses the time. Where it happens to be says nothing. */
static void put_own_stack(struct json *json, const struct stop *stop, const struct slowness *slow,
                          const struct core *core) {
    const struct fact *fact = slow->delay_count == 0 ? find_thread(stop, core) : NULL;
    CLEANUP(buffer_release) struct buffer sampled = {0};

    for (const struct delay *delay = slow->delays; delay < slow->delays + slow->delay_count; delay++)
        if (delay->core == core)
            call_to_stack(delay->why.call, &sampled);
    json->out->failed |= sampled.failed;
    put_stack(json, fact ? fact->stack : buffer_text(&sampled));
}

void put_culprit_places(struct json *json, const char *key, const struct core *const *cores, size_t count,
                        const struct stop *stop, const struct slowness *slow) {
    size_t room_for_children = STACKS_MAX;

    json_array(json, key);
    for (size_t i = 0; i < count; i++) {
        json_object(json, NULL);
        put_place(json, cores[i]);
        put_exit(json, cores[i]->process);
        if (i < STACKS_MAX)
            put_own_stack(json, stop, slow, cores[i]);
        else
            put_stack(json, (struct text){0});
        put_children(json, cores[i]->process, &room_for_children);
        json_end_object(json);
    }
    json_end_array(json);
}

/* Reading */

struct stored_frame {
    struct text stack; /* of a place */
    char function[256], file[1024];
    uint32_t line;
};

/* Takes an object off the rest of an array, which begins with its bracket or a comma. */
static bool take_object(struct text *list, struct stored_frame *ret) {
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_RAW, struct stored_frame, stack),
        JSON_MEMBER(JSON_CHARS, struct stored_frame, function),
        JSON_MEMBER(JSON_CHARS, struct stored_frame, file),
        JSON_MEMBER(JSON_U32, struct stored_frame, line),
        {0},
    };
    const char *end = list->size > 1 ? json_skip_value(list->data + 1, list->data + list->size) : NULL;
    struct error ignored;

    *ret = (struct stored_frame){0};
    if (!end || json_read_members(text_between(list->data + 1, end), members, ret, &ignored) < 0)
        return false;
    *list = text_between(end, list->data + list->size);
    return true;
}

void read_first_stack(struct text places, struct buffer *stack) {
    struct stored_frame place, frame;

    if (take_object(&places, &place))
        while (take_object(&place.stack, &frame))
            stack_append(stack,
                         &(struct stack_frame){text_of(frame.function), text_of(frame.file), frame.line});
}
