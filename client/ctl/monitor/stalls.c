/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl stalls */
#include "client/ctl/reply.h"
#include "client/ctl/table.h"
#include "client/ctl/verb.h"
#include "common/json/build.h"

#include <inttypes.h>

struct row {
    yajl_val process, core, span;
    uint64_t age_ns;
    size_t order;
};

struct rows {
    struct row *items;
    size_t count;
    size_t capacity;
    uint64_t unlisted;
};

static uint64_t older_than_ns, pid;

static void rows_release(struct rows *rows) {
    free(rows->items);
}

static int add_core(struct rows *rows, yajl_val process, yajl_val core) {
    uint64_t unlisted = reply_u64(core, "open");
    yajl_val span;

    REPLY_FOREACH(span, core, "spans") {
        unlisted--;
        if (reply_u64(span, "age_ns") < older_than_ns)
            continue;
        if (ARRAY_RESERVE(rows->items, rows->capacity, rows->count + 1) < 0)
            return -ENOMEM;
        rows->items[rows->count] = (struct row){process, core, span, reply_u64(span, "age_ns"), rows->count};
        rows->count++;
    }
    rows->unlisted += unlisted;
    return 0;
}

static int oldest_first(const void *first, const void *second) {
    const struct row *a = first, *b = second;

    return a->age_ns != b->age_ns ? COMPARE(b->age_ns, a->age_ns) : COMPARE(a->order, b->order);
}

static int collect(struct rows *rows, yajl_val reply) {
    yajl_val process, core;

    REPLY_FOREACH(process, reply, "processes")
        REPLY_FOREACH(core, process, "cores")
            if ((pid == 0 || pid == reply_u64(process, "pid")) && add_core(rows, process, core) < 0)
                return -ENOMEM;
    if (rows->count > 0)
        qsort(rows->items, rows->count, sizeof(*rows->items), oldest_first);
    return 0;
}

static void add_details(struct table *table, yajl_val span) {
    static const char *const keys[] = {"exec_id", "op_id", "algorithm", "model_name"};
    CLEANUP(buffer_release) struct buffer details = {0};

    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        yajl_val value = reply_member(span, keys[i]);

        if (value)
            buffer_printf(&details, " %s=%s", keys[i],
                          YAJL_IS_NUMBER(value) ? YAJL_GET_NUMBER(value) : reply_string(span, keys[i]));
    }
    if (YAJL_IS_TRUE(reply_member(span, "doubtful")))
        buffer_printf(&details, " (its stop may have been lost)");
    table_text(table, details.size > 0 ? text_skip(buffer_text(&details), 1) : TEXT("-"));
}

static int print_table(const struct rows *rows) {
    CLEANUP(table_release)
    struct table table = {.headings = ">AGE\t>PID\tNAME\tSTATE\t>NC\t>CORE\tSPAN\tDETAILS"};

    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];

        table_cell(&table, "%s", SHOW_DURATION(row->age_ns));
        table_cell(&table, "%" PRIu64, reply_u64(row->process, "pid"));
        table_cell(&table, "%s", reply_string(row->process, "name"));
        table_cell(&table, "%s", reply_string(row->process, "state"));
        table_cell(&table, "%" PRIu64, reply_u64(row->core, "nc_idx"));
        table_cell(&table, "%" PRIu64, reply_u64(row->core, "neuroncore"));
        table_cell(&table, "%s", reply_string(row->span, "event_type"));
        add_details(&table, row->span);
    }
    if (rows->count == 0)
        notice("no span%s is open", older_than_ns ? " of that age" : "");
    return rows->count > 0 ? table_print(&table, stdout) : 0;
}

static void copy_member(struct json *json, yajl_val object, const char *key) {
    yajl_val value = reply_member(object, key);

    if (YAJL_IS_NUMBER(value))
        json_raw(json, key, text_of(YAJL_GET_NUMBER(value)));
    else if (YAJL_IS_STRING(value))
        json_string(json, key, reply_string(object, key));
    else
        json_bool(json, key, YAJL_IS_TRUE(value));
}

static int print_json(const struct rows *rows) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    json_object(&json, NULL);
    json_array(&json, "spans");
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];

        json_object(&json, NULL);
        copy_member(&json, row->process, "pid");
        copy_member(&json, row->process, "name");
        copy_member(&json, row->process, "state");
        copy_member(&json, row->core, "nc_idx");
        copy_member(&json, row->core, "neuroncore");
        for (size_t key = 0; YAJL_IS_OBJECT(row->span) && key < row->span->u.object.len; key++)
            copy_member(&json, row->span, row->span->u.object.keys[key]);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    if (!out.failed)
        printf("%.*s\n", TEXT_ARG(buffer_text(&out)));
    return out.failed ? -ENOMEM : 0;
}

static int run_stalls(char **operands, struct error *error) {
    CLEANUP(reply_release) struct reply reply = {0};
    CLEANUP(rows_release) struct rows rows = {0};
    int r = reply_ask_command("stalls", &reply, error);

    (void)operands;
    if (r == 0)
        r = collect(&rows, reply.root);
    if (r == 0)
        r = format_is_json() ? print_json(&rows) : print_table(&rows);
    if (rows.unlisted > 0)
        notice("%s younger spans are open too; only the oldest of each core are listed",
               SHOW_COUNT(rows.unlisted));
    return r;
}

static const struct flag flags[] = {
    {"older-than", 0, "TIME", "only spans that have been open this long", flag_duration, &older_than_ns,
     NULL},
    {"pid", 0, "PID", "only this process", flag_u64, &pid, NULL},
    {.group = format_flags},
    {0},
};

static const struct verb stalls = {
    .name = "stalls",
    .summary = "List the spans that are still open, oldest first",
    .details =
        "NC is the core as its process counts them, and CORE as the host does. A process that has exited\n"
        "is listed for a while, with the spans that it left open.\n\n"
        "Examples:\n"
        "  nrt-tracectl stalls --older-than 5s\n"
        "  nrt-tracectl stalls --format json | jq '.spans[0]'\n",
    .flags = flags,
    .run = run_stalls,
};
REGISTER(verbs, stalls);
