/* SPDX-License-Identifier: Apache-2.0 */
/* The memory of this process or of a descendant, read through the kernel. A bad address is a short read, and
 * never a fault. The process runs on meanwhile, so whatever is read may be stale, or garbage. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory {
    int fd; /* negative for this process, if it is not dumpable */
};

/* `folder` is one of the process's in /proc. */
int memory_open(struct memory *ret, int folder, bool is_own);
void memory_close(struct memory *memory);

/* Returns how many bytes there were, and zeroes the rest. */
size_t memory_read(const struct memory *memory, uint64_t address, void *out, size_t size);

static inline bool memory_read_all(const struct memory *memory, uint64_t address, void *out, size_t size) {
    return memory_read(memory, address, out, size) == size;
}

/* 0 if it cannot be read. */
static inline uint64_t memory_word(const struct memory *memory, uint64_t address) {
    uint64_t word;

    return memory_read_all(memory, address, &word, sizeof(word)) ? word : 0;
}
