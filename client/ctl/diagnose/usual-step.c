/* SPDX-License-Identifier: Apache-2.0 */
/* The mean step of the first culprits beside that of their peers, part by part. */
#include "analysis/explain/wording.h"
#include "client/ctl/diagnose/page.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <math.h>
#include <stdio.h>

#define CULPRITS_MAX 3U

static const char *const colours[PART_COUNT] = {"#9db8e0", "#cfdcf0", "#2e7d5b", "#e08a1e", "#b5651d",
                                                "#8e5ea2", "#7a8699", "#d9548a", "#c62828"};

struct bar {
    char label[LABEL_MAX];
    double steps;
    double parts_ns[PART_COUNT];
};

static void add_core(struct bar *bar, const struct core *core) {
    size_t count;
    const struct execution *executions = shown_executions(core, &count);

    for (size_t i = 0; i < count; i++)
        if (executions[i].has_gap && !executions[i].timed_out) {
            bar->steps++;
            for (enum part part = 0; part < PART_COUNT; part++)
                bar->parts_ns[part] += (double)executions[i].parts_ns[part];
        }
}

static double mean_of(const struct bar *bar, enum part part) {
    return bar->parts_ns[part] / fmax(bar->steps, 1);
}

static double step_of(const struct bar *bar) {
    double sum = 0;

    for (enum part part = 0; part < PART_COUNT; part++)
        sum += mean_of(bar, part);
    return sum;
}

static void put_bars(struct buffer *out, const struct bar *bars, size_t count) {
    double longest = 1;

    for (size_t i = 0; i < count; i++)
        longest = fmax(longest, step_of(&bars[i]));
    buffer_printf(out,
                  "<svg role=\"img\" aria-label=\"The usual step\" width=\"970\" viewBox=\"0 0 970 %zu\">\n",
                  28 * count);
    for (size_t i = 0; i < count; i++) {
        double x = 230;

        buffer_printf(out, "<text x=\"222\" y=\"%zu\" text-anchor=\"end\">", 28 * i + 16);
        html_text(out, text_of(bars[i].label));
        buffer_printf(out, "</text>");
        for (enum part part = PART_COUNT; part-- > 0; x += 660 * mean_of(&bars[i], part) / longest)
            buffer_printf(out, "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"22\" fill=\"%s\"/>", x,
                          28 * i, 660 * mean_of(&bars[i], part) / longest, colours[part]);
        buffer_printf(out, "<text x=\"%.1f\" y=\"%zu\">%s</text>\n", x + 8, 28 * i + 16,
                      SHOW_DURATION((uint64_t)fmin(step_of(&bars[i]), 1e18)));
    }
    buffer_printf(out, "</svg>\n");
}

static void put_table(struct buffer *out, const struct bar *bars, size_t count) {
    buffer_printf(out, "<table><tr><th>Time in</th>");
    for (size_t i = 0; i < count; i++)
        html_element(out, "th class=\"number\"", "%s", bars[i].label);
    for (enum part part = PART_COUNT; part-- > 0;) {
        double sum = 0;

        for (size_t i = 0; i < count; i++)
            sum += bars[i].parts_ns[part];
        if (sum == 0)
            continue;
        buffer_printf(out, "</tr><tr><td><i style=\"background:%s\"></i>%s</td>", colours[part],
                      part_phrases[part]);
        for (size_t i = 0; i < count; i++)
            html_element(out, "td class=\"number\"", "%s",
                         SHOW_DURATION((uint64_t)fmin(mean_of(&bars[i], part), 1e18)));
    }
    buffer_printf(out, "</tr></table>\n");
}

void put_usual_steps(struct buffer *out, const struct job *job, const bool *culprits) {
    struct bar bars[CULPRITS_MAX + 1] = {0}, peers = {0};
    size_t count = 0;

    for (size_t i = 0; i < job->count; i++)
        if (!culprits[i])
            add_core(&peers, job->members[i].core);
        else if (count < CULPRITS_MAX) {
            if (job->members[i].rank >= 0)
                snprintf(bars[count].label, LABEL_MAX, "rank %d", job->members[i].rank);
            else
                place_label(bars[count].label, job->members[i].core);
            add_core(&bars[count], job->members[i].core);
            count += bars[count].steps > 0;
        }
    if (peers.steps > 0) {
        snprintf(peers.label, LABEL_MAX, "%s", count > 0 ? "the other ranks" : "all ranks");
        bars[count++] = peers;
    }
    if (count == 0)
        return;
    html_element(out, "h3", "The usual step");
    put_bars(out, bars, count);
    put_table(out, bars, count);
}
