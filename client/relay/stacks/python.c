/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/python.h"

#include "analysis/model/fact.h"

#include <errno.h>
#include <stdio.h>

#define THREADS_LISTED_MAX 4096U
#define ATTEMPTS 4
#define WINDOW_SIZE 4096U
/* Of a stack that is too deep, these are kept too: the job's own code is usually among them. */
#define OUTERMOST_FRAMES 8U
/* A sample that is too deep keeps these of a library's: they say what it waits for. */
#define INNERMOST_FRAMES 6U
/* From this one on, the owner of a frame is the interpreter itself or its C stack. */
#define OWNER_INTERPRETER 3U

int python_attach(struct python *python, const struct memory *memory, uint64_t base, uint32_t tid_offset) {
    struct exports exports;

    if (!exports_open(&exports, memory, base) || !(python->code_type = exports_find(&exports, "PyCode_Type")))
        return -ENOENT;
    python->memory = memory;
    python->tid_offset = tid_offset;
    python->runtime = exports_find(&exports, "_PyRuntime");
    python->string_type = exports_find(&exports, "PyUnicode_Type");
    python_forget_frames(python);
    return python_layout_of(&python->layout, python->runtime ? python_minor(&exports) : 0, memory,
                            python->runtime);
}

void python_forget_frames(struct python *python) {
    for (size_t i = 0; i < ELEMENTSOF(python->known); i++)
        python->known[i].place.code = 0;
}

/* 0 where `object` is, as before the interpreter's start and after its end. */
static uint64_t follow(const struct python *python, uint64_t object, uint32_t offset) {
    return object ? memory_word(python->memory, object + offset) : 0;
}

static uint64_t of_interpreter(const struct python *python, uint32_t offset) {
    return follow(python, follow(python, python->runtime, python->layout.runtime_interpreter), offset);
}

/* Python has the kernel's id only from 3.11 on, and in some releases a fork's child keeps its parent's. */
static uint32_t tid_of(const struct python *python, uint64_t state) {
    return (uint32_t)follow(python, follow(python, state, python->layout.thread_handle), python->tid_offset);
}

/* The list begins with the newest, so those are the ones that make room. */
size_t python_threads(const struct python *python, struct python_thread *ret, size_t capacity) {
    uint64_t state = of_interpreter(python, python->layout.interpreter_threads);
    size_t count = 0;

    for (size_t i = 0; state && i < THREADS_LISTED_MAX; i++) {
        count = MIN(count + 1, capacity);
        memmove(ret + 1, ret, (count - 1) * sizeof(*ret));
        ret[0] = (struct python_thread){state, tid_of(python, state)};
        state = follow(python, state, python->layout.thread_next);
    }
    return count;
}

struct python_gil python_gil(const struct python *python) {
    const struct python_layout *layout = &python->layout;
    uint64_t gil = layout->runtime_gil ? python->runtime + layout->runtime_gil
                                       : of_interpreter(python, layout->interpreter_gil);
    bool is_locked = (int32_t)follow(python, gil, GIL_LOCKED) > 0;

    return (struct python_gil){gil, is_locked ? follow(python, gil, GIL_HOLDER) : 0};
}

bool python_is_collecting(const struct python *python) {
    return (int32_t)of_interpreter(python, python->layout.interpreter_gc + python->layout.gc_collecting) == 1;
}

static uint64_t innermost_frame(const struct python *python, uint64_t state) {
    uint64_t frame = follow(python, state, python->layout.thread_frame);
    bool is_indirect = python->layout.minor == 11 || python->layout.minor == 12;

    return is_indirect ? follow(python, frame, python->layout.cframe_frame) : frame;
}

/* From 3.14 on, the lowest bits say how the reference is counted. */
static uint64_t untagged(uint64_t reference) {
    return reference & ~UINT64_C(3);
}

/* From 3.11 on, a frame's callers mostly lie just below it, so the rest of its page is read with it. Frames
 * on the C stack come between them, and so there are two such windows. */
struct frame_windows {
    size_t last;
    struct frame_window {
        uint64_t address, size;
        uint8_t bytes[WINDOW_SIZE + PYTHON_HEAD_SIZE];
    } both[2];
};

static bool window_has(const struct frame_window *window, uint64_t frame) {
    return window->size > 0 && frame - window->address <= window->size - PYTHON_HEAD_SIZE;
}

static void read_frame_head(const struct python *python, struct frame_windows *windows, uint64_t frame,
                            struct python_head *ret) {
    windows->last ^= !window_has(&windows->both[windows->last], frame);

    struct frame_window *window = &windows->both[windows->last];
    if (!window_has(window, frame)) {
        window->address = python->layout.minor >= 11 ? frame - frame % WINDOW_SIZE : frame;
        window->size = frame - window->address + PYTHON_HEAD_SIZE;
        memory_read(python->memory, window->address, window->bytes, window->size);
    }
    memcpy(ret, window->bytes + (frame - window->address), sizeof(*ret));
}

/* Nothing else is read meanwhile, so that a thread that runs has little time to change its frames. Returns
 * the first frame that there was no room for, or 0. */
static uint64_t collect_places(struct python *python, uint64_t frame) {
    const struct python_layout *layout = &python->layout;
    struct frame_windows windows;
    struct python_head head;

    windows.last = windows.both[0].size = windows.both[1].size = 0;
    python->depth = 0;
    for (size_t i = 0; frame && i < PYTHON_DEPTH_MAX; i++, frame = head_word(&head, layout->frame_back)) {
        read_frame_head(python, &windows, frame, &head);

        uint64_t instruction = head_word(&head, layout->frame_instruction);
        if (layout->minor < 11 || head.bytes[layout->frame_owner] < OWNER_INTERPRETER)
            python->places[python->depth++] = (struct python_place){
                untagged(head_word(&head, layout->frame_code)),
                layout->minor < 11 ? (uint32_t)instruction : instruction,
            };
    }
    return frame;
}

static void append_frame(struct buffer *stack, const struct python_frame *frame) {
    stack_append(stack, &(struct stack_frame){text_of(frame->function), text_of(frame->file), frame->line});
}

/* Appends places from `*at` on, until the stack has `size` bytes. False if one of them is no place. */
static bool append_places(struct python *python, size_t *at, size_t size, struct buffer *stack) {
    for (; *at < python->depth && stack->size < size; ++*at) {
        const struct python_frame *frame = python_frame_at(python, python->places[*at]);

        if (!frame)
            return false;
        if (!frame->is_hidden)
            append_frame(stack, frame);
    }
    return true;
}

static void append_gap(struct buffer *stack, size_t count, bool is_exact) {
    char words[64] = "(more frames)";

    if (is_exact)
        snprintf(words, sizeof(words), "(%zu more frames)", count);
    stack_append(stack, &(struct stack_frame){text_of(words), TEXT(""), 0});
}

static bool write_places(struct python *python, bool is_whole, size_t size, struct buffer *stack) {
    size_t at = 0, outermost = is_whole ? saturating_sub(python->depth, OUTERMOST_FRAMES) : python->depth;

    buffer_clear(stack);
    if (!append_places(python, &at, size * 3 / 4, stack))
        return false;
    if (at + 1 < outermost || !is_whole) {
        append_gap(stack, outermost - at, is_whole);
        at = outermost;
    }
    return append_places(python, &at, SIZE_MAX, stack);
}

bool python_stack(struct python *python, uint64_t state, size_t size, struct buffer *stack) {
    for (int i = 0; i < ATTEMPTS; i++)
        if (write_places(python, collect_places(python, innermost_frame(python, state)) == 0, size, stack))
            return true;
    buffer_clear(stack);
    return false;
}

/* The frames of a sample, by their places. */
struct outline {
    size_t innermost_own; /* SIZE_MAX if there is none */
    struct {
        uint16_t size;
        bool is_own, is_kept;
    } frames[PYTHON_DEPTH_MAX];
};

/* Leaves only the places that a sample may show. False if one of them is no place. */
static bool outline_places(struct python *python, struct outline *ret) {
    size_t count = 0;

    ret->innermost_own = SIZE_MAX;
    for (size_t i = 0; i < python->depth; i++) {
        const struct python_frame *frame = python_frame_at(python, python->places[i]);

        if (!frame)
            return false;
        if (frame->is_hidden)
            continue;
        if (frame->is_own)
            ret->innermost_own = MIN(ret->innermost_own, count);
        ret->frames[count].size =
            (uint16_t)(strlen(frame->function) + strlen(frame->file) + sizeof("\t\t100"));
        ret->frames[count].is_own = frame->is_own;
        python->places[count++] = python->places[i];
        if (frame->begins_process)
            break;
    }
    python->depth = count;
    return true;
}

/* From the outside in: every frame at first, and then only the job's own and what they call. The innermost
 * such pair is always kept. */
static void choose_frames(struct outline *outline, size_t depth, size_t size) {
    bool follows_own = false;

    for (size_t i = depth, used = 0; i-- > 0; follows_own = outline->frames[i].is_own) {
        size_t own = outline->innermost_own;
        bool is_inner = i == own || i + 1 == own || (i < own && i < INNERMOST_FRAMES);

        outline->frames[i].is_kept =
            is_inner || used < (follows_own || outline->frames[i].is_own ? size : size * 3 / 4);
        used += outline->frames[i].is_kept ? outline->frames[i].size : 0U;
    }
}

static bool write_sample(struct python *python, size_t size, struct buffer *stack) {
    struct outline outline;

    if (!outline_places(python, &outline))
        return false;

    const size_t depth = python->depth;
    choose_frames(&outline, depth, size);
    buffer_clear(stack);
    for (size_t i = 0; i < depth; i++) {
        const struct python_frame *frame;

        if (!outline.frames[i].is_kept) {
            if (i == 0 || outline.frames[i - 1].is_kept)
                append_gap(stack, 0, false);
        } else if ((frame = python_frame_at(python, python->places[i])))
            append_frame(stack, frame);
        else
            return false;
    }
    return true;
}

bool python_sample(struct python *python, uint64_t state, size_t size, struct buffer *stack) {
    for (int i = 0; i < ATTEMPTS; i++)
        if (collect_places(python, innermost_frame(python, state)) == 0
                ? write_sample(python, size, stack)
                : write_places(python, false, size, stack))
            return true;
    buffer_clear(stack);
    return false;
}

uint64_t python_last_traceback(const struct python *python) {
    uint64_t sys = of_interpreter(python, python->layout.interpreter_sys);

    return sys ? python_recent_item(python, sys, "last_traceback") : 0;
}

/* A traceback counts bytes in every version. */
static struct python_place place_of_traceback(const struct python *python, const struct python_head *head) {
    const struct python_layout *layout = &python->layout;
    uint64_t frame = head_word(head, TRACEBACK_FRAME);
    int32_t offset = head_int(head, TRACEBACK_INSTRUCTION);

    if (layout->minor < 11)
        return (struct python_place){follow(python, frame, layout->frame_code),
                                     (uint32_t)(layout->minor == 10 ? offset / 2 : offset)};

    uint64_t code = untagged(follow(python, follow(python, frame, FRAME_OBJECT_FRAME), layout->frame_code));
    return (struct python_place){code, code + layout->code_instructions + (uint64_t)offset};
}

/* Its entries go from the outermost inwards. */
bool python_traceback_stack(struct python *python, uint64_t traceback, size_t size, struct buffer *stack) {
    struct python_place *end = python->places + PYTHON_DEPTH_MAX, *first = end;
    struct python_head head;

    for (; traceback && first > python->places; traceback = head_word(&head, TRACEBACK_NEXT)) {
        memory_read(python->memory, traceback, &head, sizeof(head));
        *--first = place_of_traceback(python, &head);
    }
    python->depth = (size_t)(end - first);
    memmove(python->places, first, python->depth * sizeof(*first));
    return !traceback && write_places(python, true, size, stack);
}
