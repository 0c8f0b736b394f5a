/* SPDX-License-Identifier: Apache-2.0 */
/* What a loaded program or library exports. dlsym() would take the loader's lock, which a job that hangs in
 * an import holds, and could not look into a child. */
#pragma once

#include "client/relay/stacks/memory.h"

struct exports {
    const struct memory *memory;
    uint64_t bias;
    uint64_t table, strings, hash;
};

/* `base` is where the start of the file is mapped. */
bool exports_open(struct exports *ret, const struct memory *memory, uint64_t base);

/* The address, or 0. */
uint64_t exports_find(const struct exports *exports, const char *name);
