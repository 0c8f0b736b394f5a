/* SPDX-License-Identifier: Apache-2.0 */
/* A snapshot gives each model and call once, and its rows refer to them by number. */
#pragma once

#include "analysis/model/execution.h"
#include "common/json/build.h"

/* The names and models that executions refer to, by a number from 1. Zeroed, it is empty. */
struct catalog {
    struct model *entries;
    size_t count;
    size_t capacity;
    struct catalog_index *index; /* while writing */
    bool failed;
};

void catalog_release(struct catalog *catalog);
/* 0 for no model. The name must outlast the catalog. */
uint64_t catalog_number(struct catalog *catalog, struct model model);
struct model catalog_entry(const struct catalog *catalog, uint64_t number);

/* For reading. Fails only with -ENOMEM. */
int catalog_add(struct catalog *catalog, struct model model);

/* Adds the member "catalog" to an open object. */
void catalog_put(struct json *json, const struct catalog *catalog);
