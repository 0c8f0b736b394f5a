/* SPDX-License-Identifier: Apache-2.0 */
/* Passes the documents that libnrt gives on to the daemon, and counts what is missing from them. One
 * thread at a time. */
#pragma once

#include "analysis/trace/filter.h"
#include "client/producer/producer.h"
#include "client/relay/gaps.h"

struct forwarder;

/* Borrows both arguments. NULL when memory runs out. */
struct forwarder *forwarder_new(struct nrtt_producer *producer, const struct filter *filter);
void forwarder_free(struct forwarder *forwarder);

/* `rules` describe the capture that the document came from. They are NULL if more of its batch follows. */
int forward_document(struct forwarder *forwarder, struct text document, const struct gap_rules *rules,
                     struct error *error);

/* Passes on the job's marks up to that time, before which libnrt has no more events. */
void forward_marks(struct forwarder *forwarder, uint64_t until_ns);

/* The next document will come from another capture. */
void forward_end_capture(struct forwarder *forwarder);
