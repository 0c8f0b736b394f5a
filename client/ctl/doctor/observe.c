/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/doctor/observe.h"

#include "client/ctl/input.h"
#include "common/json/scan.h"
#include "common/trace/normalise.h"

#include <stdio.h>

#define NAME_SIZE 48U
/* How the simulator's tags and models begin. */
#define SIMULATED TEXT("simulated-")

void word_list_add(struct word_list *list, struct text word) {
    struct text known = text_of(list->text), each;
    size_t used = known.size;

    while (text_split(&known, ' ', &each))
        if (text_equal(each, word))
            return;
    if (used + 1 + word.size < sizeof(list->text))
        snprintf(list->text + used, sizeof(list->text) - used, " %.*s", TEXT_ARG(word));
    else
        list->is_cut = true;
}

/* Names and keys */

/* libnrt's names are C's. Any other character could be anything, and is not repeated. */
static const char *as_name(char out[NAME_SIZE], struct text text) {
    size_t size = MIN(text.size, NAME_SIZE - 1);

    for (size_t i = 0; i < size; i++) {
        out[i] = text.data[i];
        if (!out[i] || !strchr("abcdefghijklmnopqrstuvwxyz0123456789_", out[i]))
            out[i] = '?';
    }
    out[size] = '\0';
    return out;
}

static void note_oddity(struct word_list *list, const struct event *event, const char *how, struct text key) {
    char word[2 * NAME_SIZE + 8];

    snprintf(word, sizeof(word), "%s%s%s", as_name((char[NAME_SIZE]){0}, event_type_name(event)), how,
             as_name((char[NAME_SIZE]){0}, key));
    word_list_add(list, text_of(word));
}

static struct text unquoted(struct text key) {
    return (struct text){key.data + 1, key.size - 2};
}

static bool has_key(struct text object, struct text name) {
    struct json_members members = json_members(object);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (text_equal(unquoted(key), name))
            return true;
    return false;
}

static bool lists_key(const struct payload *payload, struct text name) {
    for (size_t i = 0; i < payload->count; i++)
        if (text_equal(key_names[payload->fields[i].key], name))
            return true;
    return payload_find(payload, KEY_MODEL_ID) && text_equal(name, TEXT("model_name"));
}

/* Each of the next three returns how many it has noted. */
static unsigned note_odd_envelope(struct word_list *list, const struct event *event) {
    struct json_members members = json_members(event->verbatim.json);
    unsigned count = 0;

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (!is_envelope_key(key) && ++count)
            note_oddity(list, event, ":+", unquoted(key));
    return count;
}

static unsigned note_new_keys(struct word_list *list, const struct event *event,
                              const struct payload *payload) {
    struct json_members members = json_members(event->verbatim.data);
    unsigned count = 0;

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (!lists_key(payload, unquoted(key)) && ++count)
            note_oddity(list, event, ":+", unquoted(key));
    return count;
}

static unsigned note_missing_keys(struct word_list *list, const struct event *event,
                                  const struct payload *payload) {
    unsigned count = 0;

    for (size_t i = 0; i < payload->count; i++) {
        enum key key = payload->fields[i].key;
        bool is_optional = key == KEY_ALGORITHM || (key == KEY_MODEL_ID && event_role(event) == ROLE_DEVICE);

        if (!is_optional && !has_key(event->verbatim.data, key_names[key]) && ++count)
            note_oddity(list, event, ":-", key_names[key]);
    }
    return count;
}

static bool is_listed_value(enum field_kind kind, struct text value) {
    for (size_t i = 0; i < value_names[kind].count; i++)
        if (text_equal(value_names[kind].names[i], value))
            return true;
    return false;
}

static bool is_id_of_name(const struct event *event) {
    CLEANUP(names_release) struct names scratch = {0};
    struct text name = event_model_name(event);
    uint64_t id, hashed;

    return !name.data || !event_number(event, KEY_MODEL_ID, &id) || names_add(&scratch, name, &hashed) < 0 ||
           id == hashed;
}

/* A signed number and one in a string get the benefit of the doubt. */
static bool fits(const struct event *event, const struct field *field) {
    uint64_t value;

    if (value_names[field->kind].count > 0)
        return is_listed_value(field->kind, event_string(event, field->key));
    if (field->kind == FIELD_I32 || field->kind == FIELD_HEX)
        return true;
    return event_number(event, field->key, &value) &&
           value <= UINT64_MAX >> (64 - 8 * field_size(field->kind)) &&
           (field->key != KEY_MODEL_ID || is_id_of_name(event));
}

/* The key whose value the tables cannot hold, or an empty text if that cannot be told. */
static struct text find_odd_value(const struct event *event, const struct payload *payload) {
    for (const struct field *field = payload->fields; field < payload->fields + payload->count; field++)
        if (has_key(event->verbatim.data, key_names[field->key]) && !fits(event, field))
            return key_names[field->key];
    return TEXT("");
}

/* An event is verbatim just when the tables cannot give it back. Only vLLM's executions are known to be so,
 * for lack of a model. */
static bool has_usual_keys(struct word_list *list, const struct event *event) {
    const struct nrtt_event *record = &event->record;
    const struct payload *payload = &event_types[record->event_type].payloads[phase_index(record->phase)];

    if (!phase_expected(record->event_type, record->phase)) {
        note_oddity(list, event, ":phase", TEXT(""));
        return false;
    }
    if (!event->is_verbatim)
        return true;
    if (note_odd_envelope(list, event) + note_new_keys(list, event, payload) +
            note_missing_keys(list, event, payload) >
        0)
        return false;
    if (event_role(event) == ROLE_DEVICE && record->phase == NRTT_PHASE_START &&
        !has_key(event->verbatim.data, key_names[KEY_MODEL_ID]))
        return true;
    note_oddity(list, event, ":~", find_odd_value(event, payload));
    return false;
}

/* The rows of neuron-explorer have keys and ids of its own, in an order of its own. */
static bool is_as_libnrt_wrote_it(struct observations *seen, const struct event *event) {
    return event->record.nc_local_id != 0 ||
           (event->is_verbatim && note_odd_envelope(&seen->odd_keys, event) > 0);
}

/* Handlers */

static int take_event(struct core *core, const struct event *event, struct error *error) {
    struct observations *seen = core->user;
    uint32_t type = event->record.event_type;

    (void)error;
    if (event_is_mark(event))
        return 0;

    bool is_known = type != EVENT_TYPE_FOREIGN || newer_type_find(event_type_name(event));
    tally_count(&seen->type_names, is_known);
    if (!is_known)
        note_oddity(&seen->odd_types, event, "", TEXT(""));
    if (type == EVENT_TYPE_FOREIGN)
        return 0;
    seen->types[type].events++;
    if (!is_as_libnrt_wrote_it(seen, event))
        return 0;
    seen->types[type].starts += event->record.phase == NRTT_PHASE_START;
    tally_count(&seen->keys, has_usual_keys(&seen->odd_keys, event));
    timing_take_event(&seen->timing, event);
    return 0;
}

static void take_pair(struct core *core, const struct span *span) {
    struct observations *seen = core->user;

    if (span->stop && span_type(span) != EVENT_TYPE_FOREIGN && span->start->record.nc_local_id != 0)
        seen->types[span_type(span)].paired++;
}

static void take_span(struct core *core, const struct span *span) {
    struct observations *seen = core->user;

    take_pair(core, span);
    seen->has_simulated_model |= text_starts_with(span->model.name, SIMULATED);
    if (span->role == ROLE_DEVICE)
        tally_count(&seen->models, model_is_known(span->model));
    if (span_type(span) == NRTT_KBL_EXEC_WAIT || span_type(span) == NRTT_NRT_EXECUTE)
        seen->longest_call_ns = MAX(seen->longest_call_ns, span_duration(span));
    timing_take_span(&seen->timing, span);
}

static void take_stray_stop(struct core *core, const struct event *stop) {
    struct observations *seen = core->user;

    if (stop->record.event_type != EVENT_TYPE_FOREIGN)
        seen->types[stop->record.event_type].strays++;
}

int observe(char *const *operands, struct trace_source **ret, struct error *error) {
    static const struct core_handlers handlers = {
        .closed = take_span, .point = take_span, .skipped = take_pair, .stray_stop = take_stray_stop};
    const struct input input = {.options = {.handlers = &handlers,
                                            .take_event = take_event,
                                            .user_size = sizeof(struct observations)}};
    bool has_simulated = false;
    struct core *core;
    int r = input_read(operands, &input, ret, error);

    if (r < 0)
        return r;
    SOURCE_FOREACH(core, *ret)
        has_simulated |= observations_of(core)->has_simulated_model;
    SOURCE_FOREACH(core, *ret) {
        struct observations *seen = core->user;

        seen->has_simulated_neighbour = has_simulated;
        timing_finish(&seen->timing);
    }
    return 0;
}

const struct libnrt_fact *audit_of(const struct process *process) {
    const struct fact *fact = fact_list_last(&process->facts, FACT_LIBNRT, FACT_NO_CORE);

    return fact ? &fact->libnrt : NULL;
}

enum maker maker_of(const struct core *core) {
    const struct origin *origin = &core->process->origin;
    const struct observations *seen = observations_of(core);

    if (seen->has_simulated_model || text_starts_with(text_of(origin->tag), SIMULATED))
        return MAKER_SIMULATOR;
    if (audit_of(core->process))
        return MAKER_LIBNRT;
    if (origin->boot[0] || origin->state != PROCESS_UNKNOWN)
        return MAKER_NO_RELAY;
    /* A simulated rank may stop before it has a model. */
    return seen->has_simulated_neighbour ? MAKER_SIMULATOR : MAKER_UNKNOWN;
}
