/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/sides.h"

#include "client/ctl/diagnose/card.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>
#include <stdio.h>

static const char *const colours[PART_COUNT] = {
    [PART_COLLECTIVES] = COLOUR_WAIT, [PART_BARRIER] = COLOUR_STEP,  [PART_COMPUTE] = COLOUR_WORK,
    [PART_COPIES] = "#d9b310",        [PART_ALLOCATION] = "#8d6748", [PART_SWITCH] = "#8e5ea2",
    [PART_RUNTIME] = "#7a8699",       [PART_MARKS] = "#d9548a",      [PART_CODE] = COLOUR_PAUSE,
};

/* Gathering */

static void add_row(struct sides *sides, enum view which, const struct row *row, struct columns columns) {
    struct side_of_step *side = &sides->items[which];
    struct stretch_of_ranks *ranks = &sides->ranks[which];
    struct interval time = {0};

    for (size_t column = columns.from; column < columns.to; column++) {
        const struct step *step = row->cells[column];

        if (!step)
            continue;
        interval_widen(&time, step->time);
        side->steps += step->count;
        for (enum part part = 0; part < PART_COUNT; part++)
            side->parts_ns[part] += (double)step->ns[part] * step->count;
    }
    /* Cores of the slow rank's process share its threads. */
    if (time.stop_ns != 0 && ranks->count < VIEW_RANKS_MAX &&
        (which != VIEW_PEERS || !sides->ranks->cores[0] ||
         sides->ranks->cores[0]->process != row->rank.member->core->process)) {
        ranks->cores[ranks->count] = row->rank.member->core;
        ranks->times[ranks->count++] = time;
    }
}

/* The worst of the slow ranks, or NULL if the finding is of all alike. */
static const struct row *find_slow_row(const struct step_view *view) {
    if (view_is_slow(view, view->subject))
        return view->subject;
    TABLE_FOREACH(row, &view->table)
        if (view_is_slow(view, row))
            return row;
    return NULL;
}

static void add_others(struct sides *sides, const struct step_view *view, const struct row *slow) {
    struct side_of_step *side = &sides->items[VIEW_PEERS];

    strcpy(side->label, "its peers");
    TABLE_FOREACH(row, &view->table)
        if (!view_is_slow(view, row) && row->peers == slow->peers)
            add_row(sides, VIEW_PEERS, row, view->stretch);
    if (side->steps > 0)
        return;
    strcpy(side->label, "other ranks");
    TABLE_FOREACH(row, &view->table)
        if (!view_is_slow(view, row))
            add_row(sides, VIEW_PEERS, row, view->stretch);
}

static void gather(struct sides *sides, const struct step_view *view) {
    const struct row *slow = find_slow_row(view);
    const struct columns stretch = view->stretch, before = {0, stretch.from};
    const char *name = slow ? SHORT_PLACE(slow->rank.member->core) : "mean rank";

    TABLE_FOREACH(row, &view->table)
        if (!slow || row == slow) {
            add_row(sides, VIEW_OWN, row, stretch);
            add_row(sides, VIEW_PAST, row, before);
        }
    if (slow)
        add_others(sides, view, slow);
    sprintf(sides->items[VIEW_OWN].label, "%s", name);
    sprintf(sides->items[VIEW_PAST].label, "%s before", name);
}

static double mean_of(const struct side_of_step *side, enum part part) {
    return side->steps > 0 ? side->parts_ns[part] / side->steps : 0;
}

static double step_of(const struct side_of_step *side) {
    double sum = 0;

    for (enum part part = 0; part < PART_COUNT; part++)
        sum += mean_of(side, part);
    return sum;
}

/* Showing */

#define SIDES_FOREACH(side, sides)                                                                     \
    for (const struct side_of_step *side = (sides)->items; side < (sides)->items + VIEW_COUNT; side++) \
        if (side->steps > 0)

void sides_begin_table(struct buffer *out, const struct sides *sides, const char *first) {
    char heads[(VIEW_COUNT + 1) * sizeof(sides->items->label)], *end = stpcpy(heads, first);

    SIDES_FOREACH(side, sides)
    end += sprintf(end, "\n%s", side->label);
    html_begin_table(out, heads);
}

static void put_bars(struct buffer *out, const struct sides *sides, const struct step_view *view) {
    CLEANUP(buffer_release) struct buffer sentences = {0};
    double longest = 1;

    SIDES_FOREACH(side, sides)
    longest = fmax(longest, step_of(side));
    chart_begin(out);
    SIDES_FOREACH(side, sides) {
        struct box box = {.top = 1};

        chart_begin_row(out, "", side->label,
                        side == sides->items && view->finding && view->finding->culprits.count > 0);
        for (enum part part = PART_COUNT; part-- > 0; box.left = box.right) {
            box.right += mean_of(side, part) / longest;
            if (box.right > box.left)
                chart_box(out, box, colours[part], part_phrases[part]);
        }
        chart_end_row(out);
    }
    chart_begin_caption(out);
    buffer_printf(&sentences, "The mean %s%s, part by part.%s", view_unit(view),
                  view->finding ? " of the marked stretch" : "",
                  sides->items[VIEW_PAST].steps > 0 ? " The last row is of the time before it." : "");
    if (view->table.is_serving)
        buffer_printf(&sentences, " The time between requests counts as the job's own code.");
    chart_end(out, &sentences);
}

static void put_table(struct buffer *out, const struct sides *sides, const struct finding *finding) {
    const bool has_part = finding && finding_is_fault(finding) && finding->slow.delay_count > 0;

    sides_begin_table(out, sides, "Time in");
    for (enum part part = PART_COUNT; part-- > 0;) {
        double sum = 0;

        SIDES_FOREACH(side, sides)
        sum += side->parts_ns[part];
        if (sum == 0)
            continue;
        buffer_printf(out, "<tr%s><td><i style=\"background:%s\"></i>%s</td>",
                      has_part && finding->slow.delays->part == part ? " class=\"culprit\"" : "",
                      colours[part], part_phrases[part]);
        SIDES_FOREACH(side, sides)
        html_duration(out, whole_ns(mean_of(side, part)));
        buffer_printf(out, "</tr>\n");
    }
    buffer_printf(out, "<tr><td>all</td>");
    SIDES_FOREACH(side, sides)
    html_duration(out, whole_ns(step_of(side)));
    buffer_printf(out, "</tr>\n");
    html_end_table(out);
}

void put_beside_peers(struct buffer *out, const struct step_view *view) {
    struct sides sides = {0};
    const struct side_of_step *own = &sides.items[VIEW_OWN], *peers = &sides.items[VIEW_PEERS];

    gather(&sides, view);
    if (own->steps == 0)
        return;
    if (peers->steps > 0)
        html_element(out, "h3", "Where the time goes: %s beside %s", own->label, peers->label);
    else
        html_element(out, "h3", "Where the time goes");
    put_bars(out, &sides, view);
    put_table(out, &sides, view->finding);
    for (enum view each = 0; each < VIEW_COUNT; each++)
        sides.ranks[each].step_ns = step_of(&sides.items[each]);
    if (view->finding)
        put_functions(out, &sides, view);
}
