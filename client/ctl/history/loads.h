/* SPDX-License-Identifier: Apache-2.0 */
/* The time that executions wait for models to load. It is expected while a core warms up, and a stall after.
 */
#pragma once

#include "analysis/model/origin.h"
#include "analysis/model/rollup.h"
#include "common/json/build.h"

/* How long it waited, within its latency. */
uint64_t execution_load(const struct execution *execution);
/* As it would have been with its model loaded. */
struct execution without_load(const struct execution *execution);
/* A roll-up has only the sum of its loads. Its slowest gets as much of that as it could have held. */
struct execution slowest_with_load(const struct rollup *rollup);

/* Of one core. Zeroed at first. */
struct warm_up {
    uint64_t executions;
    uint64_t calm; /* the latest of them, which waited for no load */
    bool is_over;
    bool is_followed; /* by an execution */
    uint64_t end_ns;
};

/* Each takes the core's next, and returns whether that is part of its warm-up. */
bool warm_up_take(struct warm_up *warm_up, const struct execution *execution);
bool warm_up_take_rollup(struct warm_up *warm_up, const struct origin *origin, const struct rollup *rollup);

/* Whether it has loaded models, and done nothing after its warm-up. */
bool warm_up_is_unfinished(const struct warm_up *warm_up);

/* After warm-up. Zeroed at first. */
struct loads {
    uint64_t count; /* of executions that waited */
    uint64_t ns;
    bool has_rollups; /* each counts as one, though it may have had more */
    bool is_partial;  /* 1.1.0 stored some executions, without their loads */
};

void loads_add(struct loads *loads, const struct execution *execution);
void loads_add_rollup(struct loads *loads, const struct rollup *rollup);
void loads_merge(struct loads *loads, const struct loads *other);

/* "15 executions waited 21.0 s". It lasts to the end of the enclosing block. */
#define LOADS_LABEL_MAX 128
#define LOADS_LABEL(loads) loads_label((char[LOADS_LABEL_MAX]){0}, loads)
const char *loads_label(char *out, const struct loads *loads);

/* Adds the member "late_loads". */
void loads_put(struct json *json, const struct loads *loads);
