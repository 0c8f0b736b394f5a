/* SPDX-License-Identifier: Apache-2.0 */
/* The facts and the usage of a snapshot. They wait for its end, since a tool may have put its members in
 * another order. */
#include "analysis/read/source-private.h"

#define FACTS_BYTES_MAX (256 * MIB)

int source_take_frame(void *context, struct text value, struct error *error) {
    return frame_table_read(&((struct trace_source *)context)->document.statements.frames, value, error);
}

static int keep_line(struct buffer *lines, struct text value, struct error *error) {
    if (lines->size > FACTS_BYTES_MAX)
        return error_set(error, -EBADMSG, "it has more than 256 MiB of facts, and no host has as many");
    buffer_append(lines, value);
    buffer_append_char(lines, '\n');
    return lines->failed ? source_explain(-ENOMEM, error) : 0;
}

int source_take_fact(void *context, struct text value, struct error *error) {
    struct statements *stated = &((struct trace_source *)context)->document.statements;
    CLEANUP(buffer_release) struct buffer scratch = {0};
    struct fact fact;
    uint64_t producer;
    int r = fact_table_read(value, &(struct frame_table){0}, &scratch, &producer, &fact, error);

    return r <= 0 ? r : keep_line(&stated->facts, value, error);
}

int source_take_sampled_frame(void *context, struct text value, struct error *error) {
    return frame_table_read(&((struct trace_source *)context)->document.statements.usage_table.frames, value,
                            error);
}

int source_take_usage(void *context, struct text value, struct error *error) {
    struct usage_item item;
    int r = usage_item_read(value, &item, error);

    return r < 0 ? r : keep_line(&((struct trace_source *)context)->document.statements.usage, value, error);
}

int source_keep_fact(const struct trace_source *source, struct process *process, const struct fact *fact) {
    uint64_t known_ns = fact->kind == FACT_DRIVER ? fact->driver.rose_ns : fact->time.start_ns;

    return known_ns < source->process_table.window.stop_ns ? fact_list_add(&process->facts, fact) : 0;
}

/* Gives NULL for one that the filters leave out. */
static int find_owner(struct trace_source *source, uint64_t producer, struct source_process **ret) {
    const struct statements *stated = &source->document.statements;

    *ret = NULL;
    for (size_t i = 0; i < stated->origin_count; i++)
        if (stated->origins[i].producer == producer)
            return process_table_find_process(&source->process_table, producer, stated->origins[i].pid, ret);
    return 0;
}

static int apply_fact(struct trace_source *source, uint64_t producer, const struct fact *fact) {
    struct source_process *process;
    int r = find_owner(source, producer, &process);

    return r < 0 || !process ? r : source_keep_fact(source, &process->process, fact);
}

static int apply_usage(struct trace_source *source) {
    struct statements *stated = &source->document.statements;
    struct text lines = buffer_text(&stated->usage);
    struct source_process *process;
    struct usage_item item;
    int r = 0;

    for (struct text line; r == 0 && text_split(&lines, '\n', &line) && line.size > 0;)
        if ((r = usage_item_read(line, &item, &(struct error){0})) == 0 &&
            (r = find_owner(source, item.producer, &process)) == 0 && process)
            r = usage_table_apply(&stated->usage_table, &item, source->process_table.window,
                                  &process->process.facts.usage);
    return r;
}

int source_apply_facts(struct trace_source *source) {
    const struct statements *stated = &source->document.statements;
    CLEANUP(buffer_release) struct buffer scratch = {0};
    struct text lines = buffer_text(&stated->facts);
    struct error ignored;
    struct fact fact;
    uint64_t producer;
    int r = 0;

    for (struct text line; r >= 0 && text_split(&lines, '\n', &line) && line.size > 0;)
        if ((r = fact_table_read(line, &stated->frames, &scratch, &producer, &fact, &ignored)) > 0)
            r = apply_fact(source, producer, &fact);
    for (size_t i = 1; i < source->process_table.present_count; i++)
        fact_list_compact(&source->process_table.present[i]->process.facts,
                          &source->process_table.present[i - 1]->process.facts);
    return r < 0 ? r : apply_usage(source);
}
