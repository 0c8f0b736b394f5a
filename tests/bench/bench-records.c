/* SPDX-License-Identifier: Apache-2.0 */
/* Writes seeded 112-byte records to stdout, core after core, as a fetch would meet them. */
#include "common/event/event.h"
#include "common/shm/layout.h"
#include "tests/bench/eager.h"
#include "tests/bench/simulated.h"
#include "tests/unit/random.h"

#define CORES 4U
#define SOME_PID 41230U
#define MARKS_AN_EXECUTION 1000U
#define SOME_UNIX_TIME_NS (1750000000 * NS_PER_SEC)

static uint64_t model_id(void) {
    CLEANUP(names_release) struct names names = {0};
    uint64_t id = 0;

    names_add(&names, TEXT(MAIN_MODEL_NAME), &id);
    return id;
}

static void write_realistic(uint32_t core, uint64_t count) {
    struct rank *rank = simulated_core(core, CORES, 5 * NS_PER_MS, SOME_UNIX_TIME_NS, SOME_PID);
    struct nrtt_event events[1024];

    for (size_t size; (size = rank_read(rank, NEVER, events, MIN(count, ELEMENTSOF(events)))) > 0;
         count -= size)
        fwrite(events, sizeof(*events), size, stdout);
}

/* The same without sync points, and so with only the device's time on its events. */
static void write_unsynced(uint32_t core, uint64_t count) {
    struct rank *rank = simulated_core(core, CORES, 5 * NS_PER_MS, SOME_UNIX_TIME_NS, SOME_PID);
    struct event event = {0};

    for (uint64_t id = 1; id <= count && rank_read(rank, NEVER, &event.record, 1) > 0;)
        if (event.record.event_type != NRTT_TIMESTAMP_SYNC_POINT) {
            event_number(&event, KEY_NC_TIMESTAMP_NS, &event.record.timestamp_ns);
            event.record.nc_local_id = id++;
            fwrite(&event.record, sizeof(event.record), 1, stdout);
        }
}

static void write_mark(uint32_t core, struct nrtt_event *mark, enum nrtt_phase phase, uint64_t tracking_id,
                       uint64_t name_id) {
    mark->id++;
    mark->timestamp_ns += 300;
    mark->nc_idx = core;
    mark->phase = phase;
    mark->tracking_id = tracking_id;
    mark->data.words[MARK_NAME_ID] = name_id;
    fwrite(mark, sizeof(*mark), 1, stdout);
}

/* Spans of many names, each with another inside it, between executions. They borrow the models' names. */
static void write_marks(uint32_t core, uint64_t count) {
    CLEANUP(names_release) struct names names = {0};
    struct eager eager = {.time_ns = SOME_UNIX_TIME_NS, .thread_id = SOME_PID};
    struct nrtt_event mark = {.event_type = EVENT_TYPE_FOREIGN, .thread_id = SOME_PID, .id = core * count};

    eager_name_models(&eager, &names);
    while (count > 0) {
        eager_execute(&eager);
        for (size_t i = 0; i < eager.count && count > 0; i++, count--) {
            eager.events[i].nc_idx = core;
            fwrite(&eager.events[i], sizeof(*eager.events), 1, stdout);
        }
        mark.timestamp_ns = eager.time_ns;
        for (size_t i = 0; i < MARKS_AN_EXECUTION && count >= 4; i += 4, count -= 4) {
            const uint64_t outer = mark.id + 1, *ids = eager.model_ids + i % 32;

            write_mark(core, &mark, NRTT_PHASE_START, outer, ids[0]);
            write_mark(core, &mark, NRTT_PHASE_START, outer + 1, ids[1]);
            write_mark(core, &mark, NRTT_PHASE_STOP, outer + 1, ids[1]);
            write_mark(core, &mark, NRTT_PHASE_STOP, outer, ids[0]);
        }
        eager.time_ns = mark.timestamp_ns;
    }
}

/* Each word is random, and so is its width. No number repeats the one before, and no branch is foreseen. */
static void write_random(uint32_t core, uint64_t count) {
    uint64_t seed = core, model = model_id();

    while (count-- > 0) {
        struct event event;
        struct nrtt_event *record = &event.record;

        for (size_t i = 0; i < EVENT_WORDS; i++) {
            uint64_t word = random_next(&seed);

            event.words[i] = word >> random_below(&seed, 64);
        }
        record->event_type = (uint32_t)random_below(&seed, EVENT_TYPE_COUNT);
        do
            record->phase = (uint32_t)random_below(&seed, PHASE_UNKNOWN);
        while (!phase_expected(record->event_type, record->phase));
        record->nc_idx = (uint32_t)random_below(&seed, CORES);
        record->has_nrta_seq_id = (uint8_t)random_below(&seed, 2);
        record->keep_timestamp = 0;

        const struct field *field =
            payload_find(&event_types[record->event_type].payloads[record->phase], KEY_MODEL_ID);
        if (field && random_below(&seed, 2))
            record->data.words[field->offset / sizeof(uint64_t)] = model;
        fwrite(record, sizeof(*record), 1, stdout);
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: bench-records realistic|unsynced|random|marks COUNT");
    for (uint32_t core = 0; core < CORES; core++)
        (streq(argv[1], "random")     ? write_random
         : streq(argv[1], "marks")    ? write_marks
         : streq(argv[1], "unsynced") ? write_unsynced
                                      : write_realistic)(core, number(argv[2]) / CORES);
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
