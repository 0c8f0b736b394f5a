/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/failures.h"

#include "client/producer/thread.h"
#include "client/relay/outbox.h"
#include "client/relay/readings.h"

#define FAILURES_MAX 16U

struct failure {
    struct failure_fact what;
    struct interval time;
    int32_t core;
    bool changed;
};

/* Nothing waits or allocates under the lock, and its holder is sheltered from signals. */
static struct failures {
    pthread_mutex_t lock;
    struct failure items[FAILURES_MAX];
} failures = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Its entry, or else the one that was last used longest ago. */
static struct failure *find(int32_t core, const struct failure_fact *what, uint64_t now_ns) {
    struct failure *oldest = failures.items;

    for (struct failure *each = failures.items; each < failures.items + FAILURES_MAX; each++) {
        if (each->core == core && each->what.call == what->call && each->what.status == what->status)
            return each;
        if (each->time.stop_ns < oldest->time.stop_ns)
            oldest = each;
    }
    *oldest = (struct failure){{.call = what->call, .status = what->status}, {now_ns, now_ns}, core, false};
    return oldest;
}

static void send_failure(const struct failure *failure) {
    struct fact fact = fact_at(FACT_FAILURE, 0);

    fact.nc_idx = failure->core;
    fact.time = failure->time;
    fact.failure = failure->what;
    outbox_send(&fact);
}

void failures_note(int32_t core, const struct failure_fact *what) {
    SHELTER_UNTIL_RETURN();
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);

    pthread_mutex_lock(&failures.lock);
    struct failure *entry = find(core, what, now_ns);
    entry->what.count++;
    entry->what.bytes = what->bytes;
    entry->time.stop_ns = MAX(entry->time.stop_ns, now_ns);
    entry->changed = true;
    const struct failure copy = *entry;
    pthread_mutex_unlock(&failures.lock);

    if (copy.what.count > 1)
        return;
    send_failure(&copy);
    readings_hurry();
}

void failures_send(void) {
    for (size_t i = 0; i < FAILURES_MAX; i++) {
        pthread_mutex_lock(&failures.lock);
        const struct failure copy = failures.items[i];
        failures.items[i].changed = false;
        pthread_mutex_unlock(&failures.lock);

        if (copy.changed)
            send_failure(&copy);
    }
}

void failures_clear(void) {
    pthread_mutex_lock(&failures.lock);
    memset(failures.items, 0, sizeof(failures.items));
    pthread_mutex_unlock(&failures.lock);
}

void failures_forget(void) {
    failures = (struct failures){.lock = PTHREAD_MUTEX_INITIALIZER};
}
