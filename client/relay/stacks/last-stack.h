/* SPDX-License-Identifier: Apache-2.0 */
/* The one stack that says the most about how this process ended, if it ends now. */
#pragma once

#include "analysis/model/fact.h"
#include "client/relay/stacks/subject.h"

/* Zeroed at first. */
struct last_stack {
    bool is_final;           /* nothing that follows would say more */
    uint64_t past_traceback; /* of an exception that the program survived */
};

/* Sends where an exception was raised that has ended the program. If none has, it sends the stack of thread
 * `tid` for any other occasion. A sample is the main thread's if that one runs no Python. Returns false if
 * this process has no stacks to give. */
bool last_stack_take(struct last_stack *last, enum stack_occasion occasion, uint32_t tid,
                     struct workspace *workspace);

/* The same for a sample, at a fraction of the cost. `subject` is this process, which is open and has stacks.
 */
void last_stack_sample(struct last_stack *last, struct subject *subject, uint32_t tid,
                       struct workspace *workspace);
