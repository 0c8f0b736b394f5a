/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/live.h"

#include "client/ctl/reply.h"
#include "client/ctl/selection.h"
#include "history/layout.h"

static int add_host(void *paths, const char *folder) {
    return MIN(paths_add_history(paths, folder), 0);
}

/* A daemon that is older, or not there at all, is left for the next request to find. */
bool live_choose(struct interval window, const struct sink *sink, struct paths *paths) {
    CLEANUP(reply_release) struct reply reply = {0};
    bool always = sink && sink->wants_history;
    struct error ignored;

    if ((always || selection_has_window()) && connection_is_confined())
        notice("only root and the group nrt-trace can read the daemon's history, so only its memory is read");
    if ((!always && !selection_has_window()) || reply_ask_command("history", &reply, &ignored) < 0 ||
        (!always && window.start_ns >= reply_u64(reply.root, "whole_since_ns")))
        return true;

    const char *directory = reply_string(reply.root, "directory");
    int r = directory[0] ? layout_each_host(directory, add_host, paths) : 0;
    if (r < 0)
        notice("cannot read the daemon's history in %s, so only its memory is read: %s",
               PRINTABLE(text_of(directory)), strerror(-r));
    else if (!directory[0] && always)
        notice(
            "the daemon keeps no history, so only its memory is read; see HistoryDirectory in nrt-traced.conf(5)");
    /* The history has every execution, but only the memory has open spans. */
    return paths->history_count == 0 ||
           ((!sink || sink->wants_periods) && window.stop_ns > reply_u64(reply.root, "oldest_ns"));
}

void live_point_to_history(void) {
    CLEANUP(reply_release) struct reply reply = {0};
    CLEANUP(paths_release) struct paths paths = {0};
    struct error ignored;

    if (reply_ask_command("history", &reply, &ignored) < 0)
        return;
    layout_each_host(reply_string(reply.root, "directory"), add_host, &paths);
    if (paths.history_count > 0)
        notice(
            "this is only the daemon's memory. 'nrt-tracectl history' lists earlier jobs, and diagnose and "
            "executions read them when given a window, such as --since yesterday");
}
