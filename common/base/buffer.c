/* SPDX-License-Identifier: Apache-2.0 */
#include "common/base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int array_reserve(void *array, size_t *capacity, size_t count, size_t item_size) {
    void *items;

    if (count <= *capacity)
        return 0;

    count = MAX(count, *capacity * 2);
    memcpy(&items, array, sizeof(items));
    items = reallocarray(items, count, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(array, &items, sizeof(items));
    *capacity = count;
    return 0;
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size) {
    if (LIKELY(size < buffer->capacity - buffer->size))
        return buffer->data + buffer->size;
    if (ARRAY_RESERVE(buffer->data, buffer->capacity, MAX(saturating_add(buffer->size, size), 64)) < 0) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, struct text text) {
    char *out = buffer_reserve(buffer, text.size);

    if (out && text.size > 0)
        buffer_commit(buffer, mempcpy(out, text.data, text.size));
}

void buffer_append_char(struct buffer *buffer, char character) {
    buffer_append(buffer, (struct text){&character, 1});
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    size_t room = 128;

    for (char *out; (out = buffer_reserve(buffer, room));) {
        va_list arguments;

        va_start(arguments, format);
        size_t size = (size_t)vsnprintf(out, room, format, arguments);
        va_end(arguments);
        if (size < room) {
            buffer->size += size;
            return;
        }
        room = saturating_add(size, 1);
    }
}

void buffer_consume(struct buffer *buffer, size_t size) {
    buffer->size -= size;
    if (buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void array_shrink(void *array, size_t *capacity, size_t count, size_t item_size) {
    void *items;

    memcpy(&items, array, sizeof(items));
    if (count == 0 || count >= *capacity || !(items = reallocarray(items, count, item_size)))
        return;
    memcpy(array, &items, sizeof(items));
    *capacity = count;
}
