/* SPDX-License-Identifier: Apache-2.0 */
/* Cost events, from a file or from the daemon. */
#include "client/ctl/tree/source-costs.h"
#include "client/connection/connection.h"
#include "client/ctl/file.h"
#include "client/ctl/progress.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "client/ctl/tree/module.h"
#include "client/ctl/verb.h"
#include "client/tree/cost-reader.h"

struct cost_input {
    struct cost_folder folder;
    struct cost_reader *reader;
    struct progress progress;
};

static void cost_input_release(struct cost_input *input) {
    progress_end(&input->progress);
    cost_reader_free(input->reader);
    module_detach(&input->folder);
    cost_folder_release(&input->folder);
}

static int add_event(void *folder, const struct cost_event *event, struct error *error) {
    uint32_t pid = selection()->pid;

    return pid && pid != event->process.pid ? 0 : cost_folder_add(folder, event, error);
}

static int read_chunks(struct cost_input *input, struct file *file, struct error *error) {
    struct text chunk;
    int r;

    while ((r = file_read(file, &chunk, error)) > 0 &&
           (r = cost_reader_feed(input->reader, chunk, error)) == 0)
        progress_update(&input->progress, input->folder.events, file->offset, file->size);
    return r < 0 ? r : cost_reader_finish(input->reader, error);
}

static int read_saved(struct cost_input *input, const char *path, struct error *error) {
    CLEANUP(file_close) struct file file = FILE_INIT;
    int r = file_open(&file, path, error);

    if (r == 0)
        r = read_chunks(input, &file, error);
    if (r < 0)
        return file_blame(&file, r, error);
    if (input->folder.events == 0)
        notice("%s holds no cost events%s", file.name, selection()->pid ? " with that pid" : "");
    return 0;
}

static int ask_for_costs(struct connection *connection, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "costs");
    if (selection()->pid)
        json_u64(&json, "pid", selection()->pid);
    json_end_object(&json);
    return connection_send(connection, &request, error);
}

static int read_reply(struct cost_input *input, struct connection *connection, struct error *error) {
    for (int more = 1; more;) {
        struct text part;

        more = connection_read(connection, &part, error);

        int r = more < 0 ? more : cost_reader_feed(input->reader, part, error);
        if (r < 0)
            return r;
        progress_update(&input->progress, input->folder.events, 0, 0);
    }
    return cost_reader_finish(input->reader, error);
}

static int read_live(struct cost_input *input, struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    int r = connection_open(&connection, error);

    if (r == 0)
        r = ask_for_costs(&connection, error);
    if (r == 0)
        r = read_reply(input, &connection, error);
    if (r == 0 && input->folder.events == 0)
        notice(
            "the daemon holds no cost events%s. A tracer records them with nrtt_cost(); to read a file, name it",
            selection()->pid ? " of that process" : "");
    return r;
}

/* The recorder in a WASM run reads it too. */
static size_t paths_wanted(void) {
    const char *value = getenv("NRT_TRACE_CALL_PATHS");
    uint64_t count = 0;

    if (value && value[0] && (parse_u64(text_of(value), &count) < 0 || count == 0))
        notice("NRT_TRACE_CALL_PATHS takes a number above 0, not '%s'", PRINTABLE(text_of(value)));
    return MIN(count, COST_PATHS_MAX);
}

static void report(const struct cost_folder *folder) {
    if (folder->others)
        notice("the call paths that did not fit are under '" COST_OTHER_PATHS
               "'. Each function's own cost and calls "
               "are exact, but totals lack what went there");
    notice_count(folder->lost, "cost events lost", "what followed them is under '(after lost events)'");
    notice_count(folder->stray_returns, "stray Returns, with no Call",
                 "their cost is under '(all)', and the frames before them lack a caller");
    notice_count(folder->foreign_returns, "Returns from another function than the one last called",
                 "a Call or a Return is missing, so costs near them may be under the wrong function");
    notice_count(cost_folder_open_frames(folder), "frames left open by a trap, or still running",
                 "closed at the end");
    notice_count(folder->unresolved, "Calls outside the module's functions",
                 "named by their pc; is this the module that ran, before wasm-instrument?");
}

int read_cost_file(struct tree *tree, struct node *top, const char *path, const char *module,
                   struct error *error) {
    CLEANUP(cost_input_release)
    struct cost_input input = {.folder = {.tree = tree, .top = top, .paths_max = paths_wanted()},
                               .progress = progress_begin("reading")};

    input.reader = cost_reader_new(add_event, &input.folder);
    if (!input.reader)
        return error_set(error, -ENOMEM, "out of memory");

    int r = module ? module_attach(&input.folder, module, error) : 0;
    if (r == 0)
        r = path ? read_saved(&input, path, error) : read_live(&input, error);
    if (r < 0)
        return r;
    progress_end(&input.progress);
    report(&input.folder);
    return 0;
}

/* Each file is a run of its own, so the frames that one leaves open do not hold the next. */
int read_costs(struct tree *tree, char **paths, const char *module, struct error *error) {
    int r = read_cost_file(tree, &tree->all, paths[0], module, error);

    while (r == 0 && *paths && *++paths)
        r = read_cost_file(tree, &tree->all, *paths, module, error);
    return r;
}
