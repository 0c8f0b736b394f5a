/* SPDX-License-Identifier: Apache-2.0 */
/* Where a tree's contents come from. Each source says on stderr what it had to leave out or close. */
#pragma once

#include "client/tree/tree.h"

/* `paths` ends with NULL, and is empty for the daemon. */
int read_spans(struct tree *tree, char **paths, struct error *error);

/* Sampled stacks. `rank` is UINT64_MAX for all. */
int read_samples(struct tree *tree, char **paths, uint64_t rank, struct error *error);

/* `module` is the WASM module that names the functions, or NULL. */
int read_costs(struct tree *tree, char **paths, const char *module, struct error *error);

/* A notice of the form "WHAT: COUNT (CONSEQUENCE)", unless the count is 0. */
void notice_count(uint64_t count, const char *what, const char *consequence);
