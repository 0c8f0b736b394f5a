/* SPDX-License-Identifier: Apache-2.0 */
/* The subcommands of nrt-tracectl. Each lives in a file of its own, which describes it in a struct verb
 * and ends with REGISTER(verbs, ...). Parsing and --help follow from that description. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

#include <errno.h>

/* The failure that exits with 2. No call that a verb makes can give it. */
#define EUSAGE EDOTDOT
/* What --exit-code gives for bad news. */
#define EXIT_FINDING 3

/* A list of flags ends with a zeroed one. */
struct flag {
    const char *name;
    char letter;
    const char *value; /* what --help calls the value; NULL for a switch */
    const char *help;
    /* Returns NULL, or what the value should have been. */
    const char *(*parse)(const char *value, void *target);
    void *target;
    const struct flag *group; /* in place of all the above: a list that several verbs share */
};

/* One for each type of target. */
const char *flag_switch(const char *value, void *target);   /* bool */
const char *flag_string(const char *value, void *target);   /* const char * */
const char *flag_u64(const char *value, void *target);      /* uint64_t */
const char *flag_duration(const char *value, void *target); /* uint64_t, in nanoseconds */
const char *flag_choice(const char *value, void *target);   /* struct choice */

struct choice {
    const char *list; /* "table, json" */
    int index;        /* of the one that was given; the first is the default */
};

/* --format, for the verbs that print a table or JSON. */
extern const struct flag format_flags[];
bool format_is_json(void);

struct verb {
    const char *name;
    const char *operands; /* "[PATH]..." */
    const char *summary;
    const char *details; /* the rest of --help, examples included */
    const struct flag *flags;
    int operands_min;
    int operands_max;
    bool flags_first; /* whatever follows the first operand is an operand too */
    /* `operands` ends with NULL. Returns an exit status, or a negative errno with its message. */
    int (*run)(char **operands, struct error *error);
};

/* Sets the flags' targets, and returns the index of the first operand. Exits after --help. */
int verb_parse(const struct verb *verb, int argc, char **argv, struct error *error);

/* A line on stderr, after the program's name. */
void notice(const char *format, ...) PRINTF(1, 2);

/* A notice of the form "WHAT: COUNT (CONSEQUENCE)", unless the count is 0. */
void notice_count(uint64_t count, const char *what, const char *consequence);
