/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/readings.h"

#include "client/producer/thread.h"
#include "client/relay/guard.h"
#include "client/relay/outbox.h"

#define TIMEOUT_DEFAULT_NS (30 * NS_PER_SEC)
/* For a daemon that has restarted, after later facts have overwritten it. */
#define TIMEOUT_EVERY_NS NS_PER_MINUTE
/* Memory is read often at first, so that a short job has a series too. */
#define MEMORY_EVERY_MIN_NS (250 * NS_PER_MS)
#define MEMORY_EVERY_MAX_NS (10 * NS_PER_SEC)
#define READINGS_PER_AGE 16U

enum {
    TIMEOUT_UNKNOWN = 0, /* the variable holds no number of seconds */
    TIMEOUT_UNSET = 1,
};

static _Atomic uint64_t timeout_setting; /* in nanoseconds, or one of those two */
static _Atomic bool hurried;

/* Times that are due are monotonic. */
static struct readings {
    uint64_t began_ns;
    uint64_t timeout, timeout_since_ns, timeout_due_ns;
    uint64_t memory_due_ns;
    uint32_t refused; /* cores from this one on; libnrt may log each refusal, so it is not asked again */
    struct core_memory {
        struct nrt_vnc_memory_stats last;
        uint64_t since_ns;
    } cores[CORES_MAX];
} readings;

void readings_note_timeout(void) {
    const char *value = getenv("NEURON_RT_EXEC_TIMEOUT");
    uint64_t seconds = 0;

    if (value)
        parse_u64(text_of(value), &seconds);
    timeout_setting = !value ? TIMEOUT_UNSET : seconds <= UINT32_MAX ? seconds * NS_PER_SEC : TIMEOUT_UNKNOWN;
}

void readings_hurry(void) {
    hurried = true;
}

void readings_begin(void) {
    readings = (struct readings){.began_ns = clock_ns(CLOCK_MONOTONIC), .refused = CORES_MAX};
}

static void send_timeout(uint64_t now_ns) {
    uint64_t setting = timeout_setting;

    if (setting == TIMEOUT_UNKNOWN || (setting == readings.timeout && now_ns < readings.timeout_due_ns))
        return;

    struct fact fact = fact_at(FACT_TIMEOUT, clock_ns(CLOCK_REALTIME));
    if (TAKE(readings.timeout, setting) != setting)
        readings.timeout_since_ns = fact.time.start_ns;
    readings.timeout_due_ns = now_ns + TIMEOUT_EVERY_NS;
    fact.time.start_ns = readings.timeout_since_ns;
    fact.timeout.is_default = setting == TIMEOUT_UNSET;
    fact.timeout.timeout_ns = fact.timeout.is_default ? TIMEOUT_DEFAULT_NS : setting;
    outbox_send(&fact);
}

static void send_memory(const struct libnrt *libnrt, uint32_t core) {
    struct core_memory *memory = &readings.cores[core];
    struct nrt_vnc_memory_stats stats = {0};

    if (core >= readings.refused || !guard_enter())
        return;
    if (libnrt->get_vnc_memory_stats(core, &stats, sizeof(stats), &(size_t){0}) != NRT_SUCCESS)
        readings.refused = core;
    guard_leave();
    /* A process may see many cores that it never uses. */
    if (core == readings.refused || (stats.bytes_used == 0 && memory->since_ns == 0))
        return;

    struct fact fact = fact_at(FACT_MEMORY, clock_ns(CLOCK_REALTIME));
    if (memcmp(&stats, &memory->last, sizeof(stats)) != 0)
        *memory = (struct core_memory){stats, fact.time.start_ns};
    fact.nc_idx = (int32_t)core;
    fact.time.start_ns = memory->since_ns;
    fact.memory = (struct memory_fact){stats.bytes_used, stats.bytes_limit};
    outbox_send(&fact);
}

void readings_send(const struct libnrt *libnrt, uint32_t core_count, const struct core_set *wanted) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), pause_ns = (now_ns - readings.began_ns) / READINGS_PER_AGE;

    send_timeout(now_ns);
    if (!libnrt->get_vnc_memory_stats ||
        (!atomic_exchange(&hurried, false) && now_ns < readings.memory_due_ns))
        return;
    readings.memory_due_ns = now_ns + MIN(MAX(pause_ns, MEMORY_EVERY_MIN_NS), MEMORY_EVERY_MAX_NS);
    for (uint32_t core = 0; core < core_count; core++)
        if (core_set_has(wanted, core))
            send_memory(libnrt, core);
}
