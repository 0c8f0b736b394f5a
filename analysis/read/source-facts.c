/* SPDX-License-Identifier: Apache-2.0 */
/* The facts of a snapshot. They wait for its end, since a tool may have put its members in another order. */
#include "analysis/read/source-private.h"

#define FACTS_BYTES_MAX (256 * MIB)

int source_take_frame(void *context, struct text value, struct error *error) {
    return frame_table_read(&((struct trace_source *)context)->document.statements.frames, value, error);
}

int source_take_fact(void *context, struct text value, struct error *error) {
    struct statements *stated = &((struct trace_source *)context)->document.statements;
    CLEANUP(buffer_release) struct buffer scratch = {0};
    struct fact fact;
    uint64_t producer;
    int r = fact_table_read(value, &(struct frame_table){0}, &scratch, &producer, &fact, error);

    if (r <= 0)
        return r;
    if (stated->facts.size > FACTS_BYTES_MAX)
        return error_set(error, -EBADMSG, "it has more than 256 MiB of facts, and no host has as many");
    buffer_append(&stated->facts, value);
    buffer_append_char(&stated->facts, '\n');
    return stated->facts.failed ? source_explain(-ENOMEM, error) : 0;
}

int source_keep_fact(const struct trace_source *source, struct process *process, const struct fact *fact) {
    uint64_t known_ns = fact->kind == FACT_DRIVER ? fact->driver.rose_ns : fact->time.start_ns;

    return known_ns < source->process_table.window.stop_ns ? fact_list_add(&process->facts, fact) : 0;
}

static int apply_fact(struct trace_source *source, uint64_t producer, const struct fact *fact) {
    const struct statements *stated = &source->document.statements;
    struct source_process *process;

    for (size_t i = 0; i < stated->origin_count; i++)
        if (stated->origins[i].producer == producer) {
            int r = process_table_find_process(&source->process_table, producer, stated->origins[i].pid,
                                               &process);

            return r < 0 ? r : source_keep_fact(source, &process->process, fact);
        }
    return 0;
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
    return r;
}
