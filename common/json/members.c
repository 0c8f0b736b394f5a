/* SPDX-License-Identifier: Apache-2.0 */
#include "common/json/members.h"

#include "common/base/parse.h"
#include "common/json/scan.h"

#include <errno.h>
#include <stdio.h>

static void put_cores(struct json *json, const char *key, const struct core_set *cores) {
    char list[CORES_MAX * sizeof("255,")], *end = list;

    for (uint32_t core = 0; core < CORES_MAX; core++)
        if (core_set_has(cores, core))
            end += sprintf(end, "%u,", core);
    if (end > list)
        json_text(json, key, text_between(list, end - 1));
}

static void put_member(struct json *json, const struct json_member *member, const void *value) {
    if (member->kind == JSON_U64)
        json_u64(json, member->key, *(const uint64_t *)value);
    else if (member->kind == JSON_U32)
        json_u64(json, member->key, *(const uint32_t *)value);
    else if (member->kind == JSON_I32)
        json_i64(json, member->key, *(const int32_t *)value);
    else if (member->kind == JSON_BOOL)
        json_bool(json, member->key, *(const bool *)value);
    else if (member->kind == JSON_CHARS && *(const char *)value)
        json_string(json, member->key, value);
    else if (member->kind == JSON_CORES)
        put_cores(json, member->key, value);
    else if (member->kind == JSON_WORD && *member->words[*(const unsigned *)value])
        json_string(json, member->key, member->words[*(const unsigned *)value]);
}

void json_put_members(struct json *json, const struct json_member *table, const void *from) {
    for (const struct json_member *member = table; member->key; member++)
        put_member(json, member, (const char *)from + member->offset);
}

void json_put_nonzero_members(struct json *json, const struct json_member *table, const void *from) {
    for (const struct json_member *member = table; member->key; member++) {
        const char *value = (const char *)from + member->offset;

        if (memcmp(value, &(uint64_t){0}, MIN(member->size, sizeof(uint64_t))) != 0)
            put_member(json, member, value);
    }
}

static int read_word(struct text value, const char *const *words, unsigned *to) {
    if (value.data[0] != '"')
        return -EINVAL;
    *to = 0;
    for (unsigned i = 0; words[i]; i++)
        if (text_equal((struct text){value.data + 1, value.size - 2}, text_of(words[i])))
            *to = i;
    return 0;
}

static int read_chars(struct text value, char *to, size_t size) {
    if (value.data[0] != '"')
        return -EINVAL;

    CLEANUP(freep) char *scratch = malloc(value.size);
    if (!scratch)
        return -ENOMEM;

    struct text string = json_unquote(value, scratch);
    snprintf(to, size, "%.*s", TEXT_ARG(string));
    return 0;
}

static int read_value(const struct json_member *member, struct text value, void *to) {
    int64_t number;

    switch (member->kind) {
    case JSON_U64:
        return parse_u64(value, to);
    case JSON_U32:
    case JSON_I32:
        if (parse_i64(value, &number) < 0 || number < -(member->kind == JSON_I32) ||
            number > (member->kind == JSON_I32 ? INT32_MAX : UINT32_MAX))
            return -EINVAL;
        *(uint32_t *)to = (uint32_t)number;
        return 0;
    case JSON_BOOL:
        *(bool *)to = value.data[0] == 't';
        return value.data[0] == 't' || value.data[0] == 'f' ? 0 : -EINVAL;
    case JSON_CHARS:
        return read_chars(value, to, member->size);
    case JSON_WORD:
        return read_word(value, member->words, to);
    case JSON_CORES:
        return value.data[0] == '"' ? parse_cores((struct text){value.data + 1, value.size - 2}, to)
                                    : -EINVAL;
    case JSON_RAW:
        *(struct text *)to = value;
    }
    return 0;
}

int json_read_members(struct text object, const struct json_member *table, void *to, struct error *error) {
    struct json_members members = json_members(object);
    struct text key, value;
    int r;

    while ((r = json_members_next(&members, &key, &value)) > 0) {
        const struct json_member *member = table;

        while (member->key && !text_equal((struct text){key.data + 1, key.size - 2}, text_of(member->key)))
            member++;
        if (!member->key || text_equal(value, TEXT("null")))
            continue;
        r = read_value(member, value, (char *)to + member->offset);
        if (r < 0)
            return error_set(error, r == -ENOMEM ? r : -EBADMSG, "\"%s\" cannot be %s%s", member->key,
                             PRINTABLE(value),
                             json_has_large_exponent(value) ? ", which another tool has rounded" : "");
    }
    return r < 0 ? error_set(error, -EBADMSG, "expected an object") : 0;
}
