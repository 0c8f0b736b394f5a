/* SPDX-License-Identifier: Apache-2.0 */
/* How a history's processes, executions and verdicts join those of a source's other inputs.
 *
 * A history's executions cannot show a hang or a crash, which may also be long over, so those come as
 * findings. Stragglers are judged afresh, over all hosts. */
#pragma once

#include "analysis/judge/judge.h"
#include "analysis/model/store.h"
#include "analysis/read/source.h"

/* Between two inputs. Gives NULL for a core that the filters leave out. Fails with -E2BIG or -ENOMEM. */
int source_recall_core(struct trace_source *source, const struct origin *origin, uint32_t nc_idx,
                       struct core **ret);

/* Says when the core was surely at work. */
void source_recall_time(struct core *core, struct interval worked);

struct core_store *source_store(struct core *core);

/* A zeroed finding, which the source owns. It lasts until the next. NULL when memory runs out. */
struct finding *source_recall_finding(struct trace_source *source);

/* Adds what was recalled to the judge's verdict. Fails only with -ENOMEM. */
int source_complete_verdict(const struct trace_source *source, struct verdict *verdict);

struct pairing *source_texts(struct trace_source *source);
