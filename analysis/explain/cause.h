/* SPDX-License-Identifier: Apache-2.0 */
/* The words for what accounts for a delay. */
#pragma once

#include "analysis/model/finding.h"

static inline const char *a_step(const struct finding *finding) {
    return finding->slow.is_serving ? "an execution" : "a step";
}

/* If the cause is code, goes on with a sentence: ", in augment (data.py:41), where its peers spend 0.4 ms".
 */
bool put_code(struct buffer *out, const struct finding *finding, const struct delay *delay);

/* A sentence on any other cause, or on there being none. */
void put_cause(struct buffer *out, const struct finding *finding, const struct delay *delay);

/* NULL unless the finding's first delay is accounted for. */
const char *advise_on_cause(const struct finding *finding);
