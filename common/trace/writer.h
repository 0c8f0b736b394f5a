/* SPDX-License-Identifier: Apache-2.0 */
/* The compact writer: events as JSON, byte for byte as libnrt writes them.
 *
 * It copies prepared fragments in fixed-size blocks and checks no bounds, so the caller provides
 * WRITER_ROOM bytes for each event. A zeroed writer is ready for use. Its caches refer to the `names`
 * of the events that it has seen, so those tables must outlive it. */
#pragma once

#include "common/event/event.h"
#include "common/json/digits.h"

#define DOCUMENT_HEAD "{\"events\":["
#define DOCUMENT_TAIL "],\"data_version\":" STRINGIFY(DATA_VERSION) "}"

#define WRITER_ROOM (VERBATIM_SIZE_MAX + 1024)

/* A number in a fragment whose last four digits, at `at`, are filled in for each event. */
struct blank {
    struct digit_run run;
    size_t at;
};

/* From the value of "id" to the brace of "data". One thread's events differ there in twelve digits. */
struct origin_fragment {
    struct blank id, local_id, tracking_id;
    uint64_t thread_id;
    uint32_t nc_idx;
    int32_t worker_gid;
    size_t size;
    char text[192];
};

struct model_fragment {
    uint64_t id;
    const struct names *names;
    size_t names_count; /* an id that had no name may get one */
    size_t size;
    char text[224];
};

struct writer {
    /* Keys to add at the end of each event. */
    bool with_pid;
    bool with_producer;

    struct digit_cache host_time, device_time;
    struct origin_fragment origins[16];
    struct model_fragment models[16];
};

/* Writes one JSON object and returns its end. Unless it is verbatim or a mark, its type is in the table. */
char *writer_put(struct writer *writer, char *out, const struct event *event);

/* Writes the value of one field of the payload of an event that is not verbatim, unless libnrt omits it. */
#define WRITER_VALUE_ROOM 64
char *writer_put_value(struct writer *writer, char *out, const struct event *event, size_t index);
