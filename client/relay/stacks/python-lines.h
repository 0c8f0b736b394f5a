/* SPDX-License-Identifier: Apache-2.0 */
/* From an instruction to its line, by the three formats that CPython's line tables have had. */
#pragma once

#include "client/relay/stacks/memory.h"

/* `address` is that of the table, a bytes object, and `offset` counts bytes. 0 if the instruction has no
 * line. */
uint32_t python_line(const struct memory *memory, uint32_t minor, uint64_t address, uint32_t first_line,
                     uint64_t offset);
