/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/build.h"

#include "common/json/digits.h"

#include <math.h>

static char *put_escape(char *out, uint8_t byte) {
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};

    *out++ = '\\';
    if (letters[byte]) {
        *out++ = letters[byte];
        return out;
    }
    out = mempcpy(out, "u00", 3);
    *out++ = (char)('0' + byte / 16);
    *out++ = "0123456789abcdef"[byte % 16];
    return out;
}

char *json_quote(char *out, struct text text) {
    *out++ = '"';
    while (text.size > 0) {
        uint8_t byte = (uint8_t)text.data[0];
        size_t size = byte < 0x80 ? 1 : utf8_char_size(text);

        if (byte < 0x20 || byte == '"' || byte == '\\')
            out = put_escape(out, byte);
        else if (size == 1)
            *out++ = (char)byte;
        else if (size > 1)
            out = mempcpy(out, text.data, size);
        else
            out = mempcpy(out, "\xef\xbf\xbd", 3);
        text = text_skip(text, MAX(size, 1));
    }
    *out++ = '"';
    return out;
}

static void append_quoted(struct buffer *buffer, struct text text) {
    char *out = buffer_reserve(buffer, JSON_QUOTED_MAX(text.size));

    if (out)
        buffer_commit(buffer, json_quote(out, text));
}

void json_key(struct json *json, struct text key) {
    if (json->need_comma)
        buffer_append_char(json->out, ',');
    append_quoted(json->out, key);
    buffer_append_char(json->out, ':');
    json->need_comma = false;
}

static void begin_value(struct json *json, const char *key) {
    if (key)
        json_key(json, text_of(key));
    else if (json->need_comma)
        buffer_append_char(json->out, ',');
    json->need_comma = true;
}

void json_raw(struct json *json, const char *key, struct text value) {
    begin_value(json, key);
    buffer_append(json->out, value);
}

void json_object(struct json *json, const char *key) {
    json_raw(json, key, TEXT("{"));
    json->need_comma = false;
}

void json_end_object(struct json *json) {
    buffer_append_char(json->out, '}');
    json->need_comma = true;
}

void json_array(struct json *json, const char *key) {
    json_raw(json, key, TEXT("["));
    json->need_comma = false;
}

void json_end_array(struct json *json) {
    buffer_append_char(json->out, ']');
    json->need_comma = true;
}

void json_u64(struct json *json, const char *key, uint64_t value) {
    char digits[DIGITS_ROOM];

    json_raw(json, key, text_between(digits, put_u64(digits, value)));
}

void json_i64(struct json *json, const char *key, int64_t value) {
    char digits[1 + DIGITS_ROOM];

    json_raw(json, key, text_between(digits, put_i64(digits, value)));
}

void json_bool(struct json *json, const char *key, bool value) {
    json_raw(json, key, value ? TEXT("true") : TEXT("false"));
}

void json_double(struct json *json, const char *key, double value) {
    begin_value(json, key);
    if (isfinite(value))
        buffer_printf(json->out, "%.9g", value);
    else
        buffer_append(json->out, TEXT("null"));
}

void json_text(struct json *json, const char *key, struct text value) {
    begin_value(json, key);
    if (value.data)
        append_quoted(json->out, value);
    else
        buffer_append(json->out, TEXT("null"));
}

void json_string(struct json *json, const char *key, const char *value) {
    json_text(json, key, value ? text_of(value) : (struct text){0});
}
