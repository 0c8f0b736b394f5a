/* SPDX-License-Identifier: Apache-2.0 */
/* A sampled stack, as its innermost frame and that frame's callers.
 *
 * Ranks run the same code, so the program holds each path once, for all processes: two stacks are equal if
 * their pointers are. NULL is the empty stack. All of this is for one thread. */
#pragma once

#include "analysis/model/fact.h"

struct call_path {
    const struct call_path *caller;
    struct stack_frame frame;
    uint32_t depth;  /* 1 for an outermost frame */
    uint64_t serial; /* an order that does not depend on addresses */
};

/* Takes a stack as stack_append() writes it, and gives a reference. Fails only with -ENOMEM. */
int call_from_stack(struct text stack, const struct call_path **ret);

const struct call_path *call_ref(const struct call_path *call);
void call_unref(const struct call_path *call);

/* Appends it as stack_append() does. */
void call_to_stack(const struct call_path *call, struct buffer *stack);
