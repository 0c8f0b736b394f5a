/* SPDX-License-Identifier: Apache-2.0 */
/* Folds Neuron spans into a call tree, with nanoseconds as `cpu` and device bytes allocated as `mem`.
 *
 * A host span is a call from the innermost span that its thread has open on the same core. Device spans
 * go under a frame for their core, and device.h nests them. */
#pragma once

#include "analysis/read/source.h"
#include "client/tree/device.h"

/* It must not move once it is in use. */
struct span_folder {
    uint64_t folded;
    uint64_t unfinished;  /* starts that had no stop */
    uint64_t stray_stops; /* stops that had no start */
    bool has_host;
    bool has_device;

    struct tree *tree;
    struct trace_source *source; /* the caller sets it */
    struct device_windows windows;
    struct buffer name;
    const struct label *type_labels[EVENT_TYPE_COUNT];
};

/* Returns the options of the source that is to feed it. */
struct source_options span_folder_init(struct span_folder *folder, struct tree *tree);
void span_folder_release(struct span_folder *folder);

/* After source_finish(). Puts all that is still pending into the tree. tree_finish() reports any failure. */
void span_folder_finish(struct span_folder *folder);
