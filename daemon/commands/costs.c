/* SPDX-License-Identifier: Apache-2.0 */
/* costs: all the cost events that the rings hold. It consumes nothing. */
#include "common/event/cost-event.h"
#include "daemon/server/command.h"

#define SLOTS_PER_STEP 16384

struct cost_ring {
    struct producer *producer; /* a reference */
    uint64_t next;
    uint64_t end;
    uint64_t lost; /* since the last event that was sent */
};

struct costs {
    struct job job;
    struct json reply;
    size_t index;
    size_t count;
    struct cost_ring rings[];
};

static void begin_event(struct json *json, enum cost_type type, const struct producer *producer) {
    json_object(json, NULL);
    json_text(json, "event_type", cost_type_name(type));
    json_u64(json, "pid", producer->ledger->pid);
    json_u64(json, "producer", producer->id);
}

static void put_gap(struct json *json, struct cost_ring *ring) {
    if (ring->lost == 0)
        return;
    begin_event(json, COST_LOST, ring->producer);
    json_u64(json, "count", TAKE(ring->lost, 0));
    json_end_object(json);
}

static void put_next(struct json *json, struct cost_ring *ring) {
    uint64_t words[SLOT_WORDS], tag;

    if (ring_read(&ring->producer->region.costs, ring->next++, words, &tag) != SLOT_COMPLETE ||
        words[COST_TYPE] >= COST_LOST) {
        ring->lost++;
        return;
    }
    put_gap(json, ring);
    begin_event(json, (enum cost_type)words[COST_TYPE], ring->producer);
    json_u64(json, "thread_id", words[COST_THREAD_ID]);
    json_u64(json, "pc", words[COST_PC]);
    json_u64(json, "cpu_cost", words[COST_CPU]);
    json_u64(json, "mem_cost", words[COST_MEM]);
    json_end_object(json);
}

static enum step costs_step(struct job *job, struct client *client) {
    struct costs *costs = CONTAINER_OF(job, struct costs, job);

    for (int slots = 0; costs->index < costs->count; costs->index++) {
        struct cost_ring *ring = &costs->rings[costs->index];

        if (producer_state(ring->producer) == PRODUCER_EVICTED)
            ring->lost += ring->end - TAKE(ring->next, ring->end);
        for (; ring->next < ring->end; put_next(&costs->reply, ring))
            if (client->out.size >= CHUNK_SIZE || slots++ == SLOTS_PER_STEP)
                return STEP_MORE;
        put_gap(&costs->reply, ring);
    }
    json_end_array(&costs->reply);
    reply_end(&costs->reply);
    return STEP_DONE;
}

static void costs_free(struct job *job) {
    struct costs *costs = CONTAINER_OF(job, struct costs, job);

    for (size_t i = 0; i < costs->count; i++)
        producer_unref(costs->rings[i].producer);
    free(costs);
}

static int run_costs(struct client *client, struct request *request) {
    struct producer *producer;
    uint64_t pid = 0;
    size_t count;

    request_u64(request, "pid", INT32_MAX, &pid);
    if (request_check(request) < 0)
        return request->failure;
    DL_COUNT(client->daemon->store.producers, producer, count);

    struct costs *costs = calloc(1, sizeof(*costs) + count * sizeof(struct cost_ring));
    if (!costs)
        return -ENOMEM;
    DL_FOREACH(client->daemon->store.producers, producer) {
        uint64_t head = ring_head(&producer->region.costs),
                 oldest = ring_oldest(&producer->region.costs, head);

        if ((pid == 0 || pid == producer->ledger->pid) && !producer->ledger->corrupt)
            costs->rings[costs->count++] = (struct cost_ring){producer_ref(producer), oldest, head, oldest};
    }
    costs->job = (struct job){costs_step, NULL, costs_free};
    costs->reply = reply_begin(client);
    json_array(&costs->reply, "costs");
    client_start(client, &costs->job);
    return 0;
}

static const struct command costs = {.name = "costs", .run = run_costs};
REGISTER(commands, costs);
