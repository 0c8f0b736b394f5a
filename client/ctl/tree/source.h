/* SPDX-License-Identifier: Apache-2.0 */
/* Spans or samples as the contents of a tree. Each source says on stderr what it had to leave out or close.
 */
#pragma once

#include "client/tree/tree.h"

/* `paths` ends with NULL, and is empty for the daemon. */
int read_spans(struct tree *tree, char **paths, struct error *error);

/* Sampled stacks. `rank` is UINT64_MAX for all. */
int read_samples(struct tree *tree, char **paths, uint64_t rank, struct error *error);
