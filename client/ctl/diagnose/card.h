/* SPDX-License-Identifier: Apache-2.0 */
/* A finding and a stack, as every page shows them. */
#pragma once

#include "analysis/model/finding.h"

/* Its anchor is "f" and the number. `lost_ns` is what it has cost the job, or 0. */
void put_card(struct buffer *out, const struct finding *finding, size_t number, uint64_t lost_ns);

/* An item of a list, with a link to that card. */
void put_card_link(struct buffer *out, const struct finding *finding, size_t number);

/* Innermost first. The innermost frame of the job's own code stands out. */
void put_stack_list(struct buffer *out, struct text stack);

/* "rank 5", or where it has no rank "pid 4100, core 2". It lasts to the end of the enclosing block. */
#define SHORT_PLACE(core) short_place((char[64]){0}, core)
const char *short_place(char *out, const struct core *core);

/* How many hosts the cores are known to be on. */
size_t count_hosts(const struct core_list *cores);
