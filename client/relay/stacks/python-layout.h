/* SPDX-License-Identifier: Apache-2.0 */
/* Which CPython a program or library is, and where that version keeps what a stack is made of. The offsets
 * are the same on x86-64 and arm64. */
#pragma once

#include "client/relay/stacks/exports.h"

#define PYTHON_MINOR_OLDEST 9U
#define PYTHON_MINOR_NEWEST 14U

/* What no version has moved. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, /* also a string's length */
    BYTES_DATA = 32,
    STRING_STATE = 32,
    DICT_KEYS = 32,
    TRACEBACK_NEXT = 16,
    TRACEBACK_FRAME = 24,
    TRACEBACK_INSTRUCTION = 32,
    FRAME_OBJECT_FRAME = 24, /* from 3.11 on, where a frame is no longer an object */
    GIL_HOLDER = 8,
    GIL_LOCKED = 16,
    GIL_SIZE = 224, /* with the locks of arm64, which are the larger */
};

/* Each member of a frame or a code object lies within so many bytes of its start. */
#define PYTHON_HEAD_SIZE 256U

struct python_layout {
    uint32_t minor;
    uint32_t runtime_interpreter; /* the main one */
    uint32_t runtime_gil;         /* until 3.11 */
    uint32_t interpreter_gil;     /* a pointer, from 3.12 on */
    uint32_t interpreter_threads;
    uint32_t interpreter_sys;
    uint32_t thread_next;
    uint32_t thread_handle; /* a pthread_t */
    uint32_t thread_frame;  /* in 3.11 and 3.12, a pointer to what holds it at `cframe_frame` */
    uint32_t cframe_frame;
    uint32_t frame_back;
    uint32_t frame_code;
    uint32_t frame_instruction; /* an index until 3.10, and then a pointer */
    uint32_t frame_owner;       /* from 3.11 on */
    uint32_t code_name;
    uint32_t code_file;
    uint32_t code_first_line;
    uint32_t code_lines;
    uint32_t code_instructions; /* from 3.11 on */
    uint32_t ascii_data;
    uint32_t wide_data;
    uint32_t interpreter_gc;
    uint32_t gc_collecting; /* an int */
};

/* The N of 3.N, or 0 for what is no ordinary release. */
uint32_t python_minor(const struct exports *exports);

/* -ENOTSUP for a version or a build that is not known. `runtime` is the address of _PyRuntime. */
int python_layout_of(struct python_layout *ret, uint32_t minor, const struct memory *memory,
                     uint64_t runtime);
