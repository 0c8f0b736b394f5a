/* SPDX-License-Identifier: Apache-2.0 */
/* A folder that one daemon alone writes to, and that may be removed, replaced or made read-only meanwhile. */
#pragma once

#include <stdbool.h>

/* Makes `fd`, which is -1 at first, the folder that `path` now names. Makes that and locks it if need be. An
 * open `fd` keeps its number, so other threads may go on using it. Returns 1 if it has become another folder.
 * A folder that can only be read fails, and is open all the same. */
int locked_dir_ensure(int *fd, const char *path);

/* Whether a failure says that the setting is wrong. Any other may pass, and must not stop the capture. */
bool locked_dir_is_mistake(int failure);
