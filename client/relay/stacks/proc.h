/* SPDX-License-Identifier: Apache-2.0 */
/* Reads /proc without stdio or opendir(), which take the job's locks. Each call opens descriptors, so it is
 * for a thread that has a table of its own. */
#pragma once

#include "common/base/text.h"

#include <stdint.h>

/* The folder `prefix` followed by `id`, below `folder`. Returns a descriptor or a negative errno. */
int proc_open_folder(int folder, const char *prefix, uint32_t id);

/* Each fills `out`, and returns the part that it used, which is empty on failure. A NUL follows it. */
struct text proc_read(int folder, const char *name, char *out, size_t capacity);
struct text proc_reread(int fd, char *out, size_t capacity);
struct text proc_read_link(int folder, const char *name, char *out, size_t capacity);

/* The word with that index, where spaces and newlines part them. Empty if there is none. */
struct text proc_word(struct text text, size_t index);

/* Decimal, or hexadecimal. 0 if it is no number. */
uint64_t proc_number(struct text word);
uint64_t proc_hex(struct text word);

/* Each returns how many ids it stored. The first takes a process's folder, and the second a thread's. */
size_t proc_threads(int folder, uint32_t *ret, size_t capacity);
size_t proc_children(int folder, uint32_t *ret, size_t capacity);

/* Stores where the program is mapped, and each library that is named like Python. */
size_t proc_python_candidates(int folder, uint64_t *ret, size_t capacity);
