/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/input.h"

#include "client/ctl/file.h"
#include "client/ctl/progress.h"
#include "client/ctl/reply.h"
#include "client/ctl/saved-filter.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "common/trace/reader.h"

struct input {
    input_handler handler;
    void *context;
    bool handler_failed;
    struct reader *reader;
    struct progress progress;
    struct input_totals totals;

    /* Of a saved trace, whether or not the flags select them. */
    uint64_t events_seen;
    bool pids_seen;
    struct saved_filter saved;
};

static void input_release(struct input *input) {
    progress_end(&input->progress);
    saved_filter_release(&input->saved);
    reader_free(input->reader);
}

static int pass_on(void *context, const struct event *event, struct error *error) {
    struct input *input = context;
    int r = input->handler(input->context, event, error);

    input->totals.events++;
    input->handler_failed = r < 0;
    return r;
}

static int select_saved(void *context, const struct event *event, struct error *error) {
    struct input *input = context;
    int wanted = saved_filter_take(&input->saved, event);

    input->events_seen++;
    input->pids_seen |= event->pid != 0;
    if (wanted < 0)
        return error_set(error, wanted, "out of memory");
    return wanted ? pass_on(input, event, error) : 0;
}

static int read_chunks(struct input *input, struct file *file, struct error *error) {
    struct text chunk;
    int r;

    while ((r = file_read(file, &chunk, error)) > 0 && (r = reader_feed(input->reader, chunk, error)) == 0)
        progress_update(&input->progress, input->events_seen, file->offset, file->size);
    return r < 0 ? r : reader_finish(input->reader, error);
}

static void explain_empty_file(const struct input *input, const struct file *file) {
    if (input->events_seen == 0)
        notice("%s holds no events", file->name);
    else if (selection()->pid && !input->pids_seen)
        notice("the events of %s carry no pids, so --pid matches none of them", file->name);
    else
        notice("none of the %s events of %s matches the filters", SHOW_COUNT(input->events_seen), file->name);
}

static int read_saved(struct input *input, const char *path, struct error *error) {
    CLEANUP(file_close) struct file file = FILE_INIT;
    int r = file_open(&file, path, error);

    if (r == 0)
        r = read_chunks(input, &file, error);
    if (r < 0)
        return input->handler_failed ? r : file_blame(&file, r, error);

    progress_end(&input->progress);
    input->totals.lost = saved_filter_missing(&input->saved);
    if (input->totals.events == 0)
        explain_empty_file(input, &file);
    return 0;
}

static int ask_for_peek(struct connection *connection, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "fetch");
    json_bool(&json, "peek", true);
    json_bool(&json, "report", true);
    json_bool(&json, "with_pid", true);
    json_bool(&json, "with_producer", true);
    /* Otherwise a device event without a sync point would arrive with no host time at all. */
    json_string(&json, "clock", "host");
    selection_to_json(&json);
    json_end_object(&json);
    return connection_send(connection, &request, error);
}

static int read_document(struct input *input, struct connection *connection, struct error *error) {
    for (int more = 1; more;) {
        struct text part;

        more = connection_read(connection, &part, error);

        int r = more < 0 ? more : reader_feed(input->reader, part, error);
        if (r < 0)
            return r;
        progress_update(&input->progress, input->totals.events, 0, 0);
    }
    return reader_finish(input->reader, error);
}

/* The fetch's report covers the rings alone. */
static void tell_of_drops(void) {
    static const char *const drop_reasons[] = {"bad_core", "after_fork", "upstream"};
    CLEANUP(reply_release) struct reply status = {0};
    uint32_t pid = selection()->pid;
    uint64_t dropped = 0;
    struct error ignored;
    yajl_val producer;

    reply_ask_command("status", &status, &ignored);
    REPLY_FOREACH(producer, status.root, "producers")
        for (size_t i = 0; i < ELEMENTSOF(drop_reasons) && (!pid || pid == reply_u64(producer, "pid")); i++)
            dropped = saturating_add(dropped, reply_u64(reply_member(producer, "dropped"), drop_reasons[i]));
    if (dropped > 0)
        notice("%s events were dropped before they reached a ring; 'nrt-tracectl status' says why",
               SHOW_COUNT(dropped));
}

static int read_live(struct input *input, struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    CLEANUP(reply_release) struct reply report = {0};
    int r = connection_open(&connection, error);

    if (r == 0)
        r = ask_for_peek(&connection, error);
    if (r == 0)
        r = read_document(input, &connection, error);
    if (r == 0)
        r = reply_receive(&connection, &report, error);
    if (r < 0)
        return r;

    progress_end(&input->progress);
    input->totals.lost = reply_u64(report.root, "lost");
    input->totals.invalid = reply_u64(report.root, "invalid");
    tell_of_drops();
    if (input->totals.events == 0)
        selection_explain_empty(reply_u64(report.root, "producers"));
    return 0;
}

int input_read(const char *path, input_handler handler, void *context, struct input_totals *ret,
               struct error *error) {
    CLEANUP(input_release)
    struct input input = {
        .handler = handler,
        .context = context,
        .progress = progress_begin("reading"),
        .saved.filter = selection(),
    };

    input.reader = reader_new(path ? select_saved : pass_on, &input);
    if (!input.reader)
        return error_set(error, -ENOMEM, "out of memory");

    int r = path ? read_saved(&input, path, error) : read_live(&input, error);
    if (r == 0)
        *ret = input.totals;
    return r;
}
