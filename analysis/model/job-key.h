/* SPDX-License-Identifier: Apache-2.0 */
/* Which processes are of one job. An id is unique only for one user of one namespace, and may be empty. */
#pragma once

#include "analysis/model/origin.h"
#include "common/base/macro.h"

#include <string.h>

static inline int compare_jobs(const struct origin *a, const struct origin *b) {
    int order = strcmp(a->job_id, b->job_id);

    order = order != 0 ? order : strcmp(a->namespace, b->namespace);
    return order != 0 ? order : COMPARE(a->uid, b->uid);
}

/* As far as the launcher has counted them. */
static inline int compare_attempts(const struct origin *a, const struct origin *b) {
    int order = compare_jobs(a, b);

    return order != 0 ? order : COMPARE(a->restart, b->restart);
}
