/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/diagnose/card.h"

#include "analysis/explain/wording.h"
#include "analysis/model/look.h"
#include "analysis/model/places.h"
#include "client/ctl/diagnose/verdict.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <inttypes.h>
#include <stdio.h>

/* Places */

const char *short_place(char *out, const struct core *core) {
    if (core_rank(core) >= 0)
        sprintf(out, "rank %" PRId32, core_rank(core));
    else
        sprintf(out, "%.32s, core %" PRIu32, PROCESS_LABEL(core->process), core_neuroncore(core));
    return out;
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

size_t count_hosts(const struct core_list *cores) {
    CLEANUP(freep) const char **names = calloc(cores->count + 1, sizeof(*names));
    size_t count = 0;

    if (!names)
        return 0;
    for (size_t i = 0; i < cores->count; i++)
        if (!*(names[i] = cores->items[i]->process->origin.host))
            return 0;
    qsort(names, cores->count, sizeof(*names), by_name);
    for (size_t i = 0; i < cores->count; i++)
        count += i == 0 || !streq(names[i - 1], names[i]);
    return count;
}

/* Stacks */

void put_stack_list(struct buffer *out, struct text stack) {
    struct stack_frame own = {0};

    stack_find_own(stack, &own);
    buffer_printf(out, "<ol class=\"stack\">");
    for (struct stack_frame frame; stack_next(&stack, &frame);) {
        buffer_printf(out, "<li>");
        html_element(out, frame.file.data == own.file.data ? "b" : "span", "%.*s", TEXT_ARG(frame.function));
        buffer_printf(out, "<span>");
        html_text(out, frame.file);
        if (frame.line != 0)
            buffer_printf(out, ":%" PRIu32, frame.line);
        buffer_printf(out, "</span></li>");
    }
    buffer_printf(out, "</ol>\n");
}

static void put_stored_stack(struct buffer *out, const struct finding *finding) {
    CLEANUP(buffer_release) struct buffer stack = {0};

    read_first_stack(buffer_text(&finding->places), &stack);
    out->failed |= stack.failed;
    if (stack.size == 0)
        return;
    buffer_printf(out, "<details><summary>The %sculprit's Python stack</summary>",
                  finding->culprits.count > 1 ? "first " : "");
    put_stack_list(out, buffer_text(&stack));
    buffer_printf(out, "</details>\n");
}

/* Findings */

static const char *ranks_in_short(char *out, const struct core_list *list) {
    return list->count == 1 ? short_place(out, list->items[0]) : ranks_label(out, list);
}

static void put_ranks(struct buffer *out, const char *name, const struct core_list *list) {
    size_t hosts = count_hosts(list);

    html_figure(out, name, "%s", ranks_in_short((char[LABEL_MAX]){0}, list));
    if (hosts == 1)
        html_figure(out, "Host", "%s", PRINTABLE(text_of(list->items[0]->process->origin.host)));
    else if (hosts > 1)
        html_figure(out, "Hosts", "%s", SHOW_COUNT(hosts));
}

static void put_figures(struct buffer *out, const struct finding *finding, uint64_t lost_ns) {
    const struct attribution *why = &finding->slow.delays->why;

    buffer_printf(out, "<dl>");
    if (finding->culprits.count > 0)
        put_ranks(out, AGREE(&finding->culprits, "Culprit", "Culprits"), &finding->culprits);
    else if (finding_is_fault(finding))
        html_figure(out, "Culprit", "%s", "no rank is named");
    if (finding->cause != CAUSE_UNKNOWN && finding_is_fault(finding))
        html_figure(out, "Cause", "%s%s", why->ns > 0 && !why->is_certain ? "seems to be " : "",
                    cause_names[finding->cause]);
    if (finding->slowdown > 0)
        html_figure(out, "Slowdown", "%s%.0f%%", finding->slow.is_bound ? "up to " : "",
                    100 * finding->slowdown);
    if (lost_ns > 0)
        html_figure(out, "Lost", "%s", SHOW_DURATION(lost_ns));
    buffer_printf(out, "</dl>\n");
}

static void put_advice(struct buffer *out, const char *advice) {
    const char *end = strstr(advice, ADVICE_ON_STACK);
    const struct text words = end ? text_between(advice, end) : text_of(advice);

    if (words.size == 0)
        return;
    buffer_printf(out, "<p><b>Next:</b> ");
    html_text(out, words);
    buffer_printf(out, "</p>\n");
}

void put_card(struct buffer *out, const struct finding *finding, size_t number, uint64_t lost_ns) {
    buffer_printf(out, "<a id=\"f%zu\"></a><section class=\"%s\">", number,
                  finding_is_fault(finding) ? "fault" : "note");
    html_element(out, finding_is_fault(finding) ? "h2" : "h3", "%s", FINDING_HEADING(finding));
    if (finding_is_fault(finding) || lost_ns > 0)
        put_figures(out, finding, lost_ns);
    html_element(out, "p", "%s", finding->message.data);
    put_advice(out, finding->advice.size > 0 ? finding->advice.data : "");
    put_stored_stack(out, finding);
    buffer_printf(out, "</section>\n");
}

void put_card_link(struct buffer *out, const struct finding *finding, size_t number) {
    buffer_printf(out, "<li><a href=\"#f%zu\">", number);
    html_text(out, text_of(FINDING_HEADING(finding)));
    buffer_printf(out, "</a>");
    if (finding->culprits.count > 0)
        html_element(out, "span", ": %s", RANKS_LABEL(&finding->culprits));
    buffer_printf(out, "</li>\n");
}
