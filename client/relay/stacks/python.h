/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the stacks of a CPython that runs on meanwhile, whoever holds the GIL. Of what it finds in the job's
 * memory, only functions, files and lines leave this module. */
#pragma once

#include "client/relay/stacks/python-objects.h"
#include "common/base/buffer.h"

struct python_thread {
    uint64_t state;
    uint32_t tid;
};

struct python_gil {
    uint64_t address;
    uint64_t holder; /* a thread's `state`, or 0 */
};

/* `base` is where a program or a library is mapped. -ENOENT: that is no Python; -ENOTSUP: it is not known. */
int python_attach(struct python *python, const struct memory *memory, uint64_t base, uint32_t tid_offset);

/* A frame that was seen before costs one read, where a new one costs five. Code may be freed and its address
 * reused, so whoever samples calls this now and then. */
void python_forget_frames(struct python *python);

/* Lists the main interpreter's threads, oldest first, and returns how many there is room for. */
size_t python_threads(const struct python *python, struct python_thread *ret, size_t capacity);

struct python_gil python_gil(const struct python *python);

/* Whether the main interpreter is collecting garbage. */
bool python_is_collecting(const struct python *python);

/* Replaces `stack` with one of at most about `size` bytes, which is empty if the thread runs no Python. The
 * middle of a deeper stack is left out. False if the thread kept changing it. */
bool python_stack(struct python *python, uint64_t state, size_t size, struct buffer *stack);

/* The same for a sample. Samples must line up in a call tree, so what is left out of a deep one does not
 * depend on its depth. A child of multiprocessing has none of its parent's frames. */
bool python_sample(struct python *python, uint64_t state, size_t size, struct buffer *stack);

/* The address of sys.last_traceback, which is that of an exception that nothing caught, or 0. */
uint64_t python_last_traceback(const struct python *python);

/* As python_stack(), from where the exception was raised. */
bool python_traceback_stack(struct python *python, uint64_t traceback, size_t size, struct buffer *stack);
