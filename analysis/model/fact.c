/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/fact.h"

#include "common/base/parse.h"
#include "common/json/scan.h"

#include <errno.h>

#define MEMBER(type, kind, member) JSON_MEMBER_AS(#member, type, struct fact, kind.member)
#define WORD(kind, member, ...) JSON_WORD_AS(#member, struct fact, kind.member, __VA_ARGS__)
#define STATE_WORDS "", "running", "sleeping", "uninterruptible", "stopped", "zombie"
#define WAIT_WORDS \
    "", "open", "read", "write", "page", "file_lock", "lock", "gil", "sleep", "pipe", "child", "device"

static const struct json_member driver_members[] = {
    WORD(driver, gap, "", "unmapped", "unreadable"),
    MEMBER(JSON_U32, driver, device),
    MEMBER(JSON_U64, driver, hw_errors),
    MEMBER(JSON_U64, driver, timeouts),
    MEMBER(JSON_U64, driver, ecc_uncorrected),
    MEMBER(JSON_U64, driver, health_failures),
    MEMBER(JSON_CHARS, driver, unhealthy_components),
    MEMBER(JSON_U64, driver, rose_ns),
    {0},
};

static const struct json_member exit_members[] = {
    MEMBER(JSON_U32, exit, signal),
    MEMBER(JSON_U32, exit, status),
    {0},
};

static const struct json_member kill_members[] = {
    MEMBER(JSON_U32, kill, signal),
    WORD(kill, sender, "", "launcher", "oom_killer"),
    {0},
};

static const struct json_member failure_members[] = {
    WORD(failure, call, "", "execution", "load", "allocation"),
    MEMBER(JSON_U32, failure, status),
    MEMBER(JSON_U64, failure, count),
    MEMBER(JSON_U64, failure, bytes),
    MEMBER(JSON_U64, failure, used_bytes),
    {0},
};

static const struct json_member timeout_members[] = {
    MEMBER(JSON_U64, timeout, timeout_ns),
    MEMBER(JSON_BOOL, timeout, is_default),
    {0},
};

static const struct json_member memory_members[] = {
    MEMBER(JSON_U64, memory, used_bytes),
    MEMBER(JSON_U64, memory, limit_bytes),
    {0},
};

static const struct json_member pause_members[] = {
    MEMBER(JSON_CHARS, pause, name),
    MEMBER(JSON_U64, pause, expected_ns),
    MEMBER(JSON_BOOL, pause, ended),
    {0},
};

static const struct json_member thread_members[] = {
    MEMBER(JSON_U32, thread, pid),
    MEMBER(JSON_U32, thread, tid),
    MEMBER(JSON_U32, thread, parent_pid),
    MEMBER(JSON_CHARS, thread, program),
    MEMBER(JSON_CHARS, thread, name),
    MEMBER(JSON_BOOL, thread, executes),
    MEMBER(JSON_BOOL, thread, holds_gil),
    WORD(thread, state, STATE_WORDS),
    WORD(thread, wait, WAIT_WORDS),
    MEMBER(JSON_CHARS, thread, wchan),
    MEMBER(JSON_U64, thread, measured_ns),
    MEMBER(JSON_U64, thread, cpu_ns),
    MEMBER(JSON_U64, thread, io_bytes),
    MEMBER(JSON_U64, thread, written_bytes),
    MEMBER(JSON_BOOL, thread, has_io),
    MEMBER(JSON_CHARS, thread, no_stack),
    {0},
};

static const struct json_member stack_members[] = {
    WORD(last_stack, occasion, "", "exception", "fatal_error", "exit"),
    MEMBER(JSON_U32, last_stack, tid),
    {0},
};

static const struct json_member libnrt_members[] = {
    MEMBER(JSON_U64, libnrt, fetches),      MEMBER(JSON_U64, libnrt, events),
    MEMBER(JSON_U64, libnrt, differing),    WORD(libnrt, difference, "", "document", "event", "unreadable"),
    MEMBER(JSON_U64, libnrt, stray_events), MEMBER(JSON_BOOL, libnrt, has_no_limits),
    MEMBER(JSON_U64, libnrt, overfull),     MEMBER(JSON_U64, libnrt, resumed),
    MEMBER(JSON_U64, libnrt, skipped),      MEMBER(JSON_U64, libnrt, timely),
    MEMBER(JSON_U64, libnrt, late),         {0},
};

static const struct json_member loss_members[] = {MEMBER(JSON_U64, loss, count), {0}};

static const struct json_member usage_members[] = {MEMBER(JSON_CHARS, usage, figures), {0}};

static const struct json_member samples_members[] = {
    WORD(samples.activity, role, "", "worker"),
    WORD(samples.activity, state, STATE_WORDS),
    WORD(samples.activity, wait, WAIT_WORDS),
    MEMBER(JSON_BOOL, samples.activity, collecting),
    MEMBER(JSON_U32, samples, count),
    MEMBER(JSON_U64, samples, sampled_ns),
    {0},
};

static const struct {
    const char *name;
    const struct json_member *members;
} kinds[FACT_KIND_COUNT] = {
    [FACT_DRIVER] = {"driver", driver_members},    [FACT_EXIT] = {"exit", exit_members},
    [FACT_KILL] = {"kill", kill_members},          [FACT_FAILURE] = {"failure", failure_members},
    [FACT_TIMEOUT] = {"timeout", timeout_members}, [FACT_MEMORY] = {"memory", memory_members},
    [FACT_PAUSE] = {"pause", pause_members},       [FACT_THREAD] = {"thread", thread_members},
    [FACT_STACK] = {"stack", stack_members},       [FACT_LOSS] = {"loss", loss_members},
    [FACT_USAGE] = {"usage", usage_members},       [FACT_SAMPLES] = {"samples", samples_members},
    [FACT_LIBNRT] = {"libnrt", libnrt_members},
};

struct fact fact_at(enum fact_kind kind, uint64_t time_ns) {
    struct fact fact;

    memset(&fact, 0, sizeof(fact));
    fact.kind = kind;
    fact.nc_idx = FACT_NO_CORE;
    fact.time = (struct interval){time_ns, time_ns};
    return fact;
}

const struct json_member *fact_members(enum fact_kind kind) {
    return kinds[kind].members;
}

void fact_put_members(struct json *json, const struct fact *fact) {
    json_string(json, "kind", kinds[fact->kind].name);
    if (fact->nc_idx != FACT_NO_CORE)
        json_i64(json, "nc_idx", fact->nc_idx);
    json_u64(json, "start_ns", fact->time.start_ns);
    if (fact->time.stop_ns > fact->time.start_ns)
        json_u64(json, "duration_ns", fact->time.stop_ns - fact->time.start_ns);
    json_put_nonzero_members(json, kinds[fact->kind].members, fact);
}

void fact_put(struct json *json, const char *key, const struct fact *fact) {
    json_object(json, key);
    fact_put_members(json, fact);
    if (fact->stack.size > 0)
        json_text(json, "stack", fact->stack);
    json_end_object(json);
}

struct envelope {
    char kind[32];
    int32_t nc_idx;
    uint64_t start_ns;
    uint64_t duration_ns;
    struct text stack;
};

static const struct json_member envelope_members[] = {
    JSON_MEMBER(JSON_CHARS, struct envelope, kind),   JSON_MEMBER(JSON_I32, struct envelope, nc_idx),
    JSON_MEMBER(JSON_U64, struct envelope, start_ns), JSON_MEMBER(JSON_U64, struct envelope, duration_ns),
    JSON_MEMBER(JSON_RAW, struct envelope, stack),    {0},
};

static int read_stack(struct text value, struct buffer *scratch, struct text *ret, struct error *error) {
    if (value.size == 0 || value.data[0] != '"')
        return 0;
    buffer_clear(scratch);

    char *room = buffer_reserve(scratch, value.size);
    if (!room)
        return error_set(error, -ENOMEM, "out of memory");

    struct text stack = json_unquote(value, room), outer = stack;
    /* A byte that was not UTF-8 has become three. */
    if (stack.size > 3 * STACK_SIZE_MAX)
        return error_set(error, -EBADMSG, "a stack cannot have %zu bytes", stack.size);
    for (unsigned depth = 0; depth < STACK_FRAMES_MAX; depth++)
        stack_next(&outer, &(struct stack_frame){0});
    stack.size -= outer.size;
    *ret = (struct text){memmove(room, stack.data, stack.size), stack.size};
    return 0;
}

int fact_read(struct text object, struct buffer *scratch, struct fact *ret, struct error *error) {
    struct envelope envelope = {.nc_idx = FACT_NO_CORE};
    enum fact_kind kind = 0;
    int r = json_read_members(object, envelope_members, &envelope, error);

    while (kind < FACT_KIND_COUNT && !streq(envelope.kind, kinds[kind].name))
        kind++;
    if (r < 0 || kind == FACT_KIND_COUNT)
        return r;

    struct fact fact = fact_at(kind, envelope.start_ns);
    fact.nc_idx = envelope.nc_idx;
    fact.time.stop_ns = saturating_add(envelope.start_ns, envelope.duration_ns);
    if ((r = json_read_members(object, kinds[kind].members, &fact, error)) < 0 ||
        (r = read_stack(envelope.stack, scratch, &fact.stack, error)) < 0)
        return r;
    *ret = fact;
    return 1;
}

static void append_field(struct buffer *stack, struct text field) {
    char *out = buffer_reserve(stack, field.size + 1);

    if (!out)
        return;
    for (size_t i = 0; i < field.size; i++)
        *out++ = (char)((unsigned char)field.data[i] < ' ' ? '?' : field.data[i]);
    *out++ = '\t';
    buffer_commit(stack, out);
}

bool frame_is_own(const struct stack_frame *frame) {
    return frame->file.size > 0 && !frame_is_in(frame, "/lib/python") &&
           !frame_is_in(frame, "/lib64/python") && !frame_is_in(frame, "-packages/") &&
           !text_starts_with(frame->file, TEXT("<frozen"));
}

bool frame_begins_process(const struct stack_frame *frame) {
    return text_equal(frame->function, TEXT("_bootstrap")) && frame_is_in(frame, "multiprocessing");
}

bool stack_append(struct buffer *stack, const struct stack_frame *frame) {
    if (stack->size + frame->function.size + frame->file.size + sizeof("\t\t4294967295") > STACK_SIZE_MAX)
        return false;
    append_field(stack, frame->function);
    append_field(stack, frame->file);
    buffer_printf(stack, "%u\n", frame->line);
    return true;
}

static struct text take_until(struct text *text, char end) {
    const char *found = text->size > 0 ? memchr(text->data, end, text->size) : NULL;
    struct text taken = found ? text_between(text->data, found) : *text;

    *text = text_skip(*text, taken.size + !!found);
    return taken;
}

bool stack_next(struct text *stack, struct stack_frame *ret) {
    uint64_t number = 0;

    if (stack->size == 0)
        return false;

    struct text line = take_until(stack, '\n');
    ret->function = take_until(&line, '\t');
    ret->file = take_until(&line, '\t');
    parse_u64(take_until(&line, '\t'), &number);
    ret->line = number <= UINT32_MAX ? (uint32_t)number : 0;
    return true;
}
