/* SPDX-License-Identifier: Apache-2.0 */
/* Where a tree's contents come from. Each source says on stderr what it had to leave out or close. */
#pragma once

#include "common/tree/tree.h"

/* `path` is a file, "-" for stdin, or NULL for the daemon. */
int read_spans(struct tree *tree, const char *path, struct error *error);

/* `module` is the WASM module that names the functions, or NULL. */
int read_costs(struct tree *tree, const char *path, const char *module, struct error *error);

/* A notice of the form "WHAT: COUNT (CONSEQUENCE)", unless the count is 0. */
void notice_count(uint64_t count, const char *what, const char *consequence);
