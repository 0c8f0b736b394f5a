/* SPDX-License-Identifier: Apache-2.0 */
/* How a history's processes, executions and verdicts join those of a source's other inputs.
 *
 * A history's executions cannot show a hang or a crash, which may also be long over, so those come as
 * findings. Slow jobs are judged afresh, over all hosts. */
#pragma once

#include "analysis/model/finding.h"
#include "analysis/model/store.h"
#include "analysis/read/sink.h"
#include "analysis/read/source.h"

/* Adds explained findings to a zeroed verdict. Fails only with -ENOMEM. */
typedef int judge_cores(const struct core *const *cores, size_t count, bool only_stops,
                        struct verdict *verdict);

struct interval source_window(const struct trace_source *source);
bool source_wants_job(const struct trace_source *source, const char *job_id);
struct names *source_texts(struct trace_source *source);
struct core_store *source_store(struct core *core);

/* Gives NULL for a core that the filters leave out. The rank may be -1. Fails with -E2BIG or -ENOMEM. */
int source_recall_core(struct trace_source *source, const struct origin *origin, uint32_t nc_idx,
                       int32_t rank, struct core **ret);
/* The pinned core that stands for one of another source, or NULL. source_finish() reports any failure. */
struct core *source_recall_like(struct trace_source *source, const struct core *other);
/* Gives the facts of another source's process to its own, if a finding names that. Fails only with -ENOMEM.
 */
int source_recall_facts(struct trace_source *source, const struct process *other);
/* Where a process's usage goes, or NULL if the source does not have the process. */
struct usage_log *source_recall_usage(struct trace_source *source, const struct origin *origin);
/* For a later row of a process, if the source has it. */
void source_recall_origin(struct trace_source *source, const struct origin *origin);

/* The core was at work during that execution, and the judge is to know of `count` more. */
void source_recall_work(struct core *core, const struct execution *execution, uint64_t count);

/* Takes over a finding whose cores are pinned. Fails only with -ENOMEM. */
int source_recall_finding(struct trace_source *source, struct finding *finding);

/* All rows before that moment have been read. Once the source has many cores, it has the jobs judged that
 * were over by then, and frees their cores, so that memory does not grow with the window. Fails only with
 * -ENOMEM. */
int source_retire(struct trace_source *source, uint64_t time_ns, judge_cores *judge, struct sink *sink);
/* Each keeps a core from being freed, though not its executions: for good, or this once. */
void source_pin(const struct core *core);
void source_hold(const struct core *core);

/* Adds what was recalled and retired to the verdict on the source's cores. Fails only with -ENOMEM. */
int source_complete_verdict(const struct trace_source *source, struct verdict *verdict);
