/* SPDX-License-Identifier: Apache-2.0 */
/* Walks compact JSON in place, checking it as it goes. It is strict, because what it accepts is copied
 * into trace documents: no whitespace, only UTF-8, no lone surrogates, and a bounded depth. */
#pragma once

#include "common/base/text.h"

#define JSON_DEPTH_MAX 32

struct json_members {
    const char *at;
    const char *end;
    bool started;
};

static inline struct json_members json_members(struct text object) {
    return (struct json_members){object.data, object.data ? object.data + object.size : NULL, false};
}

/* Gives the next key and value as JSON text, quotes included. Returns 1, 0 after the last member, or
 * -EINVAL if the text is anything but one whole object. */
int json_members_next(struct json_members *members, struct text *ret_key, struct text *ret_value);

/* Returns the end of the value that starts at `at`, or NULL if it is malformed or cut off. */
const char *json_skip_value(const char *at, const char *end);

/* The same for one or more members, with their commas. */
const char *json_skip_members(const char *at, const char *end);

/* Decodes a string that passed the checks above. The result lies inside `string` if that has no
 * escapes, and otherwise in `scratch`, which needs as many bytes as `string`. */
struct text json_unquote(struct text string, char *scratch);

/* Of a value that passed them. */
bool json_is_number(struct text value);

/* Whether it is a number such as 1.79e+18, which may once have been an integer. */
bool json_has_large_exponent(struct text value);
