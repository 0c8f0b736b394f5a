/* SPDX-License-Identifier: Apache-2.0 */
#include "common/event/type-filter.h"

#include <errno.h>

static void set_category(struct type_filter *filter, bool hardware, bool wanted) {
    for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
        if (event_types[type].hardware == hardware)
            filter->known[type] = wanted;
    for (size_t i = 0; i < filter->named_count; i++)
        filter->named[i].wanted[hardware] = wanted;
    filter->others.wanted[hardware] = filter->unknown.wanted[hardware] = wanted;
}

/* Gives named_count for a name that has no rule. */
static size_t find_rule(const struct type_filter *filter, struct text name) {
    size_t i = 0;

    while (i < filter->named_count && !text_equal(name, text_of(filter->named[i].name)))
        i++;
    return i;
}

static int set_foreign(struct type_filter *filter, struct text name, bool wanted, struct error *error) {
    size_t i = find_rule(filter, name);

    if (name.size == 0 || name.size > TYPE_FILTER_NAME_MAX)
        return error_set(error, -EINVAL, "each name in a type list must have 1 to %d bytes",
                         TYPE_FILTER_NAME_MAX);
    if (i == TYPE_FILTER_FOREIGN_MAX)
        return error_set(error, -E2BIG, "a type list may name at most %d types that nrt-trace does not know",
                         TYPE_FILTER_FOREIGN_MAX);

    filter->named[i] = (struct foreign_rule){.wanted = {wanted, wanted}};
    memcpy(filter->named[i].name, name.data, name.size);
    filter->named_count = MAX(filter->named_count, i + 1);
    return 0;
}

/* Some names in the table are guesses, so a type that is not known at all may be a wait that a verdict needs.
 */
static int set_steps(struct type_filter *filter, bool wanted, struct error *error) {
    int r = 0;

    filter->unknown = (struct foreign_rule){.wanted = {wanted, wanted}};
    for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
        if (event_types[type].in_steps)
            filter->known[type] = wanted;
    for (const struct newer_type *type = newer_types; type->name.data && r == 0; type++)
        if (type->in_steps)
            r = set_foreign(filter, type->name, wanted, error);
    return r;
}

static int apply(struct type_filter *filter, struct text name, bool wanted, struct error *error) {
    bool all = text_equal(name, TEXT("all"));
    bool hardware = all || text_equal(name, TEXT("hardware"));
    bool software = all || text_equal(name, TEXT("software"));
    uint32_t type = event_type_from_name(name);
    bool steps = text_equal(name, TEXT("steps")), marks = text_equal(name, TEXT("marks"));

    if (steps || marks || software)
        filter->marks = wanted;
    if (steps || marks)
        return steps ? set_steps(filter, wanted, error) : 0;
    if (hardware)
        set_category(filter, true, wanted);
    if (software)
        set_category(filter, false, wanted);
    if (type != EVENT_TYPE_FOREIGN)
        filter->known[type] = wanted;
    else if (!hardware && !software)
        return set_foreign(filter, name, wanted, error);
    return 0;
}

int type_filter_parse(struct text list, struct type_filter *ret, struct error *error) {
    struct type_filter filter = {0};
    bool first = true;

    for (struct text item; text_split(&list, ',', &item); first = false) {
        bool negated = item.size > 0 && item.data[0] == '^';

        if (negated && first)
            apply(&filter, TEXT("all"), true, error);

        int r = apply(&filter, text_skip(item, negated), !negated, error);
        if (r < 0)
            return r;
    }
    *ret = filter;
    return 0;
}

bool type_filter_wants_name(const struct type_filter *filter, struct text name, bool hardware) {
    uint32_t type = event_type_from_name(name);

    if (type != EVENT_TYPE_FOREIGN)
        return filter->known[type];

    size_t i = find_rule(filter, name);
    if (i < filter->named_count)
        return filter->named[i].wanted[hardware];
    return (newer_type_find(name) ? &filter->others : &filter->unknown)->wanted[hardware];
}

bool type_filter_wants_mark(const struct type_filter *filter, struct text name) {
    size_t i = find_rule(filter, name);

    return i < filter->named_count ? filter->named[i].wanted[false] : filter->marks;
}
