/* SPDX-License-Identifier: Apache-2.0 */
/* Whether the second run keeps to the user's limits. What cannot be checked does not pass. */
#pragma once

#include "client/ctl/compare/comparison.h"
#include "client/ctl/verb.h"

/* From the best to the worst. */
enum outcome {
    OUTCOME_PASS,
    OUTCOME_UNDECIDED,
    OUTCOME_REGRESSION,
};

struct check {
    enum outcome outcome;
    const char *model;  /* NULL for the whole run */
    const char *figure; /* NULL for all of the model's */
    char *message;      /* safe to print */
};

/* Zeroed at first. */
struct checks {
    enum outcome outcome; /* the worst */
    struct check *items;  /* those that did not pass */
    size_t count;
    size_t capacity;
};

/* --limit and --exit-code. */
extern const struct flag limit_flags[];
/* Whether either was given. */
bool limits_are_wanted(void);
/* "p50=10%, p99=20%" */
void limits_print(void);

void checks_release(struct checks *checks);
/* Fails only with -ENOMEM. */
int limits_check(const struct comparison *comparison, struct checks *checks);
