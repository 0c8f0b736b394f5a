/* SPDX-License-Identifier: Apache-2.0 */
/* Cost events as the contents of a tree. It says on stderr what it had to leave out or close. */
#pragma once

#include "client/tree/tree.h"

/* `module` is the WASM module that names the functions, or NULL. */
int read_costs(struct tree *tree, char **paths, const char *module, struct error *error);

/* One input, for a caller that has a module for each. The outermost calls go under `top`. `path` is NULL for
 * the daemon. */
int read_cost_file(struct tree *tree, struct node *top, const char *path, const char *module,
                   struct error *error);
