/* SPDX-License-Identifier: Apache-2.0 */
/* How every report names a place, a model, a span and some ranks. All results are safe to print. */
#pragma once

#include "analysis/model/core.h"
#include "analysis/model/finding.h"

#define LABEL_MAX 512

/* Each lasts to the end of the enclosing block. */
#define PLACE(core) place_label((char[LABEL_MAX]){0}, core)                 /* rank 5 (host trn-2, core 13) */
#define PROCESS_LABEL(process) process_label((char[LABEL_MAX]){0}, process) /* pid 4100, or process 2 */
#define MODEL_LABEL(model) model_label((char[LABEL_MAX]){0}, model) /* its name, else its id, else - */
#define SPAN_LABEL(span)                                                                                     \
    span_label((char[LABEL_MAX]){0}, span)                        /* cc_running, op_id 3, exec_id 7, model m \
                                                                   */
#define RANKS_LABEL(list) ranks_label((char[LABEL_MAX]){0}, list) /* ranks 0-4, 6 and 7 */

const char *place_label(char *out, const struct core *core);
const char *process_label(char *out, const struct process *process);
const char *model_label(char *out, struct model model);
const char *span_label(char *out, const struct open_span *span);
const char *ranks_label(char *out, const struct core_list *list);
const char *rank_numbers_label(char *out, const int32_t *ranks, size_t count);

/* The places of a few, and how many more there are. */
void put_places(struct buffer *out, const struct core_list *list);

/* A sentence on what the driver has counted against it. */
void put_hardware(struct buffer *out, const struct core *core);

/* Makes a sentence of what was added from `offset` on, by a capital letter. */
void capitalise(struct buffer *out, size_t offset);

/* Adds a space if need be, and the words with a capital letter. */
void begin_sentence(struct buffer *out, const char *words);

/* The form of a verb that agrees with a list. */
#define AGREE(list, singular, plural) ((list)->count == 1 ? (singular) : (plural))

/* How the last sentence of some advice begins. A page has the stack itself, and leaves that out. */
#define ADVICE_ON_STACK "'--format json' has the whole stack"
