/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/ending.h"

#include "common/base/pidfd.h"

#include <signal.h>

/* The kernel tells once the parent has waited. Older versions of torchrun do so every 5 s. */
#define REAPED_WITHIN_NS (10 * NS_PER_SEC)
/* After this, another process may have its pid. */
#define NOTICE_WITHIN_NS NS_PER_MINUTE

static volatile struct process_end *ending_in(const struct producer *producer) {
    return &producer->region.header->ending;
}

struct process_end ending_of(const struct producer *producer) {
    return producer->region.header ? *ending_in(producer) : (struct process_end){0};
}

static void note_end(struct producer *producer, enum witness witness, uint32_t wait_status,
                     uint64_t time_ns) {
    volatile struct process_end *ending = ending_in(producer);

    if (ending->witness == WITNESS_NONE)
        ending->time_ns = time_ns;
    ending->wait_status = wait_status;
    ending->witness = witness;
}

/* A process may call nrt_init() again, and its end is then that of its last producer alone. */
static void note_succession(struct store *store, struct producer *producer) {
    const struct ledger *own = producer->ledger;
    struct producer *other;

    DL_FOREACH(store->producers, other)
        if (other != producer && producer_is_relayed(other) && other->ledger->pid == own->pid &&
            other->ledger->hello.lineage.pid == own->hello.lineage.pid &&
            other->ledger->hello.lineage.pid_namespace == own->hello.lineage.pid_namespace) {
            struct producer *earlier = other->ledger->arrival < own->arrival ? other : producer;

            earlier->followed = true;
            closep(&earlier->pidfd);
        }
}

void ending_watch(struct store *store, struct producer *producer) {
    if (!producer_is_relayed(producer))
        return;
    note_succession(store, producer);
    if (producer->followed || producer_is_gone(producer))
        return;
    producer->pidfd = pidfd_of((pid_t)producer->ledger->pid);
    if (pidfd_wait_status(producer->pidfd, &(uint32_t){0}) < 0)
        closep(&producer->pidfd);
}

void ending_poll(struct producer *producer, uint64_t now_ns) {
    uint32_t wait_status = 0;

    if (producer->pidfd < 0 || !producer_is_gone(producer))
        return;

    int r = pidfd_wait_status(producer->pidfd, &wait_status);
    if (r > 0)
        note_end(producer, WITNESS_KERNEL, wait_status, clock_ns(CLOCK_REALTIME));
    if (r != 0 || saturating_sub(now_ns, producer->ledger->since_ns) > REAPED_WITHIN_NS)
        closep(&producer->pidfd);
}

/* A notice's pids mean something only in its own namespace, and a user speaks only of that user's processes.
 */
static bool may_speak_of(const struct ucred *peer, const struct lineage *sender,
                         const struct producer *producer) {
    return producer_is_relayed(producer) && !producer->followed &&
           (peer->uid == 0 || peer->uid == producer->ledger->uid) && sender->pid_namespace != 0 &&
           sender->pid_namespace == producer->ledger->hello.lineage.pid_namespace;
}

/* One that has called nrt_close() may go on for any time. */
static bool was_running_at(const struct producer *producer, uint64_t time_ns) {
    const struct process_end ending = ending_of(producer);

    if (!producer_is_gone(producer) || time_ns <= producer->ended_ns)
        return true;
    return producer->region.header->closed == CLOSED_BY_CALL &&
           (ending.witness == WITNESS_NONE || time_ns <= ending.time_ns);
}

static bool take_end(struct producer *producer, const struct lineage *sender, const struct notice *notice) {
    const struct lineage *own = &producer->ledger->hello.lineage;
    bool by_itself = sender->pid == own->pid;

    if (notice->target != own->pid || (!by_itself && sender->pid != own->parent) ||
        ending_of(producer).witness == WITNESS_KERNEL ||
        !was_running_at(producer, saturating_sub(notice->time_ns, NOTICE_WITHIN_NS)))
        return false;
    note_end(producer, by_itself ? WITNESS_ITSELF : WITNESS_KERNEL, notice->value, notice->time_ns);
    return true;
}

/* A rank may be the child of a script, whose whole group the launcher signals. */
static bool take_kill(struct producer *producer, const struct lineage *sender, const struct notice *notice) {
    const struct lineage *own = &producer->ledger->hello.lineage;
    bool of_group = notice->target < 0 && notice->target == -(int64_t)own->group;
    volatile struct sent_signal *signals = ending_in(producer)->signals;

    if ((notice->target != own->pid && !of_group) || sender->pid == own->pid ||
        !was_running_at(producer, notice->time_ns))
        return false;
    signals[signals[0].signal != 0] =
        (struct sent_signal){notice->time_ns, notice->value,
                             sender->pid == own->parent || (of_group && sender->group != own->group)};
    return true;
}

bool ending_take_notice(struct store *store, const struct ucred *peer, const struct hello *hello) {
    struct producer *producer;
    bool taken = false;

    DL_FOREACH(store->producers, producer) {
        if (!may_speak_of(peer, &hello->lineage, producer))
            continue;
        if (hello->notice.kind == NOTICE_END)
            taken |= take_end(producer, &hello->lineage, &hello->notice);
        else if (hello->notice.kind == NOTICE_KILL)
            taken |= take_kill(producer, &hello->lineage, &hello->notice);
    }
    return taken;
}
