/* SPDX-License-Identifier: Apache-2.0 */
/* Executions on stdout, a part at a time. Set `format` and `by`, and zero the rest. */
#pragma once

#include "client/ctl/history/loads.h"
#include "client/ctl/history/usual.h"
#include "common/json/build.h"

enum listing_format {
    LISTING_TABLE,
    LISTING_CSV,
    LISTING_JSON,
};

struct listed {
    const struct core *core;
    struct execution execution;
};

struct listing {
    enum listing_format format;
    unsigned by;         /* the duration that reasons explain */
    struct usual *usual; /* NULL for no reasons */
    struct loads loads;  /* shown with them */
    bool has_reasons;
    bool begun;
    struct buffer out;
    struct json json;
};

void listing_release(struct listing *listing);
int listing_print(struct listing *listing, const struct listed *rows, size_t count, bool is_last);

/* Adds the member "model": its name, else its id as text, else null. */
void put_model(struct json *json, struct model model);
