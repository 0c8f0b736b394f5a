/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/request.h"

#include "common/base/parse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

struct parser {
    struct request *request;
    bool in_object;
};

int request_fail(struct request *request, int code, const char *format, ...) {
    va_list arguments;

    if (request->failure)
        return request->failure;
    va_start(arguments, format);
    vsnprintf(request->error.message, sizeof(request->error.message), format, arguments);
    va_end(arguments);
    return request->failure = code;
}

static struct member *find(struct request *request, struct text key) {
    for (size_t i = 0; i < request->count; i++)
        if (text_equal(request->members[i].key, key))
            return &request->members[i];
    return NULL;
}

/* No token grows in decoding, so there is room. */
static struct text keep(struct request *request, struct text text) {
    char *copy = memcpy(request->texts + request->texts_size, text.data, text.size);

    request->texts_size += text.size;
    return (struct text){copy, text.size};
}

static int stop_at_non_object(struct parser *parser) {
    request_fail(parser->request, -EBADMSG, "a request is a JSON object, such as {\"command\":\"status\"}");
    return false;
}

static int on_value(struct parser *parser, enum value_kind kind, struct text value) {
    struct request *request = parser->request;

    if (!parser->in_object)
        return stop_at_non_object(parser);
    request->members[request->count - 1].kind = kind;
    request->members[request->count - 1].value = keep(request, value);
    return true;
}

static int on_null(void *parser) {
    return on_value(parser, VALUE_NULL, TEXT("null"));
}

static int on_bool(void *parser, int value) {
    return on_value(parser, VALUE_BOOL, value ? TEXT("true") : TEXT("false"));
}

static int on_number(void *parser, const char *digits, size_t size) {
    return on_value(parser, VALUE_NUMBER, (struct text){digits, size});
}

static int on_string(void *parser, const unsigned char *data, size_t size) {
    return on_value(parser, VALUE_STRING, (struct text){(const char *)data, size});
}

static int on_key(void *context, const unsigned char *data, size_t size) {
    struct request *request = ((struct parser *)context)->request;
    struct text key = {(const char *)data, size};

    if (find(request, key))
        request_fail(request, -EBADMSG, "the key '%s' comes twice", PRINTABLE(key));
    else if (request->count == REQUEST_KEYS_MAX)
        request_fail(request, -EMSGSIZE, "a request has at most %d keys", REQUEST_KEYS_MAX);
    else
        request->members[request->count++] = (struct member){.key = keep(request, key)};
    return !request->failure;
}

static int on_array(void *context) {
    struct parser *parser = context;
    struct request *request = parser->request;

    if (!parser->in_object)
        return stop_at_non_object(parser);
    request_fail(request, -ELOOP, "the value of '%s' is nested; a request holds no array or further object",
                 PRINTABLE(request->members[request->count - 1].key));
    return false;
}

static int on_object(void *context) {
    struct parser *parser = context;

    return TAKE(parser->in_object, true) ? on_array(parser) : true;
}

static void explain_syntax(struct request *request, yajl_handle yajl) {
    char *why = (char *)yajl_get_error(yajl, false, NULL, 0);

    request_fail(request, -EBADMSG, "the request is not one JSON object on one line (%.*s)",
                 why ? (int)strcspn(why, "\n") : 0, why ? why : "");
    yajl_free_error(yajl, (unsigned char *)why);
}

int request_parse(struct request *request, struct text text) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_start_array = on_array,
    };
    struct parser parser = {.request = request};

    request->failure = 0;
    request->count = request->texts_size = 0;
    if (text.size > REQUEST_SIZE_MAX)
        return request_fail(request, -EMSGSIZE, "a request has at most %" PRIu64 " bytes", REQUEST_SIZE_MAX);
    if (text_starts_with(text, TEXT("\xef\xbb\xbf")))
        text = text_skip(text, 3);

    yajl_handle yajl = yajl_alloc(&callbacks, NULL, &parser);
    if (!yajl)
        return request_fail(request, -ENOMEM, "the daemon is out of memory");
    if (yajl_parse(yajl, (const unsigned char *)text.data, text.size) != yajl_status_ok ||
        yajl_complete_parse(yajl) != yajl_status_ok)
        explain_syntax(request, yajl);
    yajl_free(yajl);
    return request->failure;
}

static const struct member *take(struct request *request, const char *key) {
    struct member *member = find(request, text_of(key));

    if (member)
        member->taken = true;
    return member && member->kind != VALUE_NULL ? member : NULL;
}

static bool refuse(struct request *request, const struct member *member, const char *expected) {
    const char *quote = member->kind == VALUE_STRING ? "\"" : "";

    request_fail(request, -EINVAL, "'%.*s' takes %s, not %s%s%s", TEXT_ARG(member->key), expected, quote,
                 PRINTABLE(member->value), quote);
    return false;
}

bool request_bool(struct request *request, const char *key, bool *ret) {
    const struct member *member = take(request, key);

    if (!member || member->kind != VALUE_BOOL)
        return member && refuse(request, member, "true or false");
    *ret = text_equal(member->value, TEXT("true"));
    return true;
}

bool request_u64(struct request *request, const char *key, uint64_t max, uint64_t *ret) {
    const struct member *member = take(request, key);
    char expected[80];
    uint64_t value;

    if (member && member->kind == VALUE_NUMBER && parse_u64(member->value, &value) == 0 && value <= max) {
        *ret = value;
        return true;
    }
    snprintf(expected, sizeof(expected), "a whole number from 0 to %" PRIu64, max);
    return member && refuse(request, member, expected);
}

bool request_i64(struct request *request, const char *key, int64_t min, int64_t max, int64_t *ret) {
    const struct member *member = take(request, key);
    char expected[80];
    int64_t value;

    if (member && member->kind == VALUE_NUMBER && parse_i64(member->value, &value) == 0 && value >= min &&
        value <= max) {
        *ret = value;
        return true;
    }
    snprintf(expected, sizeof(expected), "a whole number from %" PRId64 " to %" PRId64, min, max);
    return member && refuse(request, member, expected);
}

bool request_text(struct request *request, const char *key, struct text *ret) {
    const struct member *member = take(request, key);

    if (!member || member->kind != VALUE_STRING)
        return member && refuse(request, member, "a string");
    *ret = member->value;
    return true;
}

const char *request_string(struct request *request, const char *key, char *room, size_t size) {
    struct text value = TEXT("");

    if (!request_text(request, key, &value))
        return NULL;
    snprintf(room, size, "%.*s", TEXT_ARG(value));
    return room;
}

bool request_either(struct request *request, const char *key, const char *first, const char *second,
                    bool *ret) {
    const struct member *member = take(request, key);
    char expected[80];

    if (member && (text_equal(member->value, text_of(first)) || text_equal(member->value, text_of(second)))) {
        *ret = text_equal(member->value, text_of(second));
        return true;
    }
    snprintf(expected, sizeof(expected), "\"%s\" or \"%s\"", first, second);
    return member && refuse(request, member, expected);
}

int request_check(struct request *request) {
    for (size_t i = 0; i < request->count; i++)
        if (!request->members[i].taken)
            return request_fail(request, -ENOKEY, "this command has no key '%s'; see nrt-trace-socket(7)",
                                PRINTABLE(request->members[i].key));
    return request->failure;
}
