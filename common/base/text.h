/* SPDX-License-Identifier: Apache-2.0 */
/* A borrowed run of bytes, which need not end in NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    const char *data;
    size_t size;
};

#define TEXT_INIT(literal) \
    { "" literal, sizeof(literal) - 1 }
#define TEXT(literal) ((struct text)TEXT_INIT(literal))
/* The two arguments of "%.*s". */
#define TEXT_ARG(text) (int)(text).size, (text).data

static inline struct text text_of(const char *string) {
    return (struct text){string, strlen(string)};
}

static inline struct text text_between(const char *begin, const char *end) {
    return (struct text){begin, (size_t)(end - begin)};
}

static inline struct text text_skip(struct text text, size_t count) {
    return (struct text){text.data + count, text.size - count};
}

static inline bool text_equal(struct text a, struct text b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool text_starts_with(struct text text, struct text prefix) {
    return text.size >= prefix.size && text_equal((struct text){text.data, prefix.size}, prefix);
}

static inline bool text_ends_with(struct text text, struct text suffix) {
    return text.size >= suffix.size && text_equal(text_skip(text, text.size - suffix.size), suffix);
}

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* Takes the next item off a separated list, without the blanks around it. False once none is left. */
bool text_split(struct text *list, char separator, struct text *ret);

/* The size of the well-formed UTF-8 character that the text starts with, or 0. */
size_t utf8_char_size(struct text text);
bool utf8_valid(struct text text);

/* Writes up to four bytes, and returns their end. */
char *utf8_put(char *out, uint32_t code);

/* Copies text for a terminal or a log, and returns `out`. Control characters and bytes that are not
 * UTF-8 become \xNN, and what does not fit becomes "...". `capacity` is at least 8. */
char *text_printable(char *out, size_t capacity, struct text text);

/* The capacity at which nothing is cut. */
#define PRINTABLE_MAX(size) (4 * (size_t)(size) + 8)

/* text_printable(), into storage that lasts to the end of the enclosing block. */
#define PRINTABLE(text) text_printable((char[256]){0}, 256, (text))
