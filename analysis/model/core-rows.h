/* SPDX-License-Identifier: Apache-2.0 */
/* A core's executions and periods as JSON: a list of rows of numbers, oldest first.
 * docs/reference/snapshots.md has the columns. A later release only adds some at the end. */
#pragma once

#include "analysis/model/catalog.h"
#include "analysis/model/period.h"

/* Each adds a member to an open object. */
void executions_put(struct json *json, struct catalog *catalog, const struct execution *executions,
                    size_t count);
void periods_put(struct json *json, const struct period *periods, size_t count);

/* Set `rest` to the compact list, and zero the other. */
struct execution_rows {
    struct text rest;
    struct execution previous;
};

/* Returns 1, 0 after the last, or -EBADMSG. */
int executions_next(struct execution_rows *rows, const struct catalog *catalog, struct execution *ret);

/* Fails with -EBADMSG or -ENOMEM. */
int periods_read(struct text list, struct period_series *series);
