/* SPDX-License-Identifier: Apache-2.0 */
/* A process that is being looked at, this one or a descendant, with its Python if it has one. */
#pragma once

#include "analysis/model/fact.h"
#include "client/relay/stacks/python.h"

#define PYTHON_THREADS_MAX 256U

struct subject {
    uint32_t pid;
    int folder;           /* in /proc */
    const char *no_stack; /* why there are no stacks, or NULL */
    uint64_t python_base; /* where the last Python was found, which is tried first: a fork's is there too */
    struct memory memory;
    struct python python;
    size_t thread_count;
    struct python_thread threads[PYTHON_THREADS_MAX];
};

/* What is reused from one subject to the next. The buffers have all the room that they will need, so that
 * nothing waits for a lock of malloc()'s. */
struct workspace {
    struct subject subject;
    struct buffer stack, json;
    void (*send)(const struct fact *fact, struct buffer *json);
};

/* Without `with_stacks`, the process's memory is left alone. Fails if it is not in /proc. */
int subject_open(struct subject *subject, uint32_t pid, bool with_stacks);
void subject_close(struct subject *subject);

/* Brings `threads` up to date. */
void subject_list_threads(struct subject *subject);

/* The address of the thread's state in Python, or 0. */
uint64_t subject_python_state(const struct subject *subject, uint32_t tid);
