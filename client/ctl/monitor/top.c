/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl top: the difference between two replies to "metrics". */
#include "analysis/model/job-key.h"
#include "client/ctl/monitor/screen.h"
#include "client/ctl/reply.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"
#include "common/base/clock.h"

#include <inttypes.h>

#define HEADING_LINES 3
#define BAR_MAX 20
#define FIRST_INTERVAL_NS (250 * NS_PER_MS)

struct sample {
    struct reply reply;
    uint64_t time_ns;
};

struct view {
    struct sample before, now;
    size_t first_row;
};

static uint64_t interval_ns = NS_PER_SEC;

static void view_release(struct view *view) {
    screen_close();
    reply_release(&view->before.reply);
    reply_release(&view->now.reply);
}

static int take_sample(struct view *view, struct error *error) {
    struct sample next = TAKE(view->before, view->now);
    int r = reply_ask_command("metrics", &next.reply, error);

    next.time_ns = clock_ns(CLOCK_MONOTONIC);
    view->now = next;
    return r;
}

static yajl_val find(yajl_val object, const char *array, const char *key, yajl_val like) {
    yajl_val item;

    REPLY_FOREACH(item, object, array)
        if (reply_u64(item, key) == reply_u64(like, key))
            return item;
    return NULL;
}

static uint64_t growth(yajl_val now, yajl_val before, const char *key) {
    return saturating_sub(reply_u64(now, key), reply_u64(before, key));
}

static uint64_t memory_of(yajl_val core) {
    yajl_val usages = reply_member(core, "device_memory_bytes");
    uint64_t sum = 0;

    for (size_t i = 0; YAJL_IS_OBJECT(usages) && i < usages->u.object.len; i++)
        sum = saturating_add(sum, reply_u64(usages, usages->u.object.keys[i]));
    return sum;
}

static void add_bar(struct table *table, double share, int width) {
    static const char full[BAR_MAX + 1] = "||||||||||||||||||||";

    table_cell(table, "[%-*.*s] %3.0f%%", width, (int)(share * width + 0.5), full, 100 * share);
}

static void add_row(struct table *table, const struct view *view, yajl_val process, yajl_val core,
                    int bar_width) {
    yajl_val before =
        find(find(view->before.reply.root, "processes", "id", process), "cores", "nc_idx", core);
    yajl_val rank = reply_member(core, "rank");
    double elapsed_ns = (double)(view->now.time_ns - view->before.time_ns);
    uint64_t executions = growth(core, before, "executions"),
             age_ns = reply_u64(core, "oldest_open_span_age_ns");
    uint64_t latency_ns =
        growth(reply_member(core, "execution_latency"), reply_member(before, "execution_latency"), "sum_ns");

    table_cell(table, YAJL_IS_INTEGER(rank) && YAJL_GET_INTEGER(rank) >= 0 ? "%" PRIu64 : "-",
               reply_u64(core, "rank"));
    table_cell(table, "%" PRIu64, reply_u64(core, "neuroncore"));
    table_cell(table, "%" PRIu64, reply_u64(process, "pid"));
    table_cell(table, "%.12s", reply_string(process, "name"));
    if (streq(reply_string(process, "state"), "exited"))
        table_cell(table, "exited");
    else
        add_bar(table, MIN((double)growth(core, before, "device_busy_ns") / elapsed_ns, 1), bar_width);
    table_cell(table, "%.1f", (double)executions * NS_PER_SEC / elapsed_ns);
    table_cell(table, "%s", executions > 0 ? SHOW_DURATION(latency_ns / executions) : "-");
    table_cell(table, "%s", SHOW_BYTES(memory_of(core)));
    table_cell(table, "%s", SHOW_COUNT(reply_u64(core, "lost")));
    table_cell(table, "%s", age_ns >= NS_PER_SEC ? SHOW_DURATION(age_ns) : "-");
    table_cell(table, "%s", reply_string(process, "job_id")[0] ? reply_string(process, "job_id") : "-");
}

static int by_job_and_rank(const void *left, const void *right) {
    yajl_val a = *(const yajl_val *)left, b = *(const yajl_val *)right;
    uint64_t rank_a = reply_u64(reply_item(a, "cores", 0), "rank"),
             rank_b = reply_u64(reply_item(b, "cores", 0), "rank");
    int order = strcmp(reply_string(a, "job_id"), reply_string(b, "job_id"));

    return order != 0         ? order
           : rank_a != rank_b ? COMPARE(rank_a, rank_b)
                              : COMPARE(reply_u64(a, "pid"), reply_u64(b, "pid"));
}

static int print_frame(const struct view *view, FILE *stream, int bar_width) {
    CLEANUP(table_release)
    struct table table = {
        .headings = ">RANK\t>CORE\t>PID\tNAME\tBUSY\t>EXEC/S\t>LATENCY\t>MEMORY\t>LOST\t>OPEN\tJOB"};
    size_t processes = 0, cores = 0;
    yajl_val all = reply_member(view->now.reply.root, "processes"), process, core;

    if (YAJL_IS_ARRAY(all) && all->u.array.len > 1)
        qsort(all->u.array.values, all->u.array.len, sizeof(yajl_val), by_job_and_rank);
    REPLY_FOREACH(process, view->now.reply.root, "processes") {
        if (!job_id_matches(reply_string(process, "job_id"), selection_job()))
            continue;
        processes++;
        REPLY_FOREACH(core, process, "cores") {
            cores++;
            add_row(&table, view, process, core, bar_width);
        }
    }
    fprintf(stream, "nrt-trace top on %s: %zu process%s, %zu core%s%s\n\n",
            PRINTABLE(text_of(reply_string(view->now.reply.root, "host"))), processes,
            processes == 1 ? "" : "es", cores, cores == 1 ? "" : "s",
            isatty(STDOUT_FILENO) ? ". The arrows scroll, and q quits." : "");
    if (cores == 0 && selection_job())
        fprintf(stream, "No process of the job %s has recorded an event lately.\n",
                PRINTABLE(text_of(selection_job())));
    else if (cores == 0)
        fputs("No process has recorded an event lately. Try 'nrt-tracectl simulate'.\n", stream);
    return cores > 0 ? table_print(&table, stream) : 0;
}

static int draw(struct view *view) {
    CLEANUP(freep) char *lines = NULL;
    size_t size;
    FILE *stream = open_memstream(&lines, &size);

    if (!stream)
        return -ENOMEM;

    int r = print_frame(view, stream, (int)MIN(MAX(screen_columns(), 104) - 99, BAR_MAX));
    if (fclose(stream) != 0 || r < 0)
        return -ENOMEM;
    view->first_row = screen_draw((struct text){lines, size}, HEADING_LINES, view->first_row);
    return 0;
}

static int watch(struct view *view, struct error *error) {
    int r = 0;

    screen_open();
    while (r == 0 && (r = draw(view)) == 0) {
        int key = screen_wait(saturating_sub(view->now.time_ns + interval_ns, clock_ns(CLOCK_MONOTONIC)));

        if (key == 'q' || key == SCREEN_GONE)
            break;
        view->first_row = saturating_sub(view->first_row + (key == 'j'), key == 'k');
        if (clock_ns(CLOCK_MONOTONIC) >= view->now.time_ns + interval_ns)
            r = take_sample(view, error);
    }
    return r;
}

static int run_top(char **operands, struct error *error) {
    CLEANUP(view_release) struct view view = {0};
    bool live = isatty(STDOUT_FILENO);
    struct timespec pause = timespec_from_ns(live ? MIN(interval_ns, FIRST_INTERVAL_NS) : interval_ns);

    (void)operands;
    if (interval_ns < 50 * NS_PER_MS || interval_ns > 3600 * NS_PER_SEC)
        return error_set(error, -EUSAGE, "--interval runs from 50ms to 1h");

    int r = take_sample(&view, error);
    if (r < 0)
        return r;
    nanosleep(&pause, NULL);
    r = take_sample(&view, error);
    return r < 0 ? r : live ? watch(&view, error) : print_frame(&view, stdout, BAR_MAX);
}

static const struct flag flags[] = {
    {"interval", 0, "TIME", "between two frames (1s)", flag_duration, &interval_ns, NULL},
    {.group = job_flags},
    {0},
};

static const struct verb top = {
    .name = "top",
    .summary = "Watch each process and core",
    .details =
        "BUSY, EXEC/S and the mean LATENCY are those of the last interval. OPEN is the age of the oldest open\n"
        "span, from a second on. CORE is as the host counts them, and MEMORY is device memory.\n"
        "Where stdout is not a terminal, it prints one frame.\n\n"
        "Examples:\n"
        "  nrt-tracectl top\n"
        "  nrt-tracectl top --interval 10s | tee load.txt\n",
    .flags = flags,
    .run = run_top,
};
REGISTER(verbs, top);
