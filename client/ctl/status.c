/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl status */
#include "client/ctl/relays.h"
#include "client/ctl/selection.h"
#include "client/ctl/table.h"

#include <inttypes.h>

static uint64_t sum_over(yajl_val object, const char *array, const char *key) {
    uint64_t sum = 0;
    yajl_val item;

    REPLY_FOREACH(item, object, array)
        sum = saturating_add(sum, reply_u64(item, key));
    return sum;
}

/* The parts of an origin. Each is a column only if some producer has it. */
static const struct {
    const char *key;
    const char *heading;
} origin_columns[] = {
    {"host", "HOST"},        {"job_id", "JOB"},          {"rank", ">RANK"}, {"world_size", ">WORLD"},
    {"restart", ">RESTART"}, {"namespace", "NAMESPACE"}, {"pod", "POD"},
};

static const char *origin_value(yajl_val producer, size_t column) {
    yajl_val value = reply_member(producer, origin_columns[column].key);

    return YAJL_IS_NUMBER(value) ? value->u.number.r : YAJL_IS_STRING(value) ? value->u.string : "-";
}

static bool column_is_shown(yajl_val status, size_t column) {
    const char *unknown = streq(origin_columns[column].key, "restart") ? "0" : "-";
    yajl_val producer;

    REPLY_FOREACH(producer, status, "producers")
        if (reply_member(producer, origin_columns[column].key) &&
            !streq(origin_value(producer, column), unknown))
            return true;
    return false;
}

static bool has_relays(yajl_val status) {
    yajl_val producer;

    REPLY_FOREACH(producer, status, "producers")
        if (reply_u64(producer, "relay_cpu_ns") > 0)
            return true;
    return false;
}

static void add_producer(struct table *table, yajl_val producer) {
    const char *relay = reply_string(producer, "relay");

    table_cell(table, "%" PRIu64, reply_u64(producer, "pid"));
    table_cell(table, "%s", reply_string(producer, "name"));
    table_cell(table, "%" PRIu64, reply_u64(producer, "uid"));
    table_cell(table, "%s", reply_string(producer, "state"));
    table_cell(table, "%s%s%s", reply_string(producer, "source"), relay[0] ? ": " : "", relay);
    table_cell(table, "%" PRIu64, reply_u64(producer, "core_count"));
    table_cell(table, "%s", SHOW_COUNT(sum_over(producer, "rings", "written")));
    table_cell(table, "%s", SHOW_COUNT(sum_over(producer, "rings", "unread")));
    table_cell(table, "%s", SHOW_COUNT(sum_over(producer, "rings", "lost")));
    table_cell(table, "%s", SHOW_BYTES(reply_u64(producer, "memory_bytes")));
}

static int print_producers(yajl_val status) {
    char headings[256] = ">PID\tNAME\t>UID\tSTATE\tSOURCE\t>CORES\t>WRITTEN\t>UNREAD\t>LOST\t>MEMORY";
    CLEANUP(table_release) struct table table = {.headings = headings};
    bool shown[ELEMENTSOF(origin_columns)], shows_cpu = has_relays(status);
    yajl_val producer;

    if (!reply_item(status, "producers", 0)) {
        selection_explain_empty(0);
        return 0;
    }
    if (shows_cpu)
        snprintf(strchr(headings, '\0'), sizeof(headings) - strlen(headings), "\t>RELAY-CPU");
    for (size_t i = 0; i < ELEMENTSOF(shown); i++)
        if ((shown[i] = column_is_shown(status, i)))
            snprintf(strchr(headings, '\0'), sizeof(headings) - strlen(headings), "\t%s",
                     origin_columns[i].heading);
    REPLY_FOREACH(producer, status, "producers") {
        uint64_t cpu_ns = reply_u64(producer, "relay_cpu_ns");

        add_producer(&table, producer);
        if (shows_cpu)
            table_cell(&table, "%s", cpu_ns > 0 ? SHOW_DURATION(cpu_ns) : "-");
        for (size_t i = 0; i < ELEMENTSOF(shown); i++)
            if (shown[i])
                table_cell(&table, "%s", origin_value(producer, i));
    }
    explain_relays_in(status, 0);
    putchar('\n');
    return table_print(&table, stdout);
}

static int print_cursors(yajl_val reply) {
    static const char *const counts[] = {"read", "lost", "invalid", "unread"};
    CLEANUP(table_release)
    struct table table = {.headings = "CURSOR\t>READ\t>LOST\t>INVALID\t>UNREAD\t>IDLE"};
    yajl_val cursor;

    REPLY_FOREACH(cursor, reply, "cursors") {
        table_cell(&table, "%s", reply_string(cursor, "name"));
        for (size_t i = 0; i < ELEMENTSOF(counts); i++)
            table_cell(&table, "%s", SHOW_COUNT(reply_u64(cursor, counts[i])));
        table_cell(&table, "%s", SHOW_DURATION(reply_u64(cursor, "idle_ns")));
    }
    return table_print(&table, stdout);
}

/* Only those that are not zero: each is something that went wrong. */
static int print_counters(const char *headings, yajl_val counters) {
    CLEANUP(table_release) struct table table = {.headings = headings};

    for (size_t i = 0; YAJL_IS_OBJECT(counters) && i < counters->u.object.len; i++) {
        const char *name = counters->u.object.keys[i];

        if (reply_u64(counters, name) > 0) {
            table_cell(&table, "%s", name);
            table_cell(&table, "%s", SHOW_COUNT(reply_u64(counters, name)));
        }
    }
    if (table.cells.size == 0)
        return 0;
    putchar('\n');
    return table_print(&table, stdout);
}

static void print_failure(yajl_val status, const char *key, const char *setting, const char *lost) {
    const char *failure = reply_string(reply_member(status, key), "error");

    if (failure[0])
        printf("The %s is failing, so %s being lost: %s=%s: %s\n", key, lost, setting,
               PRINTABLE(text_of(reply_string(reply_member(status, "settings"), setting))),
               PRINTABLE(text_of(failure)));
}

static int print_own_status(yajl_val status) {
    printf("nrt-traced %s, pid %" PRIu64 ", up %s; only the processes of uid %" PRIu64 " are shown\n",
           PRINTABLE(text_of(reply_string(status, "version"))), reply_u64(status, "pid"),
           SHOW_DURATION(reply_u64(status, "uptime_ns")), reply_u64(status, "uid"));
    return print_producers(status);
}

static int print_status(yajl_val status) {
    if (reply_member(status, "uid"))
        return print_own_status(status);
    printf("nrt-traced %s, pid %" PRIu64 ", up %s; rings may take %s of %s\n",
           PRINTABLE(text_of(reply_string(status, "version"))), reply_u64(status, "pid"),
           SHOW_DURATION(reply_u64(status, "uptime_ns")), SHOW_BYTES(reply_u64(status, "memory_bytes")),
           SHOW_BYTES(reply_u64(reply_member(status, "settings"), "MemoryMax")));
    print_failure(status, "history", "HistoryDirectory", "executions and incidents are");
    print_failure(status, "spool", "SpoolDirectory", "evidence is");

    int r = print_producers(status);
    putchar('\n');
    if (r == 0)
        r = print_cursors(status);
    if (r == 0)
        r = print_counters("DROPPED\t>COUNT", reply_member(status, "dropped"));
    return r < 0 ? r : print_counters("COUNTER\t>COUNT", reply_member(status, "counters"));
}

/* This is what people run when something is wrong, so it does not wait for good. */
static int ask_briefly(const char *command, struct reply *reply, struct error *error) {
    CLEANUP(connection_close) struct connection connection = CONNECTION_INIT;
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};
    int r = connection_open_now(&connection, error);

    json_object(&json, NULL);
    json_string(&json, "command", command);
    selection_rings_to_json(&json);
    json_end_object(&json);
    if (r == 0)
        r = connection_send(&connection, &request, error);
    if (r == 0)
        r = connection_await(&connection, error);
    return r < 0 ? r : reply_receive(&connection, reply, error);
}

static int ask_and_print(const char *command, int (*print)(yajl_val), struct error *error) {
    CLEANUP(reply_release) struct reply reply = {0};
    int r = ask_briefly(command, &reply, error);

    if (r < 0)
        return r;
    if (!format_is_json())
        return print(reply.root);
    reply_print(&reply);
    return 0;
}

static int run_status(char **operands, struct error *error) {
    (void)operands;
    return ask_and_print("status", print_status, error);
}

static const struct flag status_flags[] = {{.group = job_flags}, {.group = format_flags}, {0}};

static const struct verb status = {
    .name = "status",
    .summary = "Show the producers, the cursors and every kind of loss",
    .details =
        "A producer's UNREAD and LOST are those of the default cursor. MEMORY is the most that its\n"
        "rings can take. What producers DROPPED, and the counters, are listed once they are not zero.\n"
        "RELAY-CPU is the CPU time that the relay has taken in a job, libnrt's fetch included.\n\n"
        "Examples:\n"
        "  nrt-tracectl status\n"
        "  nrt-tracectl status --format json | jq .counters\n",
    .flags = status_flags,
    .run = run_status,
};
REGISTER(verbs, status);

static int remove_cursor(const char *name, struct error *error) {
    CLEANUP(buffer_release) struct buffer request = {0};
    CLEANUP(reply_release) struct reply reply = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "remove_cursor");
    json_string(&json, "cursor", name);
    json_end_object(&json);
    return reply_ask(&request, &reply, error);
}

static int run_cursors(char **operands, struct error *error) {
    if (!operands[0] || (streq(operands[0], "list") && !operands[1]))
        return ask_and_print("cursors", print_cursors, error);
    if (streq(operands[0], "remove") && operands[1])
        return remove_cursor(operands[1], error);
    return error_set(error, -EUSAGE, "expected 'list' or 'remove NAME'");
}

static const struct verb cursors = {
    .name = "cursors",
    .operands = "[list | remove NAME]",
    .summary = "List the readers' cursors, or remove one",
    .details = "'fetch --cursor NAME' makes a cursor. One that nobody uses expires by itself.\n\n"
               "Examples:\n"
               "  nrt-tracectl cursors\n"
               "  nrt-tracectl cursors remove archive\n",
    .flags = format_flags,
    .operands_max = 2,
    .run = run_cursors,
};
REGISTER(verbs, cursors);
