/* SPDX-License-Identifier: Apache-2.0 */
/* Text for people: aligned columns, and quantities with their units. */
#pragma once

#include "common/base/buffer.h"

#include <stdio.h>

/* A table is filled cell by cell, row after row. Whatever a cell holds is shown as text, so users'
 * names need no care from the caller. */
struct table {
    const char *headings; /* "PID\t>EVENTS": separated by tabs; '>' aligns a column to the right */
    struct buffer cells;  /* each ends with NUL */
};

void table_release(struct table *table);
void table_text(struct table *table, struct text text);
void table_cell(struct table *table, const char *format, ...) PRINTF(2, 3);

/* The headings are bold on a terminal. Fails only for lack of memory. */
int table_print(const struct table *table, FILE *stream);

/* On a terminal, unless NO_COLOR is set. */
bool use_colour(FILE *stream);

/* Each result lasts to the end of the enclosing block. */
#define SHOW_COUNT(count) show_count((char[SHOW_MAX]){0}, count) /* 1,234,567 */
#define SHOW_BYTES(bytes) show_bytes((char[SHOW_MAX]){0}, bytes) /* 1.5 GiB */
#define SHOW_DURATION(ns) show_duration((char[SHOW_MAX]){0}, ns) /* 12.3 ms */

#define SHOW_MAX 32
const char *show_count(char *out, uint64_t count);
const char *show_bytes(char *out, uint64_t bytes);
const char *show_duration(char *out, uint64_t ns);
