/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/pauses.h"

#include "client/producer/mark-names.h"
#include "client/relay/outbox.h"

#include <stdio.h>

#define REPEAT_EVERY_NS NS_PER_SEC

static void send_pause(const struct open_pause *pause, uint64_t time_ns, bool ended) {
    struct fact fact = fact_at(FACT_PAUSE, pause->start_ns);

    snprintf(fact.pause.name, sizeof(fact.pause.name), "%.*s", TEXT_ARG(mark_name_text(pause->name_number)));
    fact.time.stop_ns = MAX(time_ns, pause->start_ns);
    fact.pause.expected_ns = pause->expected_ns;
    fact.pause.ended = ended;
    outbox_send(&fact);
}

static void begin(struct pauses *pauses, const struct nrtt_event *mark) {
    const struct open_pause pause = {mark->tracking_id, mark->timestamp_ns,
                                     mark->data.words[MARK_EXPECTED_NS],
                                     (uint32_t)mark->data.words[MARK_NAME_NUMBER]};

    /* The oldest may be one whose stop was lost. It stays open for as long as it was expected to last. */
    if (pauses->count == PAUSES_MAX)
        memmove(pauses->open, pauses->open + 1, --pauses->count * sizeof(pause));
    pauses->open[pauses->count++] = pause;
    send_pause(&pause, pause.start_ns, false);
}

static void end(struct pauses *pauses, const struct nrtt_event *mark) {
    for (size_t i = 0; i < pauses->count; i++)
        if (pauses->open[i].tracking_id == mark->tracking_id) {
            send_pause(&pauses->open[i], mark->timestamp_ns, true);
            memmove(&pauses->open[i], &pauses->open[i + 1], (--pauses->count - i) * sizeof(*pauses->open));
            return;
        }
}

void pauses_take_mark(struct pauses *pauses, const struct nrtt_event *mark) {
    if (mark->data.words[MARK_EXPECTED_NS] != 0)
        begin(pauses, mark);
    else if (mark->phase == NRTT_PHASE_STOP)
        end(pauses, mark);
}

void pauses_repeat(struct pauses *pauses, uint64_t time_ns) {
    if (distance(time_ns, pauses->repeated_ns) < REPEAT_EVERY_NS)
        return;
    pauses->repeated_ns = time_ns;
    for (size_t i = 0; i < pauses->count; i++)
        send_pause(&pauses->open[i], time_ns, false);
}
