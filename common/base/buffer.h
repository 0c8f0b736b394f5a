/* SPDX-License-Identifier: Apache-2.0 */
/* A growable run of bytes. A zeroed buffer is empty and ready for use.
 *
 * Running out of memory sets `failed` and drops that addition, so that code which builds a reply
 * checks once, at the end. */
#pragma once

#include "common/base/macro.h"
#include "common/base/text.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_release(struct buffer *buffer);

/* Keeps the memory, for reuse. */
static inline void buffer_clear(struct buffer *buffer) {
    buffer->size = 0;
    buffer->failed = false;
}

static inline struct text buffer_text(const struct buffer *buffer) {
    return (struct text){buffer->data, buffer->size};
}

/* Returns the end of the contents, with room for `size` bytes, or NULL. buffer_commit() then takes
 * the end of what was written there. */
char *buffer_reserve(struct buffer *buffer, size_t size);

static inline void buffer_commit(struct buffer *buffer, const char *end) {
    buffer->size = (size_t)(end - buffer->data);
}

void buffer_append(struct buffer *buffer, struct text text);
void buffer_append_char(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/* Removes `size` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Makes room for `count` items in a malloc()ed array, whose address is the first argument. */
int array_reserve(void *array, size_t *capacity, size_t count, size_t item_size);
#define ARRAY_RESERVE(array, capacity, count) array_reserve(&(array), &(capacity), count, sizeof(*(array)))

/* Gives back the room for more than `count` items, if it can. */
void array_shrink(void *array, size_t *capacity, size_t count, size_t item_size);
#define ARRAY_SHRINK(array, capacity, count) array_shrink(&(array), &(capacity), count, sizeof(*(array)))
