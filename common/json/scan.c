/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/scan.h"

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

static const char *skip_digits(const char *at, const char *end) {
    const char *start = at;

    while (at && at < end && *at >= '0' && *at <= '9')
        at++;
    return at == start ? NULL : at;
}

static const char *skip_number(const char *at, const char *end) {
    at += looking_at(at, end, '-');
    at = looking_at(at, end, '0') ? at + 1 : skip_digits(at, end);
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

static const char *skip_escape(const char *at, const char *end, uint32_t *ret_code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - at >= 2 ? memchr(letters, at[1], sizeof(letters) - 1) : NULL;
    uint32_t low;

    if (letter) {
        *ret_code = (uint32_t)meanings[letter - letters];
        return at + 2;
    }
    at = skip_code_unit(at, end, ret_code);
    if (*ret_code < 0xd800 || *ret_code > 0xdfff)
        return at;
    at = skip_code_unit(at, end, &low);
    if (*ret_code >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return NULL;
    *ret_code = 0x10000 + ((*ret_code & 0x3ff) << 10 | (low & 0x3ff));
    return at;
}

static const char *skip_string(const char *at, const char *end) {
    at = skip_char(at, end, '"');
    while (at && at < end && *at != '"') {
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

static const char *skip_value(const char *at, const char *end, unsigned depth);

static const char *skip_container(const char *at, const char *end, char closer, unsigned depth) {
    if (depth == JSON_DEPTH_MAX)
        return NULL;
    if (looking_at(at + 1, end, closer))
        return at + 2;
    do {
        at++;
        if (closer == '}')
            at = skip_char(skip_string(at, end), end, ':');
        at = skip_value(at, end, depth + 1);
    } while (looking_at(at, end, ','));
    return skip_char(at, end, closer);
}

static const char *skip_value(const char *at, const char *end, unsigned depth) {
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
            out = utf8_put(out, code);
        } else
            *out++ = *at++;
    }
    return text_between(scratch, out);
}
