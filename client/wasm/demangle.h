/* SPDX-License-Identifier: Apache-2.0 */
/* Rust (legacy and v0) and C++ symbols, as their authors wrote them. */
#pragma once

#include "common/base/text.h"

/* Returns a string to free(), or NULL for lack of memory. Rust's hashes are left out, and C++ keeps
 * its parameters, which tell overloads apart. Any other name is copied. */
char *demangle(struct text name);
