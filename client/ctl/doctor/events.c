/* SPDX-License-Identifier: Apache-2.0 */
/* The checks that any events can answer. */
#include "client/ctl/doctor/observe.h"
#include "client/ctl/doctor/sum.h"

/* A few stops lose their starts at the beginning of any ring. */
#define UNPAIRED_MIN 8U

#define SUM(subject, member) sum_of(subject, offsetof(struct observations, member))

static struct sum sum_of(const struct subject *subject, size_t offset) {
    struct sum sum = {0};
    const struct core *core;

    SOURCE_FOREACH(core, subject->source)
        sum_add(&sum, core, *(const struct tally *)(const void *)((const char *)core->user + offset));
    return sum;
}

static void put_words(struct buffer *out, const char *before, const struct word_list *list) {
    if (list->text[0])
        buffer_printf(out, "%s%s%s", before, list->text, list->is_cut ? " ..." : "");
}

/* Only a relay vouches that a name is libnrt's, and not the user's. */
static void list_oddities(const struct subject *subject, size_t offset, struct result *result) {
    struct word_list libnrts = {0}, others = {0};
    const struct core *core;

    SOURCE_FOREACH(core, subject->source) {
        const struct word_list *own = (const void *)((const char *)core->user + offset);
        struct word_list *all = maker_of(core) == MAKER_LIBNRT ? &libnrts : &others;

        for (struct text words = text_of(own->text), word; text_split(&words, ' ', &word);)
            word_list_add(all, word);
        all->is_cut |= own->is_cut;
    }
    put_words(&result->detail, ":", &libnrts);
    put_words(&result->private_detail, "among them", &others);
}

void check_type_names(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, type_names);
    unsigned seen = 0;
    const struct core *core;

    sum_conclude(&sum, ALLOW_NONE, "events", "there are no events", result);
    list_oddities(subject, offsetof(struct observations, odd_types), result);
    for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++) {
        bool is_seen = false;

        SOURCE_FOREACH(core, subject->source)
            is_seen |= maker_of(core) <= MAKER_UNKNOWN && observations_of(core)->types[type].events > 0;
        seen += is_seen;
    }
    if (result->outcome == OUTCOME_CONFIRMED)
        buffer_printf(&result->detail, "; %u of the %u listed types occur", seen, EVENT_TYPE_COUNT);
}

void check_keys(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, keys);

    sum_conclude(&sum, ALLOW_NONE, "events", "no event of a known type is as libnrt wrote it", result);
    list_oddities(subject, offsetof(struct observations, odd_keys), result);
}

void check_pairs(const struct subject *subject, struct result *result) {
    struct word_list types = {0};
    struct sum sum = {0};
    const struct core *core;

    SOURCE_FOREACH(core, subject->source)
        for (uint32_t type = 0; type < EVENT_TYPE_COUNT; type++) {
            __auto_type counts = &observations_of(core)->types[type];
            bool is_broken = counts->paired == 0 && MIN(counts->starts, counts->strays) >= UNPAIRED_MIN;

            sum_add(&sum, core, (struct tally){counts->paired, is_broken ? counts->strays : 0});
            if (is_broken)
                word_list_add(&types, event_types[type].name);
        }
    sum_conclude(&sum, ALLOW_NONE, "stops", "no stop is as libnrt wrote it", result);
    put_words(&result->detail, ":", &types);
}

void check_clocks(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, timing.clocks);

    sum_conclude(&sum, ALLOW_FEW, "executions", "no execution has both host and device events", result);
}

void check_sync_points(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, timing.sync_points);

    sum_conclude(&sum, ALLOW_FEW, "executions", "no execution has device times and sync points", result);
}

void check_arrival(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, timing.arrival);

    sum_conclude(&sum, ALLOW_FEW, "executions", "the order of the events does not show it", result);
}

void check_overlap(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, timing.overlap);

    sum_conclude(&sum, ALLOW_FEW, "pairs of device spans", "no core has two device spans", result);
}

void check_collectives(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, timing.collectives);

    sum_conclude(&sum, ALLOW_FEW, "executions", "no execution has a collective", result);
}

void check_models(const struct subject *subject, struct result *result) {
    struct sum sum = SUM(subject, models);

    sum_conclude(&sum, ALLOW_SOME, "device spans", "there are no device spans", result);
}
