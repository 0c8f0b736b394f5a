/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/explain/explain.h"

#include "analysis/explain/slow.h"
#include "analysis/explain/stop.h"
#include "analysis/explain/wording.h"
#include "analysis/model/failures.h"
#include "common/base/show.h"

#include <inttypes.h>

static void explain_numerical_errors(struct finding *finding) {
    const struct core_list *first = finding->culprits.count > 0 ? &finding->culprits : &finding->waiting;
    bool has_spread = finding->culprits.count > 0 && finding->waiting.count > 0;
    uint64_t count = 0;

    for (size_t i = 0; i < first->count; i++)
        count += core_errors(first->items[i]).count;
    put_places(&finding->message, first);
    if (has_spread)
        buffer_printf(&finding->message, " had the first numerical error, and");
    buffer_printf(&finding->message, " reported %s numerical error%s.", SHOW_COUNT(count), PLURAL(count));
    if (has_spread)
        buffer_printf(&finding->message, " Errors came later on %s.", RANKS_LABEL(&finding->waiting));
    else if (first->count > 1)
        buffer_printf(&finding->message, " None is known to have been first.");
    buffer_printf(&finding->advice, "The hardware's flag is sticky, so repeats may be one error. "
                                    "'nrt-tracectl fetch --peek --types numerical_err' gives the first.");
}

static void explain_memory_growth(struct finding *finding) {
    const struct growth *growth = &finding->growth;

    buffer_printf(
        &finding->message,
        "The device memory of %s grows steadily, by %s an hour. It has %s in use of %s, and at that rate will be full in %s.",
        PLACE(finding->subject), SHOW_BYTES(growth->bytes_per_hour), SHOW_BYTES(growth->used_bytes),
        SHOW_BYTES(growth->limit_bytes), SHOW_DURATION(growth->full_in_ns));
    buffer_printf(&finding->advice, "Look for tensors or graphs that are kept from step to step.");
}

static void explain_driver_gap(struct finding *finding) {
    bool is_unmapped = core_driver(finding->subject)->gap == DRIVER_GAP_UNMAPPED;
    size_t others = finding->driver_gaps - 1;

    buffer_printf(&finding->message, "Hardware errors were not checked for %s: %s.", PLACE(finding->subject),
                  is_unmapped ? "it is not certain which of the host's cores that is"
                              : "the driver's counters cannot be read");
    if (others > 0)
        buffer_printf(&finding->message, " Nor were they for %s other core%s.", SHOW_COUNT(others),
                      PLURAL(others));
    buffer_printf(
        &finding->advice, "%s",
        is_unmapped
            ? "'devices' in 'nrt-tracectl snapshot --brief' has the totals of all cores. A core can be "
              "found once it has executed, if NEURON_RT_VISIBLE_CORES lists it in rising order."
            : "Check that nrt-traced may read the files under its DriverDirectory.");
}

static void tell_of_hardware(struct finding *finding) {
    if (!finding->job.troubled)
        return;
    if (finding->message.size > 0)
        buffer_append_char(&finding->message, ' ');
    put_hardware(&finding->message, finding->job.troubled);
    if (finding->job.other_troubled > 0)
        buffer_printf(&finding->message, " It reports trouble for %s other core%s.",
                      SHOW_COUNT(finding->job.other_troubled), PLURAL(finding->job.other_troubled));
}

static void tell_of_unseen(struct finding *finding) {
    if (finding->unseen_count == 0 || finding->kind == FINDING_NUMERICAL_ERROR ||
        finding->kind == FINDING_MEMORY_GROWTH)
        return;
    if (finding->job.world_size > 0)
        buffer_printf(&finding->message, " Of the job's %" PRIu32 " ranks,", finding->job.world_size);
    else
        buffer_printf(&finding->message, " The job's size is not known, but");
    buffer_printf(&finding->message, " %s %s not in the input.",
                  rank_numbers_label((char[LABEL_MAX]){0}, finding->unseen, finding->unseen_count),
                  finding->unseen_count == 1 ? "is" : "are");
    buffer_printf(&finding->advice,
                  "%sTo see those ranks too, run 'nrt-tracectl snapshot --brief -o HOST.json' on each host, "
                  "and give all the files to 'nrt-tracectl diagnose'.",
                  finding->advice.size > 0 ? " " : "");
}

static bool terminate(struct buffer *text) {
    buffer_append_char(text, '\0');
    text->size -= !text->failed;
    return !text->failed;
}

static void explain_kind(struct finding *finding) {
    if (finding->stop.reason != STOP_NONE)
        explain_stop(finding);
    else if (finding->slow.reason != SLOW_NONE)
        explain_slow(finding);
    else if (finding->driver_gaps > 0)
        explain_driver_gap(finding);
    else if (finding->kind == FINDING_MEMORY_GROWTH)
        explain_memory_growth(finding);
    else if (finding->kind == FINDING_NUMERICAL_ERROR)
        explain_numerical_errors(finding);
}

int explain(struct verdict *verdict) {
    for (size_t i = 0; i < verdict->count; i++) {
        struct finding *finding = &verdict->findings[i];

        explain_kind(finding);
        tell_of_hardware(finding);
        tell_of_unseen(finding);
        capitalise(&finding->message, 0);
        if (!terminate(&finding->message) || !terminate(&finding->advice))
            return -ENOMEM;
    }
    return 0;
}
