/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/scan.h"

#include "common/base/word.h"

#include <errno.h>
#include <stdint.h>

/* Every skip_ function takes a position, which may be NULL, and returns the one after what it skipped,
 * or NULL. A failure so runs through to the end of a chain of calls. */

static bool looking_at(const char *at, const char *end, char character) {
    return at && at < end && *at == character;
}

static const char *skip_char(const char *at, const char *end, char character) {
    return looking_at(at, end, character) ? at + 1 : NULL;
}

static const char *skip_word(const char *at, const char *end, struct text word) {
    return at && (size_t)(end - at) >= word.size && memcmp(at, word.data, word.size) == 0 ? at + word.size
                                                                                          : NULL;
}

static ALWAYS_INLINE const char *skip_digits(const char *at, const char *end) {
    const char *start = at;

    for (; end - at >= WORD_SIZE; at += WORD_SIZE) {
        uint64_t others = non_digits(load_word(at) ^ BYTES('0'));

        if (others)
            return (at += bytes_before_mark(others)) == start ? NULL : at;
    }
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at == start ? NULL : at;
}

static ALWAYS_INLINE const char *skip_number(const char *at, const char *end) {
    at += looking_at(at, end, '-');
    at = looking_at(at, end, '0') ? at + 1 : skip_digits(at, end);
    if (LIKELY(!at || at == end || *at == ','))
        return at;
    if (looking_at(at, end, '.'))
        at = skip_digits(at + 1, end);
    if (looking_at(at, end, 'e') || looking_at(at, end, 'E')) {
        at++;
        at = skip_digits(at + (looking_at(at, end, '+') || looking_at(at, end, '-')), end);
    }
    return at;
}

static const char *skip_code_unit(const char *at, const char *end, uint32_t *ret) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";

    at = skip_word(at, end, TEXT("\\u"));
    *ret = 0;
    if (!at || end - at < 4)
        return NULL;
    for (int i = 0; i < 4; i++) {
        const char *digit = memchr(digits, at[i], sizeof(digits) - 1);

        if (!digit)
            return NULL;
        *ret = *ret << 4 | (uint32_t)(digit - digits) % 16;
    }
    return at + 4;
}

static NOINLINE const char *skip_code_point(const char *at, const char *end, uint32_t *ret_code) {
    uint32_t low;

    at = skip_code_unit(at, end, ret_code);
    if (*ret_code < 0xd800 || *ret_code > 0xdfff)
        return at;
    at = skip_code_unit(at, end, &low);
    if (*ret_code >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return NULL;
    *ret_code = 0x10000 + ((*ret_code & 0x3ff) << 10 | (low & 0x3ff));
    return at;
}

static ALWAYS_INLINE const char *skip_escape(const char *at, const char *end, uint32_t *ret_code) {
    static const uint8_t meanings[UINT8_MAX + 1] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                                    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

    *ret_code = end - at >= 2 ? meanings[(uint8_t)at[1]] : 0;
    return *ret_code != 0 ? at + 2 : skip_code_point(at, end, ret_code);
}

/* Passes over ASCII that stands for itself in a string, a word at a time. A borrow can only spoil the bytes
 * after one that is marked itself. */
static ALWAYS_INLINE const char *skip_plain(const char *at, const char *end) {
    for (; end - at >= WORD_SIZE; at += WORD_SIZE) {
        uint64_t word = load_word(at);

        word |= (word - BYTES(' ')) | ((word ^ BYTES('"')) - BYTES(1)) | ((word ^ BYTES('\\')) - BYTES(1));
        if (word & BYTES(0x80))
            return at + bytes_before_mark(word & BYTES(0x80));
    }
    return at;
}

static NOINLINE const char *skip_rest_of_string(const char *at, const char *end) {
    while (at && (at = skip_plain(at, end)) < end && *at != '"') {
        uint8_t byte = (uint8_t)*at;
        uint32_t code;

        if (byte == '\\')
            at = skip_escape(at, end, &code);
        else if (byte >= 0x20 && byte < 0x80)
            at++;
        else {
            size_t size = utf8_char_size(text_between(at, end));

            at = size > 1 ? at + size : NULL;
        }
    }
    return skip_char(at, end, '"');
}

static ALWAYS_INLINE const char *skip_string(const char *at, const char *end) {
    if (!looking_at(at, end, '"'))
        return NULL;
    at = skip_plain(at + 1, end);
    return looking_at(at, end, '"') ? at + 1 : skip_rest_of_string(at, end);
}

static ALWAYS_INLINE const char *skip_value(const char *at, const char *end, unsigned depth);

static NOINLINE const char *skip_items(const char *at, const char *end, bool have_keys, unsigned depth) {
    for (;; at++) {
        if (have_keys)
            at = skip_char(skip_string(at, end), end, ':');
        at = skip_value(at, end, depth);
        if (!looking_at(at, end, ','))
            return at;
    }
}

static const char *skip_container(const char *at, const char *end, char closer, unsigned depth) {
    if (depth == JSON_DEPTH_MAX)
        return NULL;
    if (looking_at(at + 1, end, closer))
        return at + 2;
    return skip_char(skip_items(at + 1, end, closer == '}', depth + 1), end, closer);
}

static ALWAYS_INLINE const char *skip_value(const char *at, const char *end, unsigned depth) {
    if (!at || at == end)
        return NULL;
    switch (*at) {
    case '"':
        return skip_string(at, end);
    case '{':
        return skip_container(at, end, '}', depth);
    case '[':
        return skip_container(at, end, ']', depth);
    case 't':
        return skip_word(at, end, TEXT("true"));
    case 'f':
        return skip_word(at, end, TEXT("false"));
    case 'n':
        return skip_word(at, end, TEXT("null"));
    default:
        return skip_number(at, end);
    }
}

const char *json_skip_value(const char *at, const char *end) {
    return skip_value(at, end, 0);
}

const char *json_skip_members(const char *at, const char *end) {
    return skip_items(at, end, true, 1);
}

int json_members_next(struct json_members *members, struct text *ret_key, struct text *ret_value) {
    const char *end = members->end;
    const char *key = skip_char(members->at, end, members->started ? ',' : '{');
    const char *closer = members->started ? members->at : key;

    if (looking_at(closer, end, '}'))
        return closer + 1 == end ? 0 : -EINVAL;

    const char *value = skip_char(skip_string(key, end), end, ':');
    members->at = skip_value(value, end, 1);
    members->started = true;
    if (!members->at)
        return -EINVAL;
    *ret_key = text_between(key, value - 1);
    *ret_value = text_between(value, members->at);
    return 1;
}

struct text json_unquote(struct text string, char *scratch) {
    const char *at = string.data + 1, *end = string.data + string.size - 1;
    char *out = scratch;

    if (!memchr(at, '\\', string.size - 2))
        return text_between(at, end);
    while (at && at < end) {
        uint32_t code;

        if (*at == '\\') {
            at = skip_escape(at, end, &code);
            if (LIKELY(code < 0x80))
                *out++ = (char)code;
            else
                out = utf8_put(out, code);
        } else
            *out++ = *at++;
    }
    return text_between(scratch, out);
}

bool json_is_number(struct text value) {
    return value.data[0] == '-' || (value.data[0] >= '0' && value.data[0] <= '9');
}

bool json_has_large_exponent(struct text value) {
    if (json_is_number(value))
        for (size_t i = 1; i + 1 < value.size; i++)
            if (value.data[i] == 'e' || value.data[i] == 'E')
                return value.data[i + 1] != '-';
    return false;
}
