/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/outbox.h"

#include "client/producer/thread.h"

/* Nothing waits or allocates under the lock, and its holder is sheltered from signals. */
static struct outbox {
    pthread_mutex_t lock;
    struct nrtt_producer *producer;
    bool hidden;
} outbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

void outbox_send_through(const struct fact *fact, struct buffer *text) {
    SHELTER_UNTIL_RETURN();
    buffer_clear(text);
    fact_put(&(struct json){.out = text}, NULL, fact);
    pthread_mutex_lock(&outbox.lock);
    if (outbox.producer && outbox.producer->gate == GATE_OPEN)
        region_write_fact(&outbox.producer->region,
                          text->failed || outbox.hidden ? (struct text){0} : buffer_text(text));
    pthread_mutex_unlock(&outbox.lock);
}

void outbox_send(const struct fact *fact) {
    CLEANUP(buffer_release) struct buffer text = {0};

    outbox_send_through(fact, &text);
}

bool outbox_send_exit(int wait_status) {
    SHELTER_UNTIL_RETURN();
    pthread_mutex_lock(&outbox.lock);
    const struct nrtt_producer *producer = outbox.producer;
    if (producer && producer->gate == GATE_OPEN) {
        volatile struct process_end *ending = &producer->region.header->ending;

        ending->time_ns = clock_ns(CLOCK_REALTIME);
        ending->wait_status = (uint32_t)wait_status;
        ending->witness = WITNESS_ITSELF;
    }
    pthread_mutex_unlock(&outbox.lock);
    return producer;
}

void outbox_set(struct nrtt_producer *producer, bool hidden) {
    pthread_mutex_lock(&outbox.lock);
    outbox.producer = producer;
    outbox.hidden = hidden;
    pthread_mutex_unlock(&outbox.lock);
}

void outbox_forget(void) {
    outbox = (struct outbox){.lock = PTHREAD_MUTEX_INITIALIZER};
}
