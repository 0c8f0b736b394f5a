/* SPDX-License-Identifier: Apache-2.0 */
/* Where a core is, and where its process was, as JSON. */
#pragma once

#include "analysis/model/slowness.h"
#include "analysis/model/stop.h"

/* Adds members to an open object. */
void put_place(struct json *json, const struct core *core);

/* An array of places, each with how its process ended, its stack and its children. */
void put_culprit_places(struct json *json, const char *key, const struct core *const *cores, size_t count,
                        const struct stop *stop, const struct slowness *slow);

/* The fact with a stopped rank's stack: that of the thread that holds it up, which need not be the one that
 * executes. May be NULL. */
const struct fact *stop_row_stack(const struct stop_row *row);

/* Of what put_culprit_places() has written, adds the first place's frames with stack_append(). */
void read_first_stack(struct text places, struct buffer *stack);

/* null for a number that is not known. */
void put_optional(struct json *json, const char *key, bool known, uint64_t value);
