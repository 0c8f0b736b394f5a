/* SPDX-License-Identifier: Apache-2.0 */
/* The judge's verdict on a source, for people and for scripts. `diagnose` and `summary` both show it. */
#pragma once

#include "analysis/judge/judge.h"
#include "analysis/model/finding-json.h"
#include "analysis/read/source.h"

int verdict_of(const struct trace_source *source, struct verdict *verdict, struct error *error);

/* Each finding as a paragraph on stdout, or why there is none. */
void verdict_print(const struct verdict *verdict, const struct trace_source *source);

/* For a verdict without a fault: lines that say what was checked, and what could not be. */
void put_all_clear(struct buffer *out, const struct verdict *verdict);

/* "Hang in job 4711, since ...". It lasts to the end of the enclosing block. */
#define HEADING_MAX 448
#define FINDING_HEADING(finding) finding_heading((char[HEADING_MAX]){0}, finding)
const char *finding_heading(char *out, const struct finding *finding);

/* Prints a document and a newline. Fails if building it ran out of memory. */
int print_json(const struct buffer *out);
