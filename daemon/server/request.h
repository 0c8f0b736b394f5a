/* SPDX-License-Identifier: Apache-2.0 */
/* A request: one flat JSON object.
 *
 * A command takes the keys that it knows, and then calls request_check(), which reports the first bad value
 * or any key that is left. A key that is absent or null leaves its result alone. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#define REQUEST_SIZE_MAX (64 * KIB)
#define REQUEST_KEYS_MAX 32

enum value_kind {
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_NUMBER,
    VALUE_STRING,
};

struct member {
    struct text key;
    struct text value;
    enum value_kind kind;
    bool taken;
};

struct request {
    int failure; /* the first, which `error` explains */
    struct error error;
    size_t count;
    struct member members[REQUEST_KEYS_MAX];
    size_t texts_size;
    char texts[REQUEST_SIZE_MAX];
};

/* Fails with -EMSGSIZE, -EBADMSG (not one JSON object), -ELOOP (nested) or -ENOMEM. */
int request_parse(struct request *request, struct text text);

/* Each returns whether there was a good value. */
bool request_bool(struct request *request, const char *key, bool *ret);
bool request_u64(struct request *request, const char *key, uint64_t max, uint64_t *ret);
bool request_i64(struct request *request, const char *key, int64_t min, int64_t max, int64_t *ret);
bool request_text(struct request *request, const char *key, struct text *ret);
/* Copies as much of a string as fits. Returns `room`, or NULL if there was no good value. */
const char *request_string(struct request *request, const char *key, char *room, size_t size);
/* Whether the value is the second of two words. */
bool request_either(struct request *request, const char *key, const char *first, const char *second,
                    bool *ret);

/* Keeps the first failure, and returns it. */
int request_fail(struct request *request, int code, const char *format, ...) PRINTF(3, 4);

/* 0, the first failure, or -ENOKEY. */
int request_check(struct request *request);
