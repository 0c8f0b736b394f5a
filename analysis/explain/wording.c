/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/wording.h"

#include "common/base/show.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define PLACES_MAX 4U
#define RANGES_MAX 8U

const char *process_label(char *out, const struct process *process) {
    if (process->origin.pid != 0)
        snprintf(out, LABEL_MAX, "pid %" PRIu32, process->origin.pid);
    else
        snprintf(out, LABEL_MAX, "process %u", process->number);
    return out;
}

/* Where the host is not known, the file and the process are the way to find it. */
const char *place_label(char *out, const struct core *core) {
    const struct process *process = core->process;
    const char *host = process->origin.host;
    CLEANUP(buffer_release) struct buffer text = {0};

    if (core_rank(core) >= 0)
        buffer_printf(&text, "rank %" PRId32 " (", core_rank(core));
    else
        buffer_printf(&text, "%s (", PROCESS_LABEL(process));
    if (host[0] || process->input)
        buffer_printf(&text, "%s %s, ", host[0] ? "host" : "file",
                      PRINTABLE(text_of(host[0] ? host : process->input)));
    if (!host[0] && core_rank(core) >= 0)
        buffer_printf(&text, "%s, ", PROCESS_LABEL(process));
    snprintf(out, LABEL_MAX, "%.*score %" PRIu32 ")", TEXT_ARG(buffer_text(&text)), core_neuroncore(core));
    return out;
}

const char *model_label(char *out, struct model model) {
    if (model.name.data)
        return text_printable(out, LABEL_MAX / 2, model.name);
    snprintf(out, LABEL_MAX, model.id != 0 ? "%" PRIu64 : "-", model.id);
    return out;
}

const char *span_label(char *out, const struct open_span *span) {
    char *end = strchr(text_printable(out, LABEL_MAX / 4, span->type), '\0');

    if (span->op_id != OP_ID_NONE)
        end += sprintf(end, ", op_id %" PRIu64, span->op_id);
    if (span->exec_id != EXEC_ID_NONE)
        end += sprintf(end, ", exec_id %" PRIu64, span->exec_id);
    if (model_is_known(span->model))
        stpcpy(stpcpy(end, ", model "), MODEL_LABEL(span->model));
    return out;
}

const char *rank_numbers_label(char *out, const int32_t *ranks, size_t count) {
    char *end = stpcpy(out, ranks[0] == ranks[count - 1] ? "rank" : "ranks");

    for (size_t first = 0, last = 0, ranges = 0; first < count; first = ++last) {
        while (last + 1 < count && ranks[last + 1] - ranks[last] <= 1)
            last++;
        if (++ranges > RANGES_MAX) {
            sprintf(end, " and %s more", SHOW_COUNT(count - first));
            break;
        }
        end = stpcpy(end, first == 0 ? " " : last + 1 == count ? " and " : ", ");
        end += sprintf(end, ranks[first] == ranks[last] ? "%" PRId32 : "%" PRId32 "-%" PRId32, ranks[first],
                       ranks[last]);
    }
    return out;
}

const char *ranks_label(char *out, const struct core_list *list) {
    CLEANUP(freep) int32_t *ranks = calloc(list->count, sizeof(*ranks));

    if (list->count == 1)
        return place_label(out, list->items[0]);
    for (size_t i = 0; ranks && i < list->count; i++)
        ranks[i] = core_rank(list->items[i]);
    if (ranks && ranks[list->count - 1] >= 0 && ranks[0] != ranks[list->count - 1])
        return rank_numbers_label(out, ranks, list->count);
    snprintf(out, LABEL_MAX, "%s cores", SHOW_COUNT(list->count));
    return out;
}

void put_places(struct buffer *out, const struct core_list *list) {
    if (list->count > PLACES_MAX) {
        buffer_printf(out, "%s, among them %s,", RANKS_LABEL(list), PLACE(list->items[0]));
        return;
    }
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(out, "%s%s",
                      i == 0                 ? ""
                      : i + 1 == list->count ? " and "
                                             : ", ",
                      PLACE(list->items[i]));
}

void capitalise(struct buffer *out, size_t offset) {
    if (offset < out->size)
        out->data[offset] = (char)toupper((unsigned char)out->data[offset]);
}

void begin_sentence(struct buffer *out, const char *words) {
    size_t offset = out->size + (out->size > 0);

    buffer_printf(out, "%s%s", out->size > 0 ? " " : "", words);
    capitalise(out, offset);
}

void put_hardware(struct buffer *out, const struct core *core) {
    const struct driver_fact *hardware = core_driver(core);

    buffer_printf(out, "The driver says of %s, on device neuron%u: ", PLACE(core), hardware->device);
    if (hardware->hw_errors > 0)
        buffer_printf(out, "%s hardware error%s, ", SHOW_COUNT(hardware->hw_errors),
                      PLURAL(hardware->hw_errors));
    if (hardware->ecc_uncorrected > 0)
        buffer_printf(out, "%s uncorrected ECC error%s, ", SHOW_COUNT(hardware->ecc_uncorrected),
                      PLURAL(hardware->ecc_uncorrected));
    if (hardware->timeouts > 0)
        buffer_printf(out, "%s timeout%s, ", SHOW_COUNT(hardware->timeouts), PLURAL(hardware->timeouts));
    if (hardware->unhealthy_components[0])
        buffer_printf(out, "unhealthy %s, ", PRINTABLE(text_of(hardware->unhealthy_components)));
    else if (hardware->health_failures > 0)
        buffer_printf(out, "unhealthy for a while, ");
    if (hardware->rose_ns != 0)
        buffer_printf(out, "last rising at %s.", SHOW_TIME(hardware->rose_ns));
    else
        buffer_printf(out, "with no rise during the job.");
}
