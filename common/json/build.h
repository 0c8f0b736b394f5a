/* SPDX-License-Identifier: Apache-2.0 */
/* Builds compact JSON in a buffer: requests, replies and reports. Trace events go through writer.h.
 *
 * Each function adds one value, and any comma that it needs. `key` is NULL inside an array and at the
 * top level. The buffer may be emptied between any two calls. */
#pragma once

#include "common/base/buffer.h"

struct json {
    struct buffer *out;
    bool need_comma;
};

void json_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* For a key that is not a C string. The value follows, with a NULL key. */
void json_key(struct json *json, struct text key);

void json_u64(struct json *json, const char *key, uint64_t value);
void json_i64(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
/* With nine significant digits; null if it is not finite. */
void json_double(struct json *json, const char *key, double value);
/* null for a NULL string. */
void json_string(struct json *json, const char *key, const char *value);
void json_text(struct json *json, const char *key, struct text value);
/* A value that is JSON already. */
void json_raw(struct json *json, const char *key, struct text value);

/* Writes a quoted string, escaped as libnrt does it, and returns its end. A byte that is not UTF-8
 * becomes U+FFFD. */
#define JSON_QUOTED_MAX(size) (6 * (size_t)(size) + 2)
char *json_quote(char *out, struct text text);
