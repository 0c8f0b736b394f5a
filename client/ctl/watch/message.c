/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/watch/message.h"

#include "common/base/show.h"
#include "common/json/members.h"
#include "common/json/scan.h"

#include <errno.h>

#define EVENT_NAMES "", "open", "change", "close", "lost", "listed"
#define OUTCOME_NAMES "unknown", "cleared", "ended"

static const char *const event_names[] = {EVENT_NAMES}, *const outcome_names[] = {OUTCOME_NAMES};

void message_release(struct message *message) {
    buffer_release(&message->json);
    *message = (struct message){0};
}

int message_read(struct message *message, struct text json, struct error *error) {
    const struct json_member members[] = {
        JSON_WORD_AS("event", struct message, event, EVENT_NAMES),
        JSON_WORD_AS("outcome", struct message, outcome, OUTCOME_NAMES),
        JSON_MEMBER(JSON_U64, struct message, time_ns),
        JSON_MEMBER(JSON_U64, struct message, count),
        JSON_MEMBER(JSON_CHARS, struct message, id),
        {0},
    };

    message_release(message);
    buffer_append(&message->json, json);
    return message->json.failed ? -ENOMEM : json_read_members(json, members, message, error);
}

int message_copy(struct message *message, const struct message *from) {
    message_release(message);
    *message = *from;
    message->json = (struct buffer){0};
    buffer_append(&message->json, buffer_text(&from->json));
    return message->json.failed ? -ENOMEM : 0;
}

struct details {
    char kind[32], job_id[128 * 3], message[4096];
    struct text cause, culprits;
};

static struct details details_of(const struct message *message) {
    static const struct json_member members[] = {
        JSON_MEMBER(JSON_CHARS, struct details, kind),    JSON_MEMBER(JSON_CHARS, struct details, job_id),
        JSON_MEMBER(JSON_CHARS, struct details, message), JSON_MEMBER(JSON_RAW, struct details, cause),
        JSON_MEMBER(JSON_RAW, struct details, culprits),  {0},
    };
    struct details details = {0};
    struct error ignored;

    json_read_members(buffer_text(&message->json), members, &details, &ignored);
    return details;
}

bool messages_differ(const struct message *a, const struct message *b) {
    const struct details of_a = details_of(a), of_b = details_of(b);

    return !text_equal(of_a.cause, of_b.cause) || !text_equal(of_a.culprits, of_b.culprits);
}

static void put_finding(const struct message *message, struct json *json) {
    struct json_members members = json_members(buffer_text(&message->json));

    json_string(json, "outcome", message->event == WATCH_CLOSE ? outcome_names[message->outcome] : NULL);
    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (!text_equal(key, TEXT("\"event\"")) && !text_equal(key, TEXT("\"time_ns\"")) &&
            !text_equal(key, TEXT("\"outcome\"")))
            json_raw(json, NULL, text_between(key.data, value.data + value.size));
}

void message_put_json(const struct message *message, struct buffer *out) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    json_string(&json, "event", event_names[message->event]);
    json_u64(&json, "time_ns", message->time_ns);
    if (message->event != WATCH_LOST)
        put_finding(message, &json);
    else if (message->count > 0)
        json_u64(&json, "count", message->count);
    else
        json_string(&json, "count", NULL);
    json_end_object(&json);
    buffer_append_char(out, '\n');
}

static void put_printable(struct buffer *out, const char *text) {
    size_t size = PRINTABLE_MAX(strlen(text));
    char *end = buffer_reserve(out, size);

    if (end)
        buffer_commit(out, strchr(text_printable(end, size, text_of(text)), '\0'));
}

static void put_finding_in_words(const struct message *message, struct buffer *out) {
    static const char *const closings[] = {
        [OUTCOME_UNKNOWN] = "It closed while messages were lost.",
        [OUTCOME_CLEARED] = "It is no longer found.",
        [OUTCOME_ENDED] = "The job's processes on this host have ended.",
    };
    const struct details details = details_of(message);

    put_printable(out, details.kind);
    buffer_printf(out, "%s", details.job_id[0] ? " in job " : "");
    put_printable(out, details.job_id);
    buffer_append(out, TEXT(": "));
    put_printable(out, message->event == WATCH_CLOSE ? closings[message->outcome] : details.message);
}

void message_put_text(const struct message *message, struct buffer *out) {
    buffer_printf(out, "%s %-6s ", SHOW_TIME(message->time_ns), event_names[message->event]);
    if (message->event != WATCH_LOST)
        put_finding_in_words(message, out);
    else if (message->count > 0)
        buffer_printf(out, "%s message%s, because this watcher fell behind.", SHOW_COUNT(message->count),
                      PLURAL(message->count));
    else
        buffer_append(out, TEXT("whatever opens and closes until the daemon answers again."));
    buffer_append_char(out, '\n');
}
