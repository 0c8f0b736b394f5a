/* SPDX-License-Identifier: Apache-2.0 */
/* A producer that can stop its own process between any two steps of the slot protocol. It obeys like
 * driver.c. */
#include "client/producer/producer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

static struct nrtt_producer *producer;

/* Every word that varies follows from the ticket, so a torn event shows. */
static struct event event_for(uint64_t ticket) {
    struct event event = {.record = {.event_type = NRTT_NRT_TENSOR_READ}};
    struct nrtt_event *record = &event.record;

    record->id = record->nc_local_id = record->tracking_id = record->thread_id = record->timestamp_ns =
        ticket + 1;
    record->data.nrt_tensor_read.tensor_id = record->data.nrt_tensor_read.size = ticket + 1;
    record->nrta_seq_id = ticket + 1;
    record->has_nrta_seq_id = true;
    return event;
}

static void write_whole(const struct ring *ring, long count) {
    while (count-- > 0) {
        uint64_t ticket = ring_reserve(ring, 1);

        ring_write(ring, ticket, event_for(ticket).words, 0);
    }
}

static void step_done(long *steps) {
    if (--*steps == 0)
        raise(SIGSTOP);
}

/* The steps are the reservation, the claim, each word, and the publication. */
static void write_in_steps(const struct ring *ring, long steps) {
    uint64_t ticket = ring_reserve(ring, 1);
    const struct event event = event_for(ticket);

    step_done(&steps);

    struct slot *slot = ring_claim(ring, ticket);
    if (!slot)
        return;
    step_done(&steps);
    for (size_t i = 0; i < SLOT_WORDS; i++) {
        slot_store(slot, i, i < EVENT_WORDS ? event.words[i] : 0);
        step_done(&steps);
    }
    slot_publish(slot, ticket);
    step_done(&steps);
}

/* The stalled writer is a child that shares the ring, so that this process can lap it. */
static long stall(const struct ring *ring, long steps) {
    pid_t child = _Fork();

    if (child == 0) {
        write_in_steps(ring, steps);
        _exit(0);
    }
    return child;
}

static long obey(const char *command, long number) {
    if (streq(command, "open"))
        return nrtt_open(&producer, &(struct nrtt_options){sizeof(struct nrtt_options), 1, RING_SIZE_MIN, 0});
    if (streq(command, "stall"))
        return stall(&producer->region.cores[0], number);
    write_whole(&producer->region.cores[0], number);
    return 0;
}

int main(void) {
    signal(SIGCHLD, SIG_IGN);
    for (char line[256]; fgets(line, sizeof(line), stdin);) {
        const char *command = strtok(line, " ");

        printf("%ld\n", obey(command, strtol(strtok(NULL, " "), NULL, 10)));
        fflush(stdout);
    }
    nrtt_close(producer);
    return 0;
}
