/* SPDX-License-Identifier: Apache-2.0 */
/* A struct as the members of a JSON object, by one table for writing and reading. */
#pragma once

#include "common/base/error.h"
#include "common/json/build.h"

enum json_kind {
    JSON_U64,
    JSON_U32,
    JSON_I32, /* -1 stands for unknown */
    JSON_BOOL,
    JSON_CHARS, /* an array that ends in NUL; what does not fit is cut */
    JSON_WORD,  /* an enum, by its row in `words`; a word from a later release reads as 0 */
    JSON_CORES, /* a struct core_set, as "2,3,6"; an empty one is left out */
    JSON_RAW,   /* a struct text, of the value as it stands; it is only read */
};

/* A table ends with a zeroed row. */
struct json_member {
    const char *key;
    enum json_kind kind;
    size_t offset;
    size_t size;
    const char *const *words; /* ends with NULL */
};

#define JSON_MEMBER_AS(key, kind, type, member) \
    { key, kind, offsetof(type, member), sizeof(((type *)0)->member), NULL }
#define JSON_WORD_AS(key, type, member, ...)                                              \
    {                                                                                     \
        key, JSON_WORD, offsetof(type, member), sizeof(unsigned), (const char *const[]) { \
            __VA_ARGS__, NULL                                                             \
        }                                                                                 \
    }
#define JSON_MEMBER(kind, type, member) JSON_MEMBER_AS(#member, kind, type, member)

/* Adds them to an open object. An empty string is left out. */
void json_put_members(struct json *json, const struct json_member *table, const void *from);

/* The same, but all that is zero or false is left out too. */
void json_put_nonzero_members(struct json *json, const struct json_member *table, const void *from);

/* Reads a compact object. Other keys are ignored, and a member that is absent or null is left alone. A value
 * of the wrong kind gives -EBADMSG. */
int json_read_members(struct text object, const struct json_member *table, void *to, struct error *error);
