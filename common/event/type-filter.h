/* SPDX-License-Identifier: Apache-2.0 */
/* A choice of event types, written as libnrt's users know it: "hardware,^cc_running".
 *
 * Items apply from left to right. Each is a type's name, "hardware", "software", "steps", "marks" or
 * "all", and '^' takes it away. A list that starts with '^' starts from all types. */
#pragma once

#include "common/base/error.h"
#include "common/event/event.h"

#define TYPE_FILTER_FOREIGN_MAX 32
#define TYPE_FILTER_NAME_MAX 127

struct foreign_rule {
    char name[TYPE_FILTER_NAME_MAX + 1];
    bool wanted[2]; /* by whether the type turns out to be hardware */
};

struct type_filter {
    bool known[EVENT_TYPE_COUNT];
    /* A name that the table lacks may belong to a newer runtime, so it is matched, not refused. */
    struct foreign_rule named[TYPE_FILTER_FOREIGN_MAX];
    size_t named_count;
    struct foreign_rule others;  /* among the newer types */
    struct foreign_rule unknown; /* to every table */
    bool marks;                  /* but for those that are named */
};

int type_filter_parse(struct text list, struct type_filter *ret, struct error *error);

bool type_filter_wants_name(const struct type_filter *filter, struct text name, bool hardware);
bool type_filter_wants_mark(const struct type_filter *filter, struct text name);

static inline bool type_filter_wants(const struct type_filter *filter, const struct event *event) {
    if (event->record.event_type != EVENT_TYPE_FOREIGN)
        return filter->known[event->record.event_type];
    if (event_is_mark(event))
        return type_filter_wants_mark(filter, event_type_name(event));
    return type_filter_wants_name(filter, event_type_name(event), event_is_hardware(event));
}
