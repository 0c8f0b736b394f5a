/* SPDX-License-Identifier: Apache-2.0 */
/* The daemon's settings. Each is one row of the table in config.c, and one member here. */
#pragma once

#include "common/base/error.h"
#include "common/json/build.h"

#define CONFIG_TEXT_SIZE 256
/* The most that ClientsMax and CursorsMax may be. */
#define CLIENTS_LIMIT 512U
#define NAMED_CURSORS_LIMIT 256U

struct limit {
    uint64_t total;
    uint64_t per_user;
};

struct config {
    uint64_t drain_interval_ns;
    uint64_t progress_timeout_ns;
    uint64_t cursor_expiry_ns;

    struct limit memory;
    uint64_t exited_memory_max;
    struct limit producers;
    struct limit clients;
    struct limit cursors;

    char spool_directory[CONFIG_TEXT_SIZE]; /* empty for none */
    bool spool_events;
    uint64_t spool_max_size;
    uint64_t spool_max_age_ns;
    uint64_t spool_file_size;
    uint64_t spool_file_age_ns;
};

struct config_source {
    const char *path;       /* NULL for the default file, which may be absent */
    const char **overrides; /* "Key=Value", applied after the file */
    size_t override_count;
};

int config_load(const struct config_source *source, struct config *ret, struct error *error);

/* A member for each setting. Sizes are bytes, and times are nanoseconds. */
void config_to_json(const struct config *config, struct json *json);
