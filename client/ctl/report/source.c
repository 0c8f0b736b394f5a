/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/source.h"

#include "client/ctl/selection.h"

#include <inttypes.h>
#include <stdio.h>

struct source {
    struct traced_cores *cores;
    const int *failure;
};

static int add_event(void *context, const struct event *event, struct error *error) {
    const struct source *source = context;
    int r = traced_cores_add(source->cores, event, error);

    return r < 0 ? r : *source->failure;
}

int source_read(const char *path, struct traced_cores *cores, const int *failure, struct input_totals *ret,
                struct error *error) {
    cores->filtered = selection()->has_types;
    return input_read(path, add_event, &(struct source){cores, failure}, ret, error);
}

const char *process_label(char *out, const struct traced_core *core) {
    if (core->key.pid != 0)
        snprintf(out, PROCESS_LABEL_MAX, "pid %" PRIu32, core->key.pid);
    else if (core->bare)
        snprintf(out, PROCESS_LABEL_MAX, "process %" PRIu64, core->key.producer + 1);
    else
        snprintf(out, PROCESS_LABEL_MAX, "producer %" PRIu64, core->key.producer);
    return out;
}
