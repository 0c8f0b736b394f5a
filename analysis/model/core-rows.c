/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/core-rows.h"

#include "common/base/parse.h"

#include <errno.h>

/* Rows. They hold differences where those are shorter than the values, so their numbers are signed, and wrap.
 */

/* Zeros at the end are left out, down to `least` columns. */
static void put_row(struct json *json, const uint64_t *row, size_t least, size_t count) {
    while (count > least && row[count - 1] == 0)
        count--;
    json_array(json, NULL);
    for (size_t column = 0; column < count; column++)
        json_i64(json, NULL, (int64_t)row[column]);
    json_end_array(json);
}

/* Takes a row off a list, or off what is left of one. Returns 1, or 0 after the last. */
static int next_row(struct text *list, uint64_t *row, size_t least, size_t count) {
    if (text_equal(*list, TEXT("]")) || text_equal(*list, TEXT("[]")))
        return 0;

    const char *end = list->size > 2 && list->data[1] == '[' ? memchr(list->data, ']', list->size) : NULL;
    if (!end || end < list->data + 2)
        return -EBADMSG;

    /* Columns from a later release are passed over. */
    struct text rest = text_skip(*list, 2);
    size_t found = parse_leading_i64s(&rest, (int64_t *)row, count);
    if (found < least || (rest.data != end && (found < count || rest.data[0] != ',')))
        return -EBADMSG;
    memset(row + found, 0, (count - found) * sizeof(*row));
    *list = text_between(end + 1, list->data + list->size);
    return 1;
}

/* Executions */

enum column {
    COLUMN_MODEL,
    COLUMN_CALL,
    COLUMN_FLAGS,
    COLUMN_EXEC_ID, /* less that of the row before */
    COLUMN_GAP,
    COLUMN_START, /* less the gap and the stop of the row before */
    COLUMN_DEVICE,
    COLUMN_STOP,   /* less the start and the device's time */
    COLUMN_SUBMIT, /* before the start */
    COLUMN_FINISH, /* after the stop */
    COLUMN_PARTS,
    COLUMN_DETAILS = COLUMN_PARTS + PART_COUNT,
    COLUMN_STEP = COLUMN_DETAILS + DETAIL_COUNT, /* less that of the row before, as is the next */
    COLUMN_MEMORY,
    COLUMN_COUNT,
};

enum {
    FLAG_ON_DEVICE = 1,
    FLAG_HAS_GAP = 2,
    FLAG_TIMED_OUT = 4,
    FLAG_UNSYNCED = 8,
    FLAG_HAS_DETAILS = 16,
};

static uint64_t number_of(struct catalog *catalog, struct model model, struct model previous,
                          uint64_t previous_number) {
    return model.id == previous.id && model.name.data == previous.name.data ? previous_number
                                                                            : catalog_number(catalog, model);
}

void executions_put(struct json *json, struct catalog *catalog, const struct execution *executions,
                    size_t count) {
    const struct execution *previous = &(struct execution){0};
    uint64_t row[COLUMN_COUNT] = {0};

    json_array(json, "executions");
    for (const struct execution *each = executions; each < executions + count; previous = each++) {
        row[COLUMN_MODEL] = number_of(catalog, each->model, previous->model, row[COLUMN_MODEL]);
        row[COLUMN_CALL] = number_of(catalog, (struct model){0, each->call},
                                     (struct model){0, previous->call}, row[COLUMN_CALL]);
        row[COLUMN_FLAGS] = (uint64_t)(each->on_device * FLAG_ON_DEVICE | each->has_gap * FLAG_HAS_GAP |
                                       each->timed_out * FLAG_TIMED_OUT | each->unsynced * FLAG_UNSYNCED |
                                       each->has_details * FLAG_HAS_DETAILS);
        row[COLUMN_EXEC_ID] = each->exec_id - previous->exec_id;
        row[COLUMN_GAP] = each->gap_ns;
        row[COLUMN_START] = each->start_ns - each->gap_ns - previous->stop_ns;
        row[COLUMN_DEVICE] = each->device_ns;
        row[COLUMN_STOP] = each->stop_ns - each->start_ns - each->device_ns;
        row[COLUMN_SUBMIT] = each->start_ns - each->submit_ns;
        row[COLUMN_FINISH] = each->finish_ns - each->stop_ns;
        memcpy(row + COLUMN_PARTS, each->parts_ns, sizeof(each->parts_ns));
        memcpy(row + COLUMN_DETAILS, each->details, sizeof(each->details));
        row[COLUMN_STEP] = each->step - previous->step;
        row[COLUMN_MEMORY] = each->memory_bytes - previous->memory_bytes;
        put_row(json, row, COLUMN_DETAILS, COLUMN_COUNT);
    }
    json_end_array(json);
}

int executions_next(struct execution_rows *rows, const struct catalog *catalog, struct execution *ret) {
    uint64_t row[COLUMN_COUNT];
    int r = next_row(&rows->rest, row, COLUMN_DETAILS, COLUMN_COUNT);

    if (r <= 0)
        return r;

    struct execution execution = {
        .model = catalog_entry(catalog, row[COLUMN_MODEL]),
        .call = catalog_entry(catalog, row[COLUMN_CALL]).name,
        .source = FROM_SNAPSHOT,
        .has_details = row[COLUMN_FLAGS] & FLAG_HAS_DETAILS,
        .on_device = row[COLUMN_FLAGS] & FLAG_ON_DEVICE,
        .has_gap = row[COLUMN_FLAGS] & FLAG_HAS_GAP,
        .timed_out = row[COLUMN_FLAGS] & FLAG_TIMED_OUT,
        .unsynced = row[COLUMN_FLAGS] & FLAG_UNSYNCED,
        .exec_id = rows->previous.exec_id + row[COLUMN_EXEC_ID],
        .gap_ns = row[COLUMN_GAP],
        .start_ns = rows->previous.stop_ns + row[COLUMN_GAP] + row[COLUMN_START],
        .device_ns = row[COLUMN_DEVICE],
        .step = rows->previous.step + row[COLUMN_STEP],
        .memory_bytes = rows->previous.memory_bytes + row[COLUMN_MEMORY],
    };
    execution.stop_ns = saturating_add(execution.start_ns, row[COLUMN_DEVICE] + row[COLUMN_STOP]);
    execution.submit_ns = saturating_sub(execution.start_ns, row[COLUMN_SUBMIT]);
    execution.finish_ns = saturating_add(execution.stop_ns, row[COLUMN_FINISH]);
    memcpy(execution.parts_ns, row + COLUMN_PARTS, sizeof(execution.parts_ns));
    memcpy(execution.details, row + COLUMN_DETAILS, sizeof(execution.details));
    *ret = rows->previous = execution;
    return 1;
}

/* Periods. Every column is given less that of the row before. */

enum period_column {
    PERIOD_START, /* in seconds, as is the next */
    PERIOD_LENGTH,
    PERIOD_HAS_DETAILS,
    PERIOD_EXECUTIONS,
    PERIOD_PARTS, /* in microseconds, as are the details that are times */
    PERIOD_DETAILS = PERIOD_PARTS + PART_COUNT,
    PERIOD_COLUMNS = PERIOD_DETAILS + DETAIL_COUNT,
};

static uint64_t unit_of(enum detail detail) {
    return detail_is_time(detail) ? NS_PER_US : 1;
}

static void period_to_row(const struct period *period, uint64_t row[PERIOD_COLUMNS]) {
    row[PERIOD_START] = period->time.start_ns / NS_PER_SEC;
    row[PERIOD_LENGTH] = (period->time.stop_ns - period->time.start_ns) / NS_PER_SEC;
    row[PERIOD_HAS_DETAILS] = period->has_details;
    row[PERIOD_EXECUTIONS] = period->count;
    for (enum part part = 0; part < PART_COUNT; part++)
        row[PERIOD_PARTS + part] = share_of(period->parts_ns[part], 1, NS_PER_US);
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        row[PERIOD_DETAILS + detail] = share_of(period->details[detail], 1, unit_of(detail));
}

static struct period period_of_row(const uint64_t row[PERIOD_COLUMNS]) {
    struct period period = {.time.start_ns = row[PERIOD_START] * NS_PER_SEC,
                            .count = row[PERIOD_EXECUTIONS],
                            .has_details = row[PERIOD_HAS_DETAILS]};

    period.time.stop_ns = saturating_add(period.time.start_ns, row[PERIOD_LENGTH] * NS_PER_SEC);
    for (enum part part = 0; part < PART_COUNT; part++)
        period.parts_ns[part] = row[PERIOD_PARTS + part] * NS_PER_US;
    for (enum detail detail = 0; detail < DETAIL_COUNT; detail++)
        period.details[detail] = row[PERIOD_DETAILS + detail] * unit_of(detail);
    return period;
}

void periods_put(struct json *json, const struct period *periods, size_t count) {
    uint64_t before[PERIOD_COLUMNS] = {0}, row[PERIOD_COLUMNS];

    json_array(json, "periods");
    for (size_t i = 0; i < count; i++) {
        period_to_row(&periods[i], row);
        for (size_t column = 0; column < PERIOD_COLUMNS; column++)
            before[column] += row[column] -= before[column];
        put_row(json, row, 1, PERIOD_COLUMNS);
    }
    json_end_array(json);
}

int periods_read(struct text list, struct period_series *series) {
    uint64_t row[PERIOD_COLUMNS] = {0}, change[PERIOD_COLUMNS], reach_ns = 0;
    int r;

    while ((r = next_row(&list, change, 1, PERIOD_COLUMNS)) > 0) {
        for (size_t column = 0; column < PERIOD_COLUMNS; column++)
            row[column] += change[column];

        struct period period = period_of_row(row);
        if (period.count == 0 || period.time.start_ns < TAKE(reach_ns, period.time.stop_ns))
            return -EBADMSG;
        if ((r = period_series_add(series, &period)) < 0)
            break;
    }
    return r;
}
