/* SPDX-License-Identifier: Apache-2.0 */
/* The facts of a snapshot's processes: its members "frames" and "facts". Ranks run the same code, so each
 * frame is written once, with the number of its caller, and a fact has the number of its innermost frame. */
#pragma once

#include "analysis/model/fact-list.h"

struct fact_owner {
    uint64_t producer;
    const struct fact_list *facts;
};

/* Adds both members to an open object, unless there is no fact. They end with the fact that passes `budget`
 * bytes, and those that tell the most come first. A core's counters are left to its own record. */
void fact_table_put(struct json *json, const struct fact_owner *owners, size_t count, uint64_t budget);

/* An item of "frames". They are numbered from 1, and 0 is no caller. */
void frame_put(struct json *json, const struct stack_frame *frame, uint64_t caller);

/* A member whose items have been written elsewhere. */
void put_array_of(struct json *json, const char *key, const struct buffer *items);

/* Zeroed, it is empty. */
struct frame_table {
    struct stored_frame *frames;
    size_t count;
    size_t capacity;
    struct buffer texts;
};

void frame_table_release(struct frame_table *table);

/* Takes an item of "frames". Fails with -EBADMSG or -ENOMEM. */
int frame_table_read(struct frame_table *table, struct text object, struct error *error);

/* Replaces `stack` with the one whose innermost frame has that number. */
void frame_table_stack(const struct frame_table *table, size_t number, struct buffer *stack);

/* As fact_read(), for an item of "facts". */
int fact_table_read(struct text object, const struct frame_table *table, struct buffer *scratch,
                    uint64_t *ret_producer, struct fact *ret, struct error *error);
