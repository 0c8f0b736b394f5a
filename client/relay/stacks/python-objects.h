/* SPDX-License-Identifier: Apache-2.0 */
/* An interpreter, and the objects in it that a stack refers to. */
#pragma once

#include "client/relay/stacks/python-layout.h"
#include "common/base/macro.h"
#include "common/base/text.h"

/* Twice Python's default limit on recursion. */
#define PYTHON_DEPTH_MAX 2048U

/* An instruction in a code object. */
struct python_place {
    uint64_t code;
    uint64_t instruction; /* as the frame has it: an index or a pointer */
};

struct python_frame {
    struct python_place place;
    bool is_hidden;              /* the interpreter's own, or one that has not begun */
    bool is_own, begins_process; /* see struct stack_frame */
    uint32_t line;
    char function[128];
    char file[384];
};

struct python {
    const struct memory *memory;
    struct python_layout layout;
    uint64_t runtime, code_type, string_type;
    uint32_t tid_offset; /* in what a pthread_t points to */

    size_t depth;
    struct python_place places[PYTHON_DEPTH_MAX]; /* innermost first */
    struct python_frame known[256];
};

/* The first bytes of an object, read at once. */
struct python_head {
    uint8_t bytes[PYTHON_HEAD_SIZE];
};

static inline uint64_t head_word(const struct python_head *head, uint32_t offset) {
    uint64_t word;

    memcpy(&word, head->bytes + offset, sizeof(word));
    return word;
}

static inline int32_t head_int(const struct python_head *head, uint32_t offset) {
    int32_t number;

    memcpy(&number, head->bytes + offset, sizeof(number));
    return number;
}

/* Looks among the newest few entries of a dictionary, and returns the value's address, or 0. */
uint64_t python_recent_item(const struct python *python, uint64_t dictionary, const char *key);

/* Valid until the next call. NULL if that is no place in a code object. */
const struct python_frame *python_frame_at(struct python *python, struct python_place place);
