/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/finding-json.h"

#include "common/json/members.h"

#include <ctype.h>

static void put_ranks(struct json *json, const char *key, const struct core_list *list) {
    json_array(json, key);
    for (size_t i = 0; i < list->count; i++)
        if (core_rank(list->items[i]) >= 0 &&
            (i == 0 || core_rank(list->items[i]) != core_rank(list->items[i - 1])))
            json_i64(json, NULL, core_rank(list->items[i]));
    json_end_array(json);
}

static void put_hosts(struct json *json, const struct core_list *list) {
    json_array(json, "hosts");
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i]->process->origin.host[0])
            json_string(json, NULL, list->items[i]->process->origin.host);
    json_end_array(json);
}

static void put_attribution(struct json *json, const struct attribution *why) {
    if (why->ns == 0)
        return;
    json_u64(json, "cause_ns", why->ns);
    json_u64(json, "cause_usual_ns", why->usual_ns);
    json_bool(json, "cause_is_certain", why->is_certain);
}

void finding_put(struct json *json, const struct finding *finding) {
    json_string(json, "kind", finding_kind_names[finding->kind]);
    json_string(json, "cause", cause_names[finding->cause]);
    put_attribution(json, &finding->slow.delays->why);
    json_string(json, "message", finding->message.data);
    json_string(json, "advice", finding->advice.size > 0 ? finding->advice.data : NULL);
    json_string(json, "side", side_names[finding->side]);
    json_u64(json, "restart", finding->subject->process->origin.restart);
    put_optional(json, "since_ns", finding->since_ns != 0, finding->since_ns);
    put_optional(json, "until_ns", finding->until_ns != 0, finding->until_ns);
    json_u64(json, "duration_ns", finding->duration_ns);
    json_double(json, "slowdown", finding->slowdown);
    json_bool(json, "slowdown_is_bound", finding->slow.is_bound);
    put_optional(json, "step_ns", finding->slow.step_ns != 0, finding->slow.step_ns);
    put_ranks(json, "culprits", &finding->culprits);
    put_ranks(json, "waiting", &finding->waiting);
    put_ranks(json, "bottleneck", &finding->bottleneck);
    put_hosts(json, &finding->hosts);
    json_array(json, "unseen");
    for (size_t i = 0; i < finding->unseen_count; i++)
        json_i64(json, NULL, finding->unseen[i]);
    json_end_array(json);
    if (finding->kind == FINDING_MEMORY_GROWTH) {
        json_u64(json, "bytes_per_hour", finding->growth.bytes_per_hour);
        json_u64(json, "full_in_ns", finding->growth.full_in_ns);
    }
    if (finding->places.size > 0)
        json_raw(json, "places", buffer_text(&finding->places));
    else
        put_culprit_places(json, "places", finding->culprits.items, finding->culprits.count, &finding->stop,
                           &finding->slow);
}

/* Reading */

struct words {
    char kind[32], cause[32], side[8], message[4096], advice[1024];
    struct text slowdown, unseen, places;
};

static size_t index_of(const char *name, const char *const *names, size_t count, size_t otherwise) {
    for (size_t i = 0; i < count; i++)
        if (names[i] && streq(name, names[i]))
            return i;
    return otherwise;
}

static bool take_text(struct buffer *out, const char *text) {
    size_t size = PRINTABLE_MAX(strlen(text));
    char *end = buffer_reserve(out, size);

    if (end)
        buffer_commit(out, strchr(text_printable(end, size, text_of(text)), '\0'));
    return end != NULL;
}

static int take_unseen(struct finding *finding, struct text list) {
    for (size_t i = 0; i < list.size; i++) {
        int64_t rank = -1;

        for (; i < list.size && isdigit((unsigned char)list.data[i]); i++)
            rank = MIN(MAX(rank, 0) * 10 + (list.data[i] - '0'), INT32_MAX);
        if (rank >= 0 && finding_add_unseen(finding, (int32_t)rank) < 0)
            return -ENOMEM;
    }
    return 0;
}

int finding_read(struct text object, struct finding *finding) {
#define WORD(kind, member) JSON_MEMBER(kind, struct words, member)
    static const struct json_member word_members[] = {
        WORD(JSON_CHARS, kind),    WORD(JSON_CHARS, cause),  WORD(JSON_CHARS, side),
        WORD(JSON_CHARS, message), WORD(JSON_CHARS, advice), WORD(JSON_RAW, slowdown),
        WORD(JSON_RAW, unseen),    WORD(JSON_RAW, places),   {0},
    };
    static const struct json_member value_members[] = {
        JSON_MEMBER(JSON_U64, struct finding, since_ns),
        JSON_MEMBER(JSON_U64, struct finding, until_ns),
        JSON_MEMBER(JSON_U64, struct finding, duration_ns),
        JSON_MEMBER_AS("step_ns", JSON_U64, struct finding, slow.step_ns),
        JSON_MEMBER_AS("slowdown_is_bound", JSON_BOOL, struct finding, slow.is_bound),
        JSON_MEMBER_AS("cause_ns", JSON_U64, struct finding, slow.delays[0].why.ns),
        JSON_MEMBER_AS("cause_usual_ns", JSON_U64, struct finding, slow.delays[0].why.usual_ns),
        JSON_MEMBER_AS("cause_is_certain", JSON_BOOL, struct finding, slow.delays[0].why.is_certain),
        {0},
    };
    struct words words = {0};
    struct error ignored;
    int r = json_read_members(object, word_members, &words, &ignored);

    if (r < 0 || (r = json_read_members(object, value_members, finding, &ignored)) < 0)
        return r;
    finding->kind =
        (enum finding_kind)index_of(words.kind, finding_kind_names, FINDING_KIND_COUNT, FINDING_KIND_COUNT);
    finding->cause = (enum cause)index_of(words.cause, cause_names, CAUSE_COUNT, CAUSE_UNKNOWN);
    finding->side = (enum side)index_of(words.side, side_names, SIDE_DEVICE + 1, SIDE_UNKNOWN);
    finding->slowdown = words.slowdown.data ? strtod(PRINTABLE(words.slowdown), NULL) : 0;
    if (text_starts_with(words.places, TEXT("[{")) && utf8_valid(words.places))
        buffer_append(&finding->places, words.places);
    if (finding->places.failed || !take_text(&finding->message, words.message) ||
        !take_text(&finding->advice, words.advice))
        return -ENOMEM;
    return take_unseen(finding, words.unseen);
}
