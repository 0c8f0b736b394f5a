/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of a source. source.c takes events, source-snapshot.c what snapshots say of them, and
 * source-merge.c joins the two. source-packets.c takes the daemon's records, and source-rows.c and
 * source-nkipy.c the files of AWS's tools. */
#pragma once

#include "analysis/model/finding.h"
#include "analysis/model/usage-table.h"
#include "analysis/read/process-table.h"
#include "analysis/read/source.h"
#include "common/trace/reader.h"

/* What a document says of its processes and cores. It waits for the document's end, when the events have
 * shown which of them are known already, and the header has come, wherever it stood. */
struct statements {
    struct buffer facts; /* a line for each */
    struct frame_table frames;
    struct buffer usage; /* a line for each item */
    struct usage_table usage_table;
    struct origin *origins;
    size_t origin_count;
    size_t origin_capacity;
    struct stated_core *cores;
    size_t core_count;
    size_t core_capacity;
    struct stated_span *spans;
    size_t span_count;
    size_t span_capacity;
    struct buffer rows; /* of the cores, as JSON */
};

/* Of the present document. */
struct document {
    struct snapshot_header header;
    bool is_snapshot;
    bool is_profile;  /* of an AWS tool, which may have no array of events */
    bool has_inner;   /* the inner reader has begun on it */
    bool is_filtered; /* by type, so its ids skip */
    bool has_packets; /* its events follow it */
    uint64_t lost;    /* by its own word */
    uint64_t earlier;
    uint64_t read_at_origins; /* the source's count of events then */
    struct catalog catalog;
    struct statements statements;
};

/* Of the present ring. */
struct packets {
    struct event event;
    struct names names;
    bool after_gap;
    struct core *core; /* that took the last event */
    struct verbatim_storage storage;
};

/* neuron-explorer's, of all inputs so far. */
struct rows {
    struct row_host *hosts;
    struct row_core *cores;
    size_t count;
    struct buffer texts;
};

struct trace_source {
    struct source_options options;
    struct tracker tracker;
    struct process_table process_table;
    struct reader *reader;
    struct reader *inner_reader; /* for a document inside a string; made on first use */
    struct trace_source *scout;  /* may be NULL */
    struct source_totals totals;
    bool has_window;
    bool events_ended;
    bool has_plain_input; /* one that named no host */
    int failure;
    size_t prints_budget;
    size_t trimmed_cores; /* how many there were when the limit of executions was last set */
    struct names inputs;
    struct rows rows;
    struct verdict recalled; /* as histories have stored them */
    struct verdict retired;  /* on the jobs whose cores have been freed */
    struct document document;
    struct packets packets;
};

extern const struct reader_section source_sections[];

bool source_wants(const struct trace_source *source, uint32_t pid, uint32_t nc_idx);
int source_add_event(void *source, const struct event *event, struct error *error);
int source_end_document(struct trace_source *source, struct error *error);

/* Returns 1, or 0 if the object is no row. */
int source_take_row(void *source, struct text object, struct error *error);
int source_play_rows(struct trace_source *source, struct error *error);
void rows_release(struct rows *rows);

int source_take_nkipy(void *source, struct text piece, struct error *error);
int source_end_nkipy(struct trace_source *source, struct error *error);

/* Shares the memory for executions among the cores so far. */
void source_share_memory(struct trace_source *source);

void statements_release(struct statements *statements);
/* At a core's first event in a document: reports that stream want its origin from then on. */
void source_meet_core(struct trace_source *source, struct source_core *core);
/* At the end of a document. What is known from a later moment stands. */
int source_apply_statements(struct trace_source *source);
uint64_t source_latest_time(struct source_process *process);
/* After core_finish(): adds what snapshots said of the core to what its events showed. */
int source_apply_record(struct trace_source *source, struct source_core *core);

/* source-facts.c */
int source_take_frame(void *context, struct text value, struct error *error);
int source_take_fact(void *context, struct text value, struct error *error);
int source_take_sampled_frame(void *context, struct text value, struct error *error);
int source_take_usage(void *context, struct text value, struct error *error);
int source_apply_facts(struct trace_source *source);
/* Unless it came after the window. */
int source_keep_fact(const struct trace_source *source, struct process *process, const struct fact *fact);

/* For each time in a snapshot. */
static inline void source_check_clock(const struct trace_source *source, struct core *core,
                                      uint64_t time_ns) {
    uint64_t taken_ns = source->document.header.taken_ns;

    if (UNLIKELY(is_from_the_future(time_ns, taken_ns)) && taken_ns != 0)
        source_process_of(core)->was_set_back = true;
}

/* Gives it the state and the time that it had at the end of the window. */
void source_finish_process(struct trace_source *source, struct process *process);

/* Moves the finding to the end of the verdict. Fails only with -ENOMEM. */
int verdict_take(struct verdict *verdict, struct finding *finding);
