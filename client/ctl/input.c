/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/input.h"

#include "analysis/explain/explain.h"
#include "analysis/judge/judge.h"
#include "analysis/read/history.h"
#include "analysis/read/records.h"
#include "client/connection/connection.h"
#include "client/ctl/file.h"
#include "client/ctl/live.h"
#include "client/ctl/paths.h"
#include "client/ctl/progress.h"
#include "client/ctl/selection.h"
#include "common/base/show.h"

#include <sys/stat.h>

/* Files */

static int read_file(struct trace_source *source, struct paths *paths, size_t index,
                     struct progress *progress, struct error *error) {
    CLEANUP(file_close) struct file file = FILE_INIT;
    const char *name = paths->items[index].name;
    struct text chunk;
    int r = file_open(&file, name, error);

    source_begin(source, paths->count > 1 ? name : NULL);
    while (r == 0 && (r = file_read(&file, &chunk, error)) > 0 &&
           (r = source_feed(source, chunk, error)) == 0)
        if (paths->count > 1)
            progress_update(progress, source_totals(source)->read, index, paths->count);
        else
            progress_update(progress, source_totals(source)->read, file.offset, file.size);
    if (r == 0)
        r = source_end(source, error);
    if (r == -EBADMSG && paths->items[index].in_folder && source_is_foreign(source))
        return paths_leave_out(paths, index, error);
    return r < 0 && r != -EPIPE ? file_blame(&file, r, error) : r;
}

/* For its origins alone, if it keeps them for last. Faults are left to the real reading. */
static void scout_file(struct trace_source *scout, const char *name) {
    CLEANUP(file_close) struct file file = FILE_INIT;
    struct error ignored;
    struct stat status;
    struct text chunk;
    int r;

    if (streq(name, "-") || stat(name, &status) < 0 || !S_ISREG(status.st_mode) ||
        file_open(&file, name, &ignored) < 0)
        return;
    source_begin(scout, name);
    while ((r = file_read(&file, &chunk, &ignored)) > 0 && source_feed(scout, chunk, &ignored) == 0)
        if (source_names_jobs_first(scout))
            return;
    if (r == 0)
        source_end(scout, &ignored);
}

static int scout_jobs(struct trace_source *source, const struct paths *paths, struct error *error) {
    static const struct filter no_cores;
    struct trace_source *scout = source_new(&(struct source_options){.filter = &no_cores});

    if (!scout)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < paths->count; i++)
        scout_file(scout, paths->items[i].name);
    source_take_scout(source, scout);
    return 0;
}

/* The daemon */

static int ask_for_records(struct connection *connection, bool brief, bool with_usage, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "records");
    json_u64(&json, "version", RECORDS_VERSION);
    json_bool(&json, "brief", brief);
    json_bool(&json, "without_usage", !with_usage);
    selection_rings_to_json(&json);
    json_end_object(&json);
    return connection_ask(connection, &request, error);
}

static int read_preface(struct trace_source *source, struct connection *connection, struct error *error) {
    source_begin(source, NULL);
    source_expect_packets(source);
    for (int more = 1; more;) {
        struct text part;

        more = connection_read(connection, &part, error);

        int r = more < 0 ? more : source_feed(source, part, error);
        if (r < 0)
            return r;
    }
    return source_end(source, error);
}

static int read_daemon(struct trace_source *source, bool brief, bool with_usage, struct progress *progress,
                       struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    int r = ask_for_records(&connection, brief, with_usage, error);

    if (r == 0)
        r = read_preface(source, &connection, error);
    for (struct text bytes = connection_unread(&connection);
         r == 0 && (r = source_feed_packets(source, &bytes, error)) == 0;) {
        progress_update(progress, source_totals(source)->read, 0, 0);
        r = connection_read_more(&connection, &bytes, error);
    }
    return MIN(r, 0);
}

/* Notices */

static bool has_cores(const struct trace_source *source) {
    size_t count;

    source_cores(source, &count);
    return count > 0;
}

static void explain_empty(const struct trace_source *source, char *const *operands, bool wants_events) {
    const struct source_totals *totals = source_totals(source);
    const char *name = operands[0] && !operands[1]
                           ? PRINTABLE(text_of(streq(operands[0], "-") ? "stdin" : operands[0]))
                           : "the input";

    if (selection_job() && totals->processes == 0)
        selection_explain_empty(0);
    else if (totals->is_brief && has_cores(source)) {
        if (wants_events)
            notice("a brief snapshot has executions and open spans, but no events");
    } else if (!operands[0])
        selection_explain_empty(totals->processes);
    else if (totals->read == 0)
        notice("%s holds no events", name);
    else if (selection()->pid && !totals->has_pids)
        notice("the events of %s carry no pids, so --pid matches none of them", name);
    else
        notice("none of the %s events of %s matches the filters", SHOW_COUNT(totals->read), name);
}

static void tell_of_flaws(const struct source_totals *totals) {
    if (totals->dropped > 0)
        notice("%s events were dropped before they reached a ring; 'nrt-tracectl status' says why",
               SHOW_COUNT(totals->dropped));
    if (totals->ownerless > 0)
        notice("events whose job no input names, which --job leaves out: %s", SHOW_COUNT(totals->ownerless));
    if (totals->unknown_phases > 0)
        notice("events of an unknown phase, which pair with nothing: %s; a phase is start, stop or instant",
               SHOW_COUNT(totals->unknown_phases));
    if (totals->untimed_spans > 0)
        notice(
            "spans without usable times, which are left out: %s; a time is missing, or the stop is before the start",
            SHOW_COUNT(totals->untimed_spans));
    if (totals->framework_rows > 0)
        notice("framework events, which are on no core and are left out: %s",
               SHOW_COUNT(totals->framework_rows));
    if (totals->may_be_split)
        notice("one process may show as two, because events are missing between two files that name no host; "
               "'nrt-tracectl snapshot' saves files that do");
    if (totals->is_cut)
        notice("this evidence was cut to size, and has only the last events of each core");
}

/* A history's executions have streamed past already, all of them. Periods stand in for forgotten ones. */
static int pour(const struct trace_source *source, struct sink *sink) {
    const struct core *core;
    int r = 0;

    if (source_totals(source)->executions_forgotten > 0 && !sink->wants_periods)
        notice(
            "only the latest executions were kept, and %s earlier ones were not; choose a time with --since "
            "and --until",
            SHOW_COUNT(source_totals(source)->executions_forgotten));
    SOURCE_FOREACH(core, source)
        for (size_t i = 0; i < core->execution_count && r == 0; i++)
            if (core->executions[i].source != FROM_HISTORY &&
                execution_is_in_window(core, &core->executions[i]))
                r = sink->execution(sink, core, &core->executions[i]);
    return r;
}

static int judge_in_words(const struct core *const *cores, size_t count, bool only_stops,
                          struct verdict *verdict) {
    int r = judge(cores, count, only_stops ? JUDGE_STOPPAGES : JUDGE_ALL, verdict);

    return r < 0 ? r : explain(verdict);
}

/* A history has no events, so a verb that needs them passes over one. */
static int read_all(struct trace_source *source, char *const *operands, const struct input *input,
                    struct interval window, struct paths *paths, struct error *error) {
    CLEANUP(progress_end) struct progress progress = progress_begin("reading");
    bool wants_events = input->options.handlers || input->options.take_event;
    bool asks_daemon = !operands[0] && (wants_events || live_choose(window, input->sink, paths));
    int r = operands[0] ? paths_collect(paths, operands, error) : 0;

    if (r == 0 && wants_events && paths->history_count > 0 && paths->count == 0)
        return error_set(
            error, -EMEDIUMTYPE,
            "%s is a history, which has no events; executions, history, compare and diagnose read it",
            PRINTABLE(text_of(paths->histories[0])));
    if (r == 0 && wants_events && selection_job())
        r = scout_jobs(source, paths, error);
    for (size_t i = 0; i < paths->count && r == 0; i++)
        r = read_file(source, paths, i, &progress, error);
    /* The rings may hold more executions than the daemon keeps, but no more than its history does. */
    bool brief = (input->records_suffice || paths->history_count > 0) && window.stop_ns == UINT64_MAX;
    if (r == 0 && asks_daemon)
        r = read_daemon(source, brief, input->wants_usage != USAGE_UNWANTED, &progress, error);
    if (r == 0 && !wants_events && paths->history_count > 0)
        r = history_read(source, paths->histories, paths->history_count,
                         &(struct history_options){input->sink, judge_in_words, notice, input->wants_usage},
                         error);
    return r < 0 ? r : source_finish(source, error);
}

int input_read(char *const *operands, const struct input *input, struct trace_source **ret,
               struct error *error) {
    CLEANUP(paths_release) struct paths paths = {0};
    struct source_options options = input->options;
    int r = selection_apply(&options, error);

    if (r < 0)
        return r;
    if (!(*ret = source_new(&options)))
        return error_set(error, -ENOMEM, "out of memory");
    r = read_all(*ret, operands, input, selection_window(), &paths, error);
    if (r < 0)
        return r;

    tell_of_flaws(source_totals(*ret));
    if (paths.history_count == 0 && (source_totals(*ret)->events == 0 || !has_cores(*ret)))
        explain_empty(*ret, operands, options.handlers || options.take_event);
    if (!operands[0] && paths.history_count == 0 && !has_cores(*ret))
        live_point_to_history();
    return input->sink ? pour(*ret, input->sink) : 0;
}
