/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the events in a text. Each is offered to the fast path first, and else collected by the lexer. */
#include "common/trace/reader.h"

#include "common/trace/compact.h"
#include "common/trace/lexer.h"
#include "common/trace/normalise.h"

#include <errno.h>
#include <inttypes.h>

/* An object that has grown larger than this is a document. */
#define OBJECT_SIZE_MAX (2 * (size_t)VERBATIM_SIZE_MAX)

#define KEY_EVENTS TEXT("\"events\"")
#define KEY_VERSION TEXT("\"data_version\"")
#define KEY_TYPE TEXT("\"event_type\"")

enum outer_key {
    OUTER_OTHER,
    OUTER_EVENTS,
    OUTER_VERSION,
    OUTER_SECTION,
};

/* How far one text has been read. Depths are the lexer's inside that object, or 0 outside any. */
struct state {
    struct lexer lexer;
    bool begun;
    bool has_sign;    /* of a trace: a key that only those have */
    bool found_other; /* a whole value that is no event */
    uint64_t events;

    /* An object is collected as an event until its "events" array shows it to be a document. */
    unsigned object_depth;
    struct place object_place;
    bool may_be_document;
    enum outer_key key;

    unsigned document_depth;
    bool in_events;
    bool had_events;
    const struct reader_section *section; /* of the latest key */
    bool in_section;                      /* in its array */
    bool is_item;                         /* the object is a section's, and begins at `item_start` */
    size_t item_start;
    bool version_known;
    /* A bad event is reported at the end of its document, whose data_version may be the real cause. */
    bool fault_held;
};

struct reader {
    reader_handler handler;
    void *context;
    const struct reader_section *sections;
    int (*ended)(void *context, bool had_events, struct error *error);
    int (*take_other)(void *context, struct text object, struct error *error);
    /* By their first letters, a bit for the size of each key that watch_document() looks for. */
    uint32_t watched[UINT8_MAX + 1];
    struct state state;
    struct error fault;
    struct event event;
    struct compact compact;
    struct lexer_buffers buffers;
    char normalised[LEXER_TEXT_MAX + COMPACT_PADDING];
};

/* Even an empty key has these two bytes, since its colon follows. */
static uint8_t first_letters(struct text key) {
    return (uint8_t)(key.data[1] * 8 + key.data[2]);
}

static void watch(struct reader *reader, struct text key) {
    reader->watched[first_letters(key)] |= 1U << key.size % 32;
}

static bool may_be_watched(const void *context, struct text key) {
    return ((const struct reader *)context)->watched[first_letters(key)] >> key.size % 32 & 1;
}

struct reader *reader_new(reader_handler handler, void *context) {
    struct reader *reader = calloc(1, sizeof(*reader));

    if (!reader)
        return NULL;
    reader->handler = handler;
    reader->context = context;
    reader->event.names = &reader->compact.names;
    watch(reader, KEY_EVENTS);
    watch(reader, KEY_VERSION);
    watch(reader, KEY_TYPE);
    reader_reset(reader);
    return reader;
}

void reader_free(struct reader *reader) {
    if (reader)
        names_release(&reader->compact.names);
    free(reader);
}

void reader_take_sections(struct reader *reader, const struct reader_section *sections,
                          int (*ended)(void *context, bool had_events, struct error *error)) {
    reader->sections = sections;
    reader->ended = ended;
    for (; sections && sections->key; sections++)
        watch(reader, text_of(sections->key));
}

void reader_take_others(struct reader *reader,
                        int (*take)(void *context, struct text object, struct error *error)) {
    reader->take_other = take;
}

void reader_reset(struct reader *reader) {
    reader->state = (struct state){.lexer.buffers = &reader->buffers};
}

static int deliver(struct reader *reader, struct error *error) {
    if (reader->state.fault_held)
        return 0;
    reader->state.events++;
    return reader->handler(reader->context, &reader->event, error);
}

static int held_fault(const struct reader *reader, struct error *error) {
    *error = reader->fault;
    return -EBADMSG;
}

static int too_large(const struct state *state, struct error *error) {
    if (state->is_item)
        return error_at(error, state->object_place, "an item of %s is too large", state->section->key);
    if (state->object_depth == 0 || state->may_be_document)
        return error_at(
            error, state->object_depth ? state->object_place : state->lexer.token_place,
            "not a Neuron trace: the value is too large for an event, and has no \"events\" array");
    return error_at(error, state->object_place, "event %" PRIu64 " is larger than the limit of %u bytes",
                    state->events + 1, VERBATIM_SIZE_MAX);
}

static int bad_event(struct reader *reader, int code, const struct error *cause, struct error *error) {
    struct state *state = &reader->state;

    error_at(&reader->fault, state->object_place, "event %" PRIu64 ": %s", state->events + 1, cause->message);
    if (code == -EDOM || state->document_depth == 0 || state->version_known)
        return held_fault(reader, error);
    state->fault_held = true;
    return 0;
}

static int read_collected(struct reader *reader, struct error *error) {
    struct verbatim_storage *storage = &reader->compact.storage;
    struct normalised normalised;
    struct error cause;
    int r = normalise_event(lexer_text(&reader->state.lexer), reader->normalised, &normalised, &cause);

    if (r < 0)
        return bad_event(reader, r, &cause, error);
    if (normalised.size > VERBATIM_SIZE_MAX)
        return too_large(&reader->state, error);

    if (!compact_read(&reader->compact, (struct text){reader->normalised, normalised.size + COMPACT_PADDING},
                      true, &reader->event)) {
        memcpy(storage->json, reader->normalised, normalised.size);
        if (event_parse_verbatim(&reader->event, storage, normalised.size) < 0)
            return error_at(error, reader->state.object_place, "not a Neuron event");
    }
    reader->event.pid = normalised.pid;
    reader->event.producer = normalised.producer;
    return deliver(reader, error);
}

static int read_object(struct reader *reader, struct error *error) {
    struct state *state = &reader->state;
    int r = state->may_be_document && reader->take_other
                ? reader->take_other(reader->context, lexer_text(&state->lexer), &reader->fault)
                : 0;

    if (r == -EBADMSG)
        return error_at(error, state->object_place, "%s", reader->fault.message);
    if (r < 0)
        *error = reader->fault;
    state->events += r > 0;
    state->found_other = r == 0 && state->may_be_document;
    return r == 0 ? read_collected(reader, error) : MIN(r, 0);
}

static const struct reader_section *find_section(const struct reader *reader, struct text key) {
    for (const struct reader_section *section = reader->sections; section && section->key; section++)
        if (text_equal(key, text_of(section->key)))
            return section->makes_document || reader->state.document_depth > 0 ? section : NULL;
    return NULL;
}

static int deliver_item(struct reader *reader, struct text value, struct place place, struct error *error) {
    const struct reader_section *section = reader->state.section;
    struct error cause = {""};
    int r = reader->state.fault_held ? 0 : section->take(reader->context, value, &cause);

    if (r == -EBADMSG)
        return error_at(error, place, "in %s: %s", section->key,
                        cause.message[0] ? cause.message : "the value is damaged");
    if (r < 0)
        *error = cause;
    reader->state.events += section->holds_events;
    return MIN(r, 0);
}

/* Takes the first token of a section's value, or of one of its items. */
static int begin_item(struct reader *reader, int token, struct error *error) {
    struct state *state = &reader->state;

    if (token == TOKEN_SCALAR || token == TOKEN_PIECE || (token == '[' && state->in_section))
        return deliver_item(reader, lexer_token(&state->lexer), state->lexer.token_place, error);
    if (token == '[' || token == ']')
        state->in_section = token == '[';
    if (token == '{') {
        state->object_depth = state->lexer.depth;
        state->object_place = state->lexer.token_place;
        state->is_item = true;
        state->item_start = state->lexer.token_start;
    }
    return 0;
}

static void begin_document(struct state *state, unsigned depth) {
    state->document_depth = depth;
    state->object_depth = 0;
    state->may_be_document = false;
}

/* Follows the members of what is, or may be, a document. */
static int watch_document(struct reader *reader, int token, unsigned depth, struct error *error) {
    struct state *state = &reader->state;
    const struct lexer *lexer = &state->lexer;
    struct text text = lexer_token(lexer);

    if (token == TOKEN_KEY && lexer->depth == depth) {
        state->section = find_section(reader, text);
        state->key = state->section                  ? OUTER_SECTION
                     : text_equal(text, KEY_EVENTS)  ? OUTER_EVENTS
                     : text_equal(text, KEY_VERSION) ? OUTER_VERSION
                                                     : OUTER_OTHER;
        state->may_be_document &= !text_equal(text, KEY_TYPE);
        return 0;
    }
    if (token == ':')
        return 0;

    enum outer_key key = token == TOKEN_PIECE ? state->key : TAKE(state->key, OUTER_OTHER);
    if (key == OUTER_VERSION && !text_equal(text, TEXT(STRINGIFY(DATA_VERSION)))) {
        state->fault_held = false;
        return error_at(error, lexer->token_place,
                        "data_version is %s, and this release reads only version " STRINGIFY(DATA_VERSION),
                        PRINTABLE(text));
    }
    state->version_known |= key == OUTER_VERSION;
    if (key != OUTER_SECTION && (key != OUTER_EVENTS || token != '['))
        return 0;
    begin_document(state, depth);
    state->has_sign = true;
    state->in_events = key == OUTER_EVENTS;
    state->had_events |= state->in_events || (token == '[' && state->section->holds_events);
    return key == OUTER_SECTION ? begin_item(reader, token, error) : 0;
}

static int in_object(struct reader *reader, int token, struct error *error) {
    struct state *state = &reader->state;

    int r = 0;

    if (state->lexer.depth >= state->object_depth) {
        r = state->may_be_document ? watch_document(reader, token, state->object_depth, error) : 0;
        /* Profiles have long lists before their events. */
        if (state->may_be_document && reader->sections && state->lexer.size > OBJECT_SIZE_MAX)
            begin_document(state, state->object_depth);
        return r;
    }
    if (TAKE(state->is_item, false))
        r = deliver_item(reader, text_skip(lexer_text(&state->lexer), state->item_start), state->object_place,
                         error);
    else if (!state->fault_held)
        r = read_object(reader, error);
    state->object_depth = 0;
    return r;
}

static int in_document(struct reader *reader, int token, struct error *error) {
    struct state *state = &reader->state;

    if (state->in_section)
        return begin_item(reader, token, error);
    if (state->lexer.depth >= state->document_depth)
        return watch_document(reader, token, state->document_depth, error);
    state->document_depth = 0;
    state->found_other = true;
    if (state->fault_held)
        return held_fault(reader, error);
    return reader->ended ? reader->ended(reader->context, TAKE(state->had_events, false), error) : 0;
}

/* Delivers the event that the fast path has read, and those that follow it in an array with only a comma
 * between. */
static int deliver_run(struct reader *reader, struct text *chunk, struct error *error) {
    struct lexer *lexer = &reader->state.lexer;
    const char *end;
    int r;

    while ((r = deliver(reader, error)) >= 0 && lexer->depth > 0 && chunk->size > 0 &&
           chunk->data[0] == ',' &&
           (end = compact_read(&reader->compact, text_skip(*chunk, 1), false, &reader->event)))
        lexer_skip_element(lexer, chunk, end);
    return r;
}

/* The brace that the lexer has just taken lies right before the chunk. */
static int begin_object(struct reader *reader, struct text *chunk, struct error *error) {
    struct state *state = &reader->state;
    const char *end = compact_read(&reader->compact, (struct text){chunk->data - 1, chunk->size + 1}, false,
                                   &reader->event);

    if (LIKELY(end)) {
        lexer_skip_object(&state->lexer, chunk, end);
        return deliver_run(reader, chunk, error);
    }
    state->object_depth = state->lexer.depth;
    state->object_place = state->lexer.token_place;
    state->may_be_document = state->document_depth == 0;
    state->version_known &= !state->may_be_document;
    return 0;
}

static int between_events(struct reader *reader, int token, struct text *chunk, struct error *error) {
    struct state *state = &reader->state;

    state->begun = true;
    if (token == '{')
        return begin_object(reader, chunk, error);
    if (token == ']')
        state->in_events = false;
    else if (token != ',' && (token != '[' || state->lexer.depth > 1)) {
        state->found_other = true;
        return error_at(error, state->lexer.token_place, "not a Neuron trace: expected an event, found '%s'",
                        PRINTABLE(lexer_token(&state->lexer)));
    }
    return 0;
}

static int step(struct reader *reader, struct text *chunk, struct error *error) {
    struct state *state = &reader->state;

    state->lexer.splits = state->key == OUTER_SECTION && state->section->in_pieces;
    if (state->object_depth > 0)
        lexer_take_members(&state->lexer, chunk, OBJECT_SIZE_MAX,
                           state->may_be_document ? may_be_watched : NULL, reader);

    int r = lexer_next(&state->lexer, chunk, error);
    if (r <= 0)
        return r == -EMSGSIZE ? too_large(state, error) : r;
    if (state->object_depth > 0)
        r = in_object(reader, r, error);
    else if (state->document_depth > 0 && !state->in_events)
        r = in_document(reader, r, error);
    else
        r = between_events(reader, r, chunk, error);
    if (state->object_depth == 0)
        state->lexer.size = 0;
    return r;
}

int reader_feed(struct reader *reader, struct text chunk, struct error *error) {
    while (chunk.size > 0) {
        int r = step(reader, &chunk, error);

        if (r < 0)
            return reader->state.fault_held ? held_fault(reader, error) : r;
    }
    return 0;
}

int reader_finish(struct reader *reader, struct error *error) {
    const struct state *state = &reader->state;
    const struct lexer *lexer = &state->lexer;

    if (state->fault_held)
        return held_fault(reader, error);
    if (lexer->depth > 0)
        return error_at(error, lexer->here, "the trace is cut off, after %" PRIu64 " whole event%s",
                        state->events, state->events == 1 ? "" : "s");
    if (lexer->partial != PARTIAL_NONE)
        return error_at(error, lexer->token_place, "not a Neuron trace: expected '{'");
    return state->begun ? 0 : error_set(error, -EBADMSG, "the trace is empty: it holds no JSON at all");
}

bool reader_is_foreign(const struct reader *reader) {
    return reader->state.found_other && !reader->state.has_sign && reader->state.events == 0;
}
