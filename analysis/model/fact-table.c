/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/fact-table.h"

#include "common/base/hash.h"
#include "common/json/members.h"

#include <errno.h>

#define FRAMES_MAX (4 * MIB)

/* Which come first */

enum worth {
    WORTH_STATE,   /* how it ended, what failed, and what holds now */
    WORTH_PLACE,   /* where its main thread is, or ended */
    WORTH_COMPANY, /* where its other threads and its children are */
    WORTH_PAST,
    WORTH_LEAST,
};

struct candidate {
    uint64_t producer;
    const struct fact *fact;
    enum worth worth;
    /* Among those of one worth. A stack that few have comes first, since the rank that differs is the one
     * that is looked for. */
    size_t order;
};

static enum worth worth_of(const struct fact_list *list, const struct fact *fact) {
    const struct fact *last = fact_list_last(list, fact->kind, fact->nc_idx);
    const struct thread_fact *thread = &fact->thread;

    switch (fact->kind) {
    case FACT_MEMORY:
        return fact == last ? WORTH_STATE : WORTH_PAST;
    case FACT_PAUSE:
        return fact == last || !fact->pause.ended ? WORTH_STATE : WORTH_PAST;
    case FACT_STACK:
        return fact->last_stack.occasion == STACK_SAMPLED ? WORTH_COMPANY : WORTH_PLACE;
    case FACT_THREAD:
        if (fact->time.stop_ns < last->time.stop_ns)
            return WORTH_LEAST;
        return thread->parent_pid == 0 && (thread->executes || thread->tid == thread->pid) ? WORTH_PLACE
                                                                                           : WORTH_COMPANY;
    case FACT_LIBNRT:
        return WORTH_LEAST;
    default:
        return WORTH_STATE;
    }
}

/* The first of a series, then its middle, then its quarters, so that whatever fits of it is spread evenly. */
static size_t spread(size_t position) {
    return position == 0 ? 0 : 64 - (size_t)__builtin_ctzll(position);
}

static size_t gather(const struct fact_owner *owner, struct candidate *out) {
    const struct fact_list *list = owner->facts;
    size_t count = 0, position = 0;

    for (size_t i = 0; i < list->count; i++) {
        const struct fact *fact = &list->items[i];

        position = i > 0 && fact[-1].kind == fact->kind && fact[-1].nc_idx == fact->nc_idx ? position + 1 : 0;
        if (fact->kind != FACT_DRIVER || fact->driver.gap != DRIVER_GAP_NONE)
            out[count++] = (struct candidate){owner->producer, fact, worth_of(list, fact), spread(position)};
    }
    return count;
}

static int by_place(const void *left, const void *right) {
    const struct fact *a = ((const struct candidate *)left)->fact,
                      *b = ((const struct candidate *)right)->fact;

    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->kind == FACT_THREAD && a->thread.wait != b->thread.wait)
        return COMPARE(a->thread.wait, b->thread.wait);
    if (a->stack.size != b->stack.size || a->stack.size == 0)
        return COMPARE(a->stack.size, b->stack.size);
    return memcmp(a->stack.data, b->stack.data, a->stack.size);
}

static int by_worth(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;

    if (a->worth != b->worth)
        return COMPARE(a->worth, b->worth);
    if (a->order != b->order)
        return COMPARE(a->order, b->order);
    return a->producer != b->producer ? COMPARE(a->producer, b->producer) : COMPARE(a->fact, b->fact);
}

static void sort(struct candidate *candidates, size_t count) {
    qsort(candidates, count, sizeof(*candidates), by_place);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        enum fact_kind kind = candidates[begin].fact->kind;

        while (end < count && by_place(&candidates[begin], &candidates[end]) == 0)
            end++;
        for (size_t i = begin; i < end && (kind == FACT_THREAD || kind == FACT_STACK); i++)
            candidates[i].order = end - begin;
    }
    qsort(candidates, count, sizeof(*candidates), by_worth);
}

/* Writing */

/* Its key is the stack from this frame outwards. */
struct written_frame {
    uint64_t number;
    UT_hash_handle hh;
};

struct writer {
    struct buffer frames_text, facts_text;
    struct json frames, facts;
    struct written_frame *written;
};

static void writer_release(struct writer *writer) {
    buffer_release(&writer->frames_text);
    buffer_release(&writer->facts_text);
    HASH_RELEASE(writer->written, free);
}

/* A frame that is not yet written will be the next. */
static uint64_t frame_number(const struct writer *writer, struct text stack) {
    struct written_frame *frame;

    if (stack.size == 0)
        return 0;
    HASH_FIND(hh, writer->written, stack.data, stack.size, frame);
    return frame ? frame->number : HASH_COUNT(writer->written) + 1;
}

static bool remember(struct writer *writer, struct text stack, uint64_t number) {
    CLEANUP(freep) struct written_frame *frame = malloc(sizeof(*frame));

    if (frame) {
        frame->number = number;
        HASH_ADD_KEYPTR(hh, writer->written, stack.data, stack.size, frame);
    }
    writer->frames_text.failed |= !frame || !HASH_ADDED(frame);
    return frame && HASH_ADDED(frame) && TAKE_PTR(frame);
}

void frame_put(struct json *json, const struct stack_frame *frame, uint64_t caller) {
    json_object(json, NULL);
    json_text(json, "function", frame->function);
    json_text(json, "file", frame->file);
    json_u64(json, "line", frame->line);
    json_u64(json, "caller", caller);
    json_end_object(json);
}

static uint64_t put_stack(struct writer *writer, struct text stack) {
    uint64_t innermost = frame_number(writer, stack);
    struct stack_frame frame;

    for (uint64_t number = innermost;
         number > HASH_COUNT(writer->written) && remember(writer, stack, number);) {
        stack_next(&stack, &frame);
        number = frame_number(writer, stack);
        frame_put(&writer->frames, &frame, number);
    }
    return innermost;
}

static void put_fact(struct writer *writer, uint64_t producer, const struct fact *fact) {
    json_object(&writer->facts, NULL);
    json_u64(&writer->facts, "producer", producer);
    fact_put_members(&writer->facts, fact);
    if (fact->stack.size > 0)
        json_u64(&writer->facts, "frame", put_stack(writer, fact->stack));
    json_end_object(&writer->facts);
}

static void put_losses(struct writer *writer, const struct fact_owner *owners, size_t count) {
    struct fact loss = fact_at(FACT_LOSS, 0);

    for (size_t i = 0; i < count; i++)
        if ((loss.loss.count = owners[i].facts->lost) > 0)
            put_fact(writer, owners[i].producer, &loss);
}

void put_array_of(struct json *json, const char *key, const struct buffer *items) {
    json_array(json, key);
    buffer_append(json->out, buffer_text(items));
    json_end_array(json);
}

void fact_table_put(struct json *json, const struct fact_owner *owners, size_t count, uint64_t budget) {
    CLEANUP(writer_release) struct writer writer = {0};
    CLEANUP(freep) struct candidate *candidates = NULL;
    size_t total = 0, capacity = 0;

    writer.frames.out = &writer.frames_text;
    writer.facts.out = &writer.facts_text;
    for (size_t i = 0; i < count && !json->out->failed; i++)
        if (ARRAY_RESERVE(candidates, capacity, total + owners[i].facts->count + 1) < 0)
            json->out->failed = true;
        else
            total += gather(&owners[i], candidates + total);
    if (total > 0)
        sort(candidates, total);
    put_losses(&writer, owners, count);
    for (size_t i = 0; i < total && writer.frames_text.size + writer.facts_text.size < budget; i++)
        put_fact(&writer, candidates[i].producer, candidates[i].fact);
    if (writer.frames_text.size > 0)
        put_array_of(json, "frames", &writer.frames_text);
    if (writer.facts_text.size > 0)
        put_array_of(json, "facts", &writer.facts_text);
    json->out->failed |= writer.frames_text.failed || writer.facts_text.failed;
}

/* Reading */

/* Its function and then its file are in the table's texts. */
struct stored_frame {
    size_t at;
    uint32_t function_size;
    uint32_t file_size;
    uint32_t line;
    uint32_t caller;
};

void frame_table_release(struct frame_table *table) {
    free(table->frames);
    buffer_release(&table->texts);
    *table = (struct frame_table){0};
}

struct frame_item {
    char function[STACK_SIZE_MAX];
    char file[STACK_SIZE_MAX];
    uint32_t line;
    uint32_t caller;
};

int frame_table_read(struct frame_table *table, struct text object, struct error *error) {
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_CHARS, struct frame_item, function),
        JSON_MEMBER(JSON_CHARS, struct frame_item, file),
        JSON_MEMBER(JSON_U32, struct frame_item, line),
        JSON_MEMBER(JSON_U32, struct frame_item, caller),
        {0},
    };
    struct frame_item item = {0};
    int r = json_read_members(object, members, &item, error);

    if (r < 0)
        return r;
    if (table->count == FRAMES_MAX)
        return error_set(error, -EBADMSG, "it has more than %zu frames", table->count);

    struct stored_frame frame = {table->texts.size, (uint32_t)strlen(item.function),
                                 (uint32_t)strlen(item.file), item.line, item.caller};
    buffer_printf(&table->texts, "%s%s\n", item.function, item.file);
    if (table->texts.failed || ARRAY_RESERVE(table->frames, table->capacity, table->count + 1) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    table->frames[table->count++] = frame;
    return 0;
}

/* Callers that go round in a circle end at the limit. */
void frame_table_stack(const struct frame_table *table, size_t number, struct buffer *stack) {
    buffer_clear(stack);
    for (unsigned depth = 0; number - 1 < table->count && depth < STACK_FRAMES_MAX; depth++) {
        const struct stored_frame *stored = &table->frames[number - 1];
        const char *text = table->texts.data + stored->at;
        const struct stack_frame frame = {
            {text, stored->function_size}, {text + stored->function_size, stored->file_size}, stored->line};

        number = stack_append(stack, &frame) ? stored->caller : 0;
    }
}

struct fact_item {
    uint64_t producer;
    uint32_t frame;
};

int fact_table_read(struct text object, const struct frame_table *table, struct buffer *scratch,
                    uint64_t *ret_producer, struct fact *ret, struct error *error) {
    static const struct json_member members[] = {JSON_MEMBER(JSON_U64, struct fact_item, producer),
                                                 JSON_MEMBER(JSON_U32, struct fact_item, frame),
                                                 {0}};
    struct fact_item item = {0};
    struct fact fact;
    int r = json_read_members(object, members, &item, error);

    if (r < 0 || (r = fact_read(object, scratch, &fact, error)) <= 0)
        return r;
    if (item.frame != 0) {
        frame_table_stack(table, item.frame, scratch);
        fact.stack = buffer_text(scratch);
    }
    if (scratch->failed)
        return error_set(error, -ENOMEM, "out of memory");
    *ret_producer = item.producer;
    *ret = fact;
    return 1;
}
