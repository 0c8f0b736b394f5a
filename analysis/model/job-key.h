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

/* Room for a wanted id. A byte more than an origin has shows that it is too long. */
#define WANTED_JOB_SIZE (sizeof(ORIGIN_UNKNOWN.job_id) + 1)

/* Whether a job's id is `wanted`, or that and a step after a dot. NULL wants every job. An origin keeps only
 * the beginning of a long id, and JSON may have replaced a character that was cut in two. */
static inline bool job_id_matches(const char *job_id, const char *wanted) {
    if (!wanted)
        return true;

    size_t size = strlen(wanted), kept = sizeof(ORIGIN_UNKNOWN.job_id) - 1;
    if (size <= kept)
        return strncmp(job_id, wanted, size) == 0 && strchr(".", job_id[size]);
    while (kept > sizeof(ORIGIN_UNKNOWN.job_id) - 4 && ((uint8_t)wanted[kept] & 0xc0) == 0x80)
        kept--;
    return strncmp(job_id, wanted, kept) == 0;
}
