/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/history-rows.h"

#include "history/rows.h"

#include <stdio.h>

#define CELLS (NS_PER_HOUR / PERIOD_MIN_NS)

/* What the copies of one file have had of one label, from its first row to its last. */
struct reach {
    uint64_t file; /* the number of the last that had a row */
    struct interval all;
    struct interval earlier; /* in the copies before that one */
};

/* One model of one core. */
struct label {
    struct row_label row;
    bool is_placed;    /* a row has been in the window */
    struct core *core; /* then NULL only if it is not wanted */
    struct reach reach;
    struct interval listed; /* by the history's executions */
    uint32_t *counted;      /* for each 10 s, the executions that no roll-up has made up for yet; or NULL */
    struct rolled {
        uint64_t start_ns;
        uint64_t count;
    } * rolled;
    size_t rolled_count;
    size_t rolled_capacity;
    UT_hash_handle hh;
    char text[];
};

/* Labels */

static void label_free(struct label *label) {
    free(label->counted);
    free(label->rolled);
    free(label);
}

void row_reader_release(struct row_reader *reader) {
    HASH_RELEASE(reader->labels, label_free);
    rollup_release(&reader->rollup);
}

static int add_label(struct row_reader *reader, struct text text) {
    CLEANUP(freep) struct label *label = calloc(1, sizeof(*label) + text.size);
    int r = label ? row_read_label(text, source_texts(reader->reading->source), &label->row) : -ENOMEM;

    if (r < 0)
        return r;
    memcpy(label->text, text.data, text.size);
    HASH_ADD_KEYPTR(hh, reader->labels, label->text, (unsigned)text.size, label);
    if (!HASH_ADDED(label))
        return -ENOMEM;
    reader->label = TAKE_PTR(label);
    return 0;
}

/* Sets the reader's `label`. */
static int find_label(struct row_reader *reader, struct text text) {
    const struct label *last = reader->label;

    if (!last || !text_equal(text, (struct text){last->text, last->hh.keylen}))
        HASH_FIND(hh, reader->labels, text.data, (unsigned)text.size, reader->label);
    return reader->label ? 0 : add_label(reader, text);
}

static int count_execution(struct row_reader *reader, uint64_t start_ns) {
    struct label *label = reader->label;
    uint64_t cell = (start_ns - reader->hour_ns) / PERIOD_MIN_NS;

    if (!label->counted && !(label->counted = calloc(CELLS, sizeof(*label->counted))))
        return -ENOMEM;
    if (cell < CELLS)
        label->counted[cell]++;
    return 0;
}

/* A stored name may have been cut or escaped. */
static bool is_same_model(struct model a, struct model b) {
    return a.id != 0 && b.id != 0 ? a.id == b.id : model_key(a) == model_key(b);
}

static int count_other_inputs(struct row_reader *reader) {
    struct core *core = reader->label->core;
    const struct core_store *store = source_store(core);
    size_t end = core_store_count_before(store, saturating_add(reader->hour_ns, NS_PER_HOUR));
    int r = 0;

    for (size_t i = core_store_count_before(store, reader->hour_ns); i < end && r == 0; i++) {
        const struct execution *each = &core->executions[i];

        if (each->source > FROM_HISTORY && execution_is_in_window(core, each) &&
            is_same_model(each->model, reader->label->row.model))
            r = count_execution(reader, each->start_ns);
    }
    return r;
}

/* Finds the label's core. Returns whether that is wanted. */
static int place_label(struct row_reader *reader) {
    struct label *label = reader->label;
    struct origin origin;

    if (TAKE(label->is_placed, true))
        return label->core != NULL;
    known_processes_find(reader->processes, label->row.process, reader->host, &origin);
    if (!origin.job_id[0])
        SET_STRING(origin.job_id, label->row.job_id);

    int r = source_recall_core(reader->reading->source, &origin, label->row.nc_idx, label->row.rank,
                               &label->core);
    if (r < 0 || !label->core)
        return r;
    r = count_other_inputs(reader);
    return r < 0 ? r : 1;
}

/* Returns false if a fuller copy of the file has had a row of the label at that time. */
static bool claim(const struct row_reader *reader, struct interval time) {
    struct reach *reach = &reader->label->reach;

    if (reach->file < reader->first_copy)
        reach->all = (struct interval){0};
    if (TAKE(reach->file, reader->file) != reader->file)
        reach->earlier = reach->all;
    interval_widen(&reach->all, time);
    return interval_overlap(reach->earlier, time) == 0;
}

/* Executions */

static bool is_judged(const struct row_reader *reader) {
    const struct sink *sink = reader->reading->options->sink;

    return !sink || sink->wants_periods;
}

static int give_execution(struct row_reader *reader, struct core *core, const struct execution *execution) {
    struct sink *sink = reader->reading->options->sink;
    int r = 0;

    source_recall_work(core, execution, is_judged(reader));
    if (is_judged(reader))
        r = (sink ? core_store_offer : core_store_add)(source_store(core), execution);
    return r < 0 || !sink ? r : sink->execution(sink, core, execution);
}

/* One outside the window is counted too, or a roll-up that lies partly inside would stand in for it. */
static int take_execution(void *context, struct text line) {
    struct row_reader *reader = context;
    struct reading *reading = reader->reading;
    struct execution execution;
    struct text label;
    int r = row_split(&line, &label)
                ? row_read_execution(line, ANY_TIME, source_texts(reading->source), &execution)
                : 0;

    if (r <= 0 || (r = find_label(reader, label)) < 0)
        return r;

    struct interval moment = {execution.start_ns, execution.start_ns + 1};
    if (!claim(reader, moment))
        return 0;
    if (interval_overlap(moment, reading->window) == 0)
        return count_execution(reader, execution.start_ns);
    if ((r = place_label(reader)) <= 0)
        return r;
    reading->rows++;
    execution.model = reader->label->row.model;
    if (core_store_has(source_store(reader->label->core), &execution))
        return 0;
    interval_widen(&reader->label->listed, moment);
    r = count_execution(reader, execution.start_ns);
    return r < 0 ? r : give_execution(reader, reader->label->core, &execution);
}

/* Roll-ups */

/* How many of a roll-up's executions have not been counted. One roll-up may be in several rows. */
static uint64_t uncounted_in(struct row_reader *reader, struct interval time, uint64_t rest) {
    uint64_t first = (time.start_ns - reader->hour_ns) / PERIOD_MIN_NS;
    uint64_t end = (time.stop_ns - reader->hour_ns) / PERIOD_MIN_NS;
    uint32_t *counted = reader->label->counted;

    for (uint64_t cell = first; counted && cell < MIN(end, CELLS); cell++) {
        uint32_t both = (uint32_t)MIN(rest, counted[cell]);

        counted[cell] -= both;
        rest -= both;
    }
    return rest;
}

static int add_to_periods(struct label *label, const struct rollup *rollup) {
    if (ARRAY_RESERVE(label->rolled, label->rolled_capacity, label->rolled_count + 1) < 0)
        return -ENOMEM;
    label->rolled[label->rolled_count++] = (struct rolled){rollup->time.start_ns, rollup->count};
    return core_store_add_rollup(source_store(label->core), rollup);
}

static int give_rollup(struct row_reader *reader, struct core *core, const struct rollup *rollup) {
    struct sink *sink = reader->reading->options->sink;
    int r = is_judged(reader) ? add_to_periods(reader->label, rollup) : 0;

    reader->rolled_up = saturating_add(reader->rolled_up, rollup->count);
    reader->rollup_ns = MAX(reader->rollup_ns, rollup->time.stop_ns - rollup->time.start_ns);
    source_recall_work(core, &rollup->slowest, is_judged(reader) ? rollup->count : 0);
    return r < 0 || !sink ? r : sink->rollup(sink, core, rollup);
}

static int take_rollup(void *context, struct text line) {
    struct row_reader *reader = context;
    struct reading *reading = reader->reading;
    struct rollup *rollup = &reader->rollup;
    struct text text;
    int r = row_split(&line, &text)
                ? row_read_rollup(line, reading->window, source_texts(reading->source), rollup)
                : 0;

    if (r <= 0 || (r = find_label(reader, text)) < 0 || !claim(reader, rollup->time))
        return MIN(r, 0);

    /* Executions outside the window may be all that it has, and then its core is not wanted. */
    struct label *label = reader->label;
    uint64_t count = uncounted_in(reader, rollup->time, rollup->count), start_ns = rollup->slowest.start_ns;
    if (count == 0 || (r = place_label(reader)) <= 0)
        return MIN(r, 0);
    reading->rows++;
    if ((count = uncounted_in(reader, rollup->time, count)) == 0)
        return 0;
    rollup->slowest.model = label->row.model;
    rollup->lacks_slowest =
        count < rollup->count && ((start_ns >= label->listed.start_ns && start_ns < label->listed.stop_ns) ||
                                  core_store_has(source_store(label->core), &rollup->slowest));
    rollup_scale(rollup, count);
    return give_rollup(reader, label->core, rollup);
}

/* The rarest model of each period */

static int by_core(const struct label *a, const struct label *b) {
    return COMPARE((uintptr_t)a->core, (uintptr_t)b->core);
}

/* `least` has a count for each period of the core that the hour touches, or 0. */
static void lower_to_label(const struct label *label, uint64_t first_period, uint64_t *least,
                           uint64_t cells) {
    uint64_t length_ns = label->core->sums.length_ns, count = 0;

    for (size_t i = 0; i < label->rolled_count; i++) {
        uint64_t period = label->rolled[i].start_ns / length_ns, at = period - first_period;

        count = saturating_add(count, label->rolled[i].count);
        if (i + 1 < label->rolled_count && label->rolled[i + 1].start_ns / length_ns == period)
            continue;
        if (at < cells && (least[at] == 0 || count < least[at]))
            least[at] = count;
        count = 0;
    }
}

/* Returns the first label of the next core. */
static struct label *note_rarest(struct label *label, uint64_t hour_ns) {
    struct core *core = label->core;
    uint64_t length_ns = core ? core->sums.length_ns : 0, least[CELLS];

    if (length_ns == 0)
        return label->hh.next;

    uint64_t first = hour_ns / length_ns,
             count = MIN((hour_ns + NS_PER_HOUR - 1) / length_ns - first + 1, CELLS);
    memset(least, 0, count * sizeof(*least));
    for (; label && label->core == core; label = label->hh.next)
        lower_to_label(label, first, least, count);
    for (uint64_t i = 0; i < count; i++) {
        struct period *period =
            least[i] > 0 ? period_series_find(&core->sums, (first + i) * length_ns) : NULL;

        if (period)
            period->rarest = saturating_add(period->rarest, least[i]);
    }
    return label;
}

void row_reader_end_hour(struct row_reader *reader) {
    if (is_judged(reader)) {
        HASH_SORT(reader->labels, by_core);
        for (struct label *label = reader->labels; label;)
            label = note_rarest(label, reader->hour_ns);
    }
    HASH_RELEASE(reader->labels, label_free);
    reader->label = NULL;
}

int row_reader_read(struct row_reader *reader, const struct host_file *file) {
    if (file->host != reader->host || host_file_hour(file) != reader->hour_ns)
        row_reader_end_hour(reader);
    reader->host = file->host;
    reader->hour_ns = host_file_hour(file);
    reader->file++;
    if (!file->is_copy)
        reader->first_copy = reader->file;
    return reading_lines(reader->reading, &file->file,
                         file->file.table == TABLE_ROLLUPS ? take_rollup : take_execution, reader);
}
