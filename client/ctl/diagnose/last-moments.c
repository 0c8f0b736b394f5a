/* SPDX-License-Identifier: Apache-2.0 */
/* What proves a stop: a lane for each group of ranks, and then what each does, with its stack. A group is
 * shown by its first rank, and all that is said is said of that one. */
#include "analysis/explain/rank.h"
#include "analysis/explain/wording.h"
#include "analysis/model/look.h"
#include "analysis/model/places.h"
#include "client/ctl/diagnose/card.h"
#include "client/ctl/diagnose/lanes.h"
#include "client/ctl/diagnose/page.h"
#include "client/ctl/html.h"
#include "common/base/show.h"

#include <inttypes.h>

#define OTHER_THREADS_MAX 12U

/* Words */

/* A plain trace gives a rank that waits no age of its own. */
static void put_wait(struct buffer *out, const struct stop_row *row) {
    const struct rank_state *state = &row->state;

    if (state->timeout)
        buffer_printf(out, "waited for %s, until libnrt %s out", SHOW_DURATION(state->age_ns),
                      state->is_sure ? "timed" : "seems to have timed");
    else if (row->core->process->origin.state == PROCESS_UNKNOWN)
        buffer_printf(out, "was last seen waiting in %s", SPAN_LABEL(state->span));
    else
        buffer_printf(out, "%swaited for %s in %s", state->ending == ENDING_NONE ? "has " : "",
                      SHOW_DURATION(state->age_ns), SPAN_LABEL(state->span));
    if (state->ending != ENDING_NONE) {
        buffer_printf(out, ". Then it ");
        put_end(out, row);
    }
}

static void put_doing(struct buffer *out, const struct stop_row *row) {
    const struct rank_state *state = &row->state;
    const bool lives = state->ending == ENDING_NONE;

    begin_sentence(out, PLACE(row->core));
    buffer_append_char(out, ' ');
    if (state->posture == POSTURE_WAITING && (lives || state->timeout || state->is_sure))
        put_wait(out, row);
    else if (state->posture == POSTURE_RUNNING)
        buffer_printf(out, "finished an execution %s before it was last seen", SHOW_DURATION(state->age_ns));
    else if (state->posture == POSTURE_UNKNOWN && lives)
        buffer_printf(out,
                      "may be doing anything: its latest events are missing, or of a kind that is not known");
    else
        put_absence(out, row);
    if (state->failure && lives) {
        buffer_printf(out, ". A call of libnrt's returned ");
        put_status(out, state->failure);
    }
    buffer_printf(out, ".");
}

static const char *role_of(const struct stop_row *row) {
    if (row->standing == STANDING_CULPRIT)
        return "to blame";
    if (row->standing == STANDING_AWAITED)
        return "waited for";
    if (row->state.timeout)
        return "timed out";
    return row->state.ending != ENDING_NONE ? "ended" : lane_words(row);
}

static void put_title(struct buffer *out, const struct rank_group *group) {
    const struct core_list *cores = &group->cores;
    size_t hosts = count_hosts(cores);

    begin_sentence(out, cores->count > 1 ? RANKS_LABEL(cores) : SHORT_PLACE(group->row->core));
    if (cores->count > 1 && hosts > 1)
        buffer_printf(out, " (%s cores on %s hosts)", SHOW_COUNT(cores->count), SHOW_COUNT(hosts));
    buffer_printf(out, ": %s", role_of(group->row));
}

/* Stacks */

static void put_owner(struct buffer *out, const struct fact *fact) {
    const struct thread_fact *thread = &fact->thread;

    if (thread_is_of_child(fact))
        buffer_printf(out, "Child process %" PRIu32 " (%s)", thread->pid,
                      PRINTABLE(text_of(thread->program)));
    else
        buffer_printf(out, "Thread %" PRIu32, thread->tid);
    put_thread_place(out, fact);
}

static void put_thread(struct buffer *out, const struct fact *fact, size_t alike) {
    CLEANUP(buffer_release) struct buffer words = {0};

    put_owner(&words, fact);
    if (alike > 1)
        buffer_printf(&words, ", and %s more with the same stack", SHOW_COUNT(alike - 1));
    html_take(out, "p class=\"muted\"", &words);
    if (fact->stack.size > 0)
        put_stack_list(out, fact->stack);
}

static void put_own_stack(struct buffer *out, const struct rank_group *group, const struct fact *fact) {
    static const char *const occasions[] = {
        [STACK_SAMPLED] = "Its last sampled Python stack, which need not be where it stopped",
        [STACK_EXCEPTION] = "Its Python stack where the exception was raised",
        [STACK_FATAL_ERROR] = "Its Python stack at the fatal error",
        [STACK_EXIT] = "Its Python stack where it exited",
    };

    if (fact->stack.size == 0) {
        if (fact->kind == FACT_THREAD && fact->thread.no_stack[0])
            html_element(out, "p class=\"muted\"", "No Python stack: %s.",
                         PRINTABLE(text_of(fact->thread.no_stack)));
        return;
    }
    html_element(out, "p class=\"muted\"", "%s, at %s%s:",
                 fact->kind == FACT_STACK ? occasions[fact->last_stack.occasion] : "Its Python stack",
                 strchr(SHOW_TIME(fact->time.stop_ns), ' ') + 1,
                 group->cores.count == 1 ? ""
                 : group->has_one_stack  ? ", which all of these ranks have"
                                         : ". Not all of these ranks have it");
    put_stack_list(out, fact->stack);
}

/* Of the threads that are not yet shown. 0 unless it is the first with its stack. */
static size_t count_alike(const struct process *process, uint64_t look_ns, const struct fact *one,
                          const struct fact *const shown[2]) {
    size_t count = 0;

    LOOK_FOREACH(fact, process, look_ns) {
        if (fact == shown[0] || fact == shown[1] || !text_equal(fact->stack, one->stack))
            continue;
        if (count++ == 0 && fact != one)
            return 0;
    }
    return count;
}

static void put_other_threads(struct buffer *out, const struct process *process,
                              const struct fact *const shown[2]) {
    const uint64_t look_ns = look_time(process);
    size_t stacks = 0, alike;

    LOOK_FOREACH(fact, process, look_ns) {
        if (fact->stack.size == 0 || fact == shown[0] || fact == shown[1] ||
            (alike = count_alike(process, look_ns, fact, shown)) == 0)
            continue;
        if (stacks++ == 0)
            buffer_printf(out, "<details><summary>Its other Python threads and children, at %s</summary>",
                          strchr(SHOW_TIME(look_ns), ' ') + 1);
        if (stacks <= OTHER_THREADS_MAX)
            put_thread(out, fact, alike);
    }
    if (stacks > OTHER_THREADS_MAX)
        html_element(out, "p class=\"muted\"", "Not shown: %s more.", SHOW_COUNT(stacks - OTHER_THREADS_MAX));
    buffer_printf(out, "%s", stacks > 0 ? "</details>\n" : "");
}

static void put_group(struct buffer *out, const struct rank_group *group) {
    CLEANUP(buffer_release) struct buffer words = {0};
    const struct stop_row *row = group->row;
    const struct fact *own = stop_row_stack(row), *holder = row->state.thread;
    const struct fact *child = holder && thread_is_of_child(holder) ? holder : NULL;

    buffer_printf(out, "<div class=\"group\" style=\"border-color:%s\">", lane_colour(row));
    put_title(&words, group);
    html_take(out, row->standing == STANDING_CULPRIT ? "h4 class=\"culprit\"" : "h4", &words);
    put_doing(&words, row);
    html_take(out, "p", &words);
    if (child)
        put_thread(out, child, 1);
    if (own)
        put_own_stack(out, group, own);
    put_other_threads(out, row->core->process, (const struct fact *[]){own, child});
    buffer_printf(out, "</div>\n");
}

void put_last_moments(struct buffer *out, const struct stop *stop) {
    CLEANUP(rank_groups_release) struct rank_groups groups = {0};
    size_t rest = 0;

    if (rank_groups_make(&groups, stop) < 0) {
        out->failed = true;
        return;
    }
    html_element(out, "h3", "The last moments");
    put_lanes(out, &groups, stop);
    for (size_t i = 0; i < groups.count; i++)
        if (i < RANK_GROUPS_MAX)
            put_group(out, &groups.items[i]);
        else
            rest += groups.items[i].cores.count;
    if (rest > 0)
        html_element(out, "p", "Not shown: %s more core%s.", SHOW_COUNT(rest), PLURAL(rest));
}
