/* SPDX-License-Identifier: Apache-2.0 */
/* Private to common/span: a core's latest executions, by exec_id. They lend their model to the spans that
 * name none, and gather the spans of their physical cores. */
#pragma once

#include "common/span/span.h"

/* Makes the table, which the next two need, if there is none yet. */
int executions_reserve(struct core_spans *core);

/* Notes the model of a span that has an exec_id, or gives it the model of its execution. */
void executions_share_model(struct core_spans *core, struct span *span);

/* Takes a closed nc_exec_running. */
void executions_add(struct core_spans *core, const struct span *span);

void executions_report(struct core_spans *core);
