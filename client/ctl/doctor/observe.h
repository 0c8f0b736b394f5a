/* SPDX-License-Identifier: Apache-2.0 */
/* Reads events, and keeps for each core how they stood to what is assumed of libnrt. */
#pragma once

#include "client/ctl/doctor/check.h"
#include "client/ctl/doctor/timing.h"

/* A few different words, each after a space. */
struct word_list {
    char text[240];
    bool is_cut;
};

void word_list_add(struct word_list *list, struct text word);

struct observations {
    struct tally type_names, keys, models;
    struct word_list odd_types, odd_keys;
    struct {
        uint64_t events, starts, paired, strays;
    } types[EVENT_TYPE_COUNT];
    uint64_t longest_call_ns; /* that waited for an execution */
    bool has_simulated_model;
    bool has_simulated_neighbour; /* in the same reading */
    struct timing timing;
};

/* Who made a core's events, the most credible first. */
enum maker {
    MAKER_LIBNRT,   /* a relay says so */
    MAKER_UNKNOWN,  /* the file does not say, and its user is believed */
    MAKER_NO_RELAY, /* a program of its own, an import, or a relay before 1.2.0 */
    MAKER_SIMULATOR,
    MAKER_COUNT,
};

/* As input_read(). */
int observe(char *const *operands, struct trace_source **ret, struct error *error);

static inline const struct observations *observations_of(const struct core *core) {
    return core->user;
}

enum maker maker_of(const struct core *core);

/* What its relay has seen, or NULL. */
const struct libnrt_fact *audit_of(const struct process *process);
