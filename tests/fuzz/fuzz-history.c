/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of a history, of every table. An execution that was read must read the same once it is written
 * again. */
#include "analysis/model/places.h"
#include "analysis/model/usage-table.h"
#include "history/notes.h"
#include "history/rows.h"
#include "tests/fuzz/fuzz.h"

static void write_again(struct execution *execution, struct names *texts) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct execution again = {0};

    assert(execution->submit_ns <= execution->start_ns && execution->start_ns <= execution->stop_ns &&
           execution->stop_ns <= execution->finish_ns);
    row_put_execution(&out, execution, 0);
    if (row_read_execution((struct text){out.data, out.size - 1}, ANY_TIME, texts, &again) > 0)
        assert(again.start_ns == execution->start_ns && again.device_ns == execution->device_ns);
}

static struct usage_log *the_log(void *log, uint64_t producer) {
    (void)producer;
    return log;
}

static void read_usage(struct text line) {
    CLEANUP(usage_log_release) struct usage_log log = {0}, again = {0};
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};
    struct usage_row row;

    if (usage_row_read(line, &row) < 0 || usage_row_apply(&row, ANY_TIME, the_log, &log) < 0)
        return;
    json_object(&json, NULL);
    usage_table_put(&json, &(struct usage_owner){1, &log, ANY_TIME}, 1, (struct usage_limits){KIB, 8, false});
    json_end_object(&json);
    assert(usage_row_read(buffer_text(&out), &row) == 0 &&
           usage_row_apply(&row, ANY_TIME, the_log, &again) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(names_release) struct names texts = {0};
    CLEANUP(rollup_release) struct rollup rollup = {0};
    CLEANUP(buffer_release) struct buffer stack = {0};
    struct text line = {(const char *)data, size}, label;
    struct execution execution = {0};
    struct incident_row incident;
    struct row_label parsed;
    struct origin origin;
    uint64_t number;

    read_usage(line);
    read_first_stack(line, &stack);
    note_read_process(line, &origin);
    note_read_snapshot(line, &(struct snapshot_row){0});
    if (note_read_incident(line, &incident) == 0)
        while (note_next_number(&incident.culprit_cores, &number))
            continue;
    row_split(&line, &label);
    row_read_label(label, &texts, &parsed);
    if (row_read_execution(line, ANY_TIME, &texts, &execution) > 0)
        write_again(&execution, &texts);
    if (row_read_rollup(line, ANY_TIME, &texts, &rollup) > 0) {
        assert(rollup_percentile(&rollup, 99) <= execution_latency(&rollup.slowest));
        execution = rollup_usual(&rollup);
        write_again(&execution, &texts);
    }
    return 0;
}
