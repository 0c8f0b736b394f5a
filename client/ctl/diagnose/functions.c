/* SPDX-License-Identifier: Apache-2.0 */
/* A slow rank's time beside the usual, by Python function and by what the kernel counts. */
#include "analysis/model/look.h"
#include "client/ctl/diagnose/card.h"
#include "client/ctl/diagnose/sides.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>

#define FUNCTIONS_MAX 8U

struct function {
    const struct call_path *call; /* NULL for the samples without a Python stack */
    double counts[VIEW_COUNT];
    struct evidence evidence;
};

struct functions {
    struct function *items;
    size_t count;
};

/* The job's own function says more than that of the library that it has called. */
static const struct call_path *own_call(const struct call_path *call, struct buffer *scratch) {
    struct stack_frame own, frame;

    scratch->size = 0;
    call_to_stack(call, scratch);

    struct text stack = buffer_text(scratch);
    if (call && stack_find_own(stack, &own))
        while (call->caller && stack_next(&stack, &frame) && frame.file.data != own.file.data)
            call = call->caller;
    return call;
}

static bool is_same_function(const struct call_path *a, const struct call_path *b) {
    return a == b || (a && b && text_equal(a->frame.function, b->frame.function) &&
                      text_equal(a->frame.file, b->frame.file));
}

static int by_excess(const void *left, const void *right) {
    const struct function *a = left, *b = right;

    return COMPARE(evidence_excess(b->evidence), evidence_excess(a->evidence));
}

/* None, if the samples are too few to compare. */
static int gather(struct functions *functions, const struct spending *spending) {
    CLEANUP(buffer_release) struct buffer scratch = {0};

    if (isnan(evidence_excess(weigh_samples(spending, spending->samples))))
        return 0;
    if (!(functions->items = calloc(spending->path_count + 1, sizeof(*functions->items))))
        return -ENOMEM;
    for (const struct path *path = spending->paths; path < spending->paths + spending->path_count; path++) {
        const struct call_path *call = own_call(path->call, &scratch);
        size_t i = 0;

        while (i < functions->count && !is_same_function(functions->items[i].call, call))
            i++;
        functions->count = MAX(functions->count, i + 1);
        functions->items[i].call = call;
        functions->items[i].counts[path->view] += path->count;
    }
    for (size_t i = 0; i < functions->count; i++)
        functions->items[i].evidence = weigh_samples(spending, functions->items[i].counts);
    qsort(functions->items, functions->count, sizeof(*functions->items), by_excess);
    return scratch.failed ? -ENOMEM : 0;
}

static void put_cells(struct buffer *out, const struct sides *sides, const double ns[VIEW_COUNT]) {
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (sides->items[view].steps > 0 && isnan(ns[view]))
            html_element(out, "td class=\"muted\"", "unknown");
        else if (sides->items[view].steps > 0)
            html_duration(out, whole_ns(ns[view]));
    buffer_printf(out, "</tr>\n");
}

static void put_function(struct buffer *out, const struct sides *sides, const struct spending *spending,
                         const struct function *function, bool is_blamed) {
    double ns[VIEW_COUNT];

    buffer_printf(out, "<tr%s><td>", is_blamed ? " class=\"culprit\"" : "");
    if (function->call) {
        html_element(out, "code", "%.*s", TEXT_ARG(function->call->frame.function));
        html_element(out, "small class=\"muted\"", "%.*s", TEXT_ARG(function->call->frame.file));
    } else
        buffer_printf(out, "no Python stack");
    buffer_printf(out, "</td>");
    for (enum view view = 0; view < VIEW_COUNT; view++)
        ns[view] = spending->samples[view] > 0 ? function->counts[view] * spending->sample_ns[view] : NAN;
    ns[VIEW_OWN] = function->evidence.ns;
    put_cells(out, sides, ns);
}

static void put_samples(struct buffer *out, const struct sides *sides, const struct spending *spending,
                        const struct attribution *why) {
    CLEANUP(buffer_release) struct buffer scratch = {0};
    const struct call_path *blamed = own_call(why->call, &scratch);
    struct functions functions = {0};

    out->failed |= gather(&functions, spending) < 0 || scratch.failed;
    if (functions.count > 0 && (functions.count > 1 || functions.items->call)) {
        html_element(out, "h3", "By function%s",
                     why->is_in_workers ? ", in the loader workers together" : "");
        sides_begin_table(out, sides, "Time in");
        for (size_t i = 0; i < MIN(functions.count, FUNCTIONS_MAX); i++)
            put_function(out, sides, spending, &functions.items[i],
                         blamed && is_same_function(blamed, functions.items[i].call));
        html_end_table(out);
        html_element(
            out, "p class=\"muted\"",
            "The greatest rise comes first%s. Time in a library counts for the job's function that called it. "
            "These are estimates, and the first column rests on %s samples.",
            functions.count > FUNCTIONS_MAX ? ", and the least are left out" : "",
            SHOW_COUNT(whole_ns(spending->samples[VIEW_OWN] + 0.5)));
    }
    free(functions.items);
}

static void put_call(struct buffer *out, const struct attribution *why) {
    CLEANUP(buffer_release) struct buffer stack = {0};

    call_to_stack(why->call, &stack);
    out->failed |= stack.failed;
    if (stack.size == 0)
        return;
    html_element(out, "p", "The call in which the time %s lost:", why->is_certain ? "is" : "seems to be");
    put_stack_list(out, buffer_text(&stack));
}

static void put_meters(struct buffer *out, const struct sides *sides, const struct spending *spending,
                       const struct attribution *why) {
    static const struct {
        enum meter meter;
        enum cause cause;
        const char *words;
    } rows[] = {
        {METER_CPU, CAUSE_COUNT, "on a CPU"},
        {METER_SYSTEM, CAUSE_PAGE_FAULTS, "of that, in the kernel"},
        {METER_CPU_WAIT, CAUSE_CPU_WAIT, "waiting for a CPU"},
        {METER_QUOTA, CAUSE_CPU_QUOTA, "held back by a cgroup's quota"},
    };
    size_t shown = 0;

    for (size_t i = 0; i < ELEMENTSOF(rows); i++) {
        const enum meter meter = rows[i].meter;
        double ns[] = {weigh_meter(spending, meter).ns, spending->meters[VIEW_PEERS][meter],
                       spending->meters[VIEW_PAST][meter]};

        if (isnan(ns[VIEW_OWN]))
            continue;
        if (shown++ == 0) {
            html_element(out, "h3", "By the kernel's counters");
            sides_begin_table(out, sides,
                              why->is_in_workers ? "The workers' time" : "The executing threads' time");
        }
        buffer_printf(out, "<tr%s><td>%s</td>", rows[i].cause == why->cause ? " class=\"culprit\"" : "",
                      rows[i].words);
        put_cells(out, sides, ns);
    }
    if (shown > 0)
        html_end_table(out);
}

void put_functions(struct buffer *out, const struct sides *sides, const struct step_view *view) {
    const struct attribution *why = &view->finding->slow.delays->why;
    CLEANUP(spending_release) struct spending spending = {0};

    if (view->finding->side != SIDE_HOST)
        return;
    if (spending_gather(&spending, sides->ranks, why->is_in_workers ? ROLE_WORKER : ROLE_FEEDER) < 0) {
        out->failed = true;
        return;
    }
    put_samples(out, sides, &spending, why);
    put_call(out, why);
    put_meters(out, sides, &spending, why);
}
