/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/send-fact.h"

void producer_send_fact(struct nrtt_producer *producer, const struct fact *fact) {
    CLEANUP(buffer_release) struct buffer text = {0};

    if (!producer || producer->gate != GATE_OPEN)
        return;
    fact_put(&(struct json){.out = &text}, NULL, fact);
    region_write_fact(&producer->region, text.failed ? (struct text){0} : buffer_text(&text));
}
