/* SPDX-License-Identifier: Apache-2.0 */
/* What wasm-profile shares with wasm-instrument. */
#pragma once

#include "client/ctl/verb.h"
#include "common/base/buffer.h"

/* What to count. */
extern const struct flag instrument_flags[];

/* Makes the copy of the module at `path`, as those flags ask. `out` starts empty. */
int instrument_file(const char *path, struct buffer *out, struct error *error);

/* Hands the flags to the Node preload, through the environment, once it has checked them. */
int instrument_flags_export(struct error *error);
