/* SPDX-License-Identifier: Apache-2.0 */
/* Emits self-checking events from two threads until it is killed: writer EVENTS-A-SECOND */
#include "common/base/clock.h"
#include "common/base/macro.h"

#include <nrt-trace/producer.h>
#include <pthread.h>

#define BURST 1000

static struct nrtt_producer *producer;
static struct timespec pause_time;

static void *keep_emitting(void *unused) {
    for (uint64_t i = 0;; i++) {
        nrtt_start(producer, i / BURST % 2, NRTT_NRT_TENSOR_READ,
                   &(union nrtt_data){.nrt_tensor_read = {i, i}});
        if (i % BURST == 0)
            nanosleep(&pause_time, NULL);
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t second;

    if (argc != 2 ||
        nrtt_open(&producer, &(struct nrtt_options){sizeof(struct nrtt_options), 2, 65536, 1024}) < 0)
        return EXIT_FAILURE;
    pause_time = timespec_from_ns(NS_PER_SEC * 2 * BURST / strtoull(argv[1], NULL, 10));
    pthread_create(&second, NULL, keep_emitting, NULL);
    keep_emitting(NULL);
}
