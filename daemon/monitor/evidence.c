/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/evidence.h"

#include "analysis/model/job-key.h"
#include "daemon/base/log.h"
#include "daemon/monitor/snapshot.h"
#include "daemon/store/origin.h"

#include <stdio.h>

/* Within one EvidenceInterval, for each gravity. They bound what an array of failing jobs costs the host. */
#define JOBS_PER_OWNER 4U
#define JOBS_PER_USER 32U
/* The first may find the disk full, or lose its folder, and the pruning after it mends both. */
#define TRIES_MAX 3U

/* Graver trouble may follow lesser at once. A crash is often only somebody's Ctrl-C. */
enum gravity {
    GRAVITY_LESSER,
    GRAVITY_CRASH,
    GRAVITY_HANG
};

struct evidence_slot {
    struct origin origin;
    enum {
        SLOT_SAVED,
        SLOT_HELD,
        SLOT_WAITING
    } state;
    enum gravity gravity;
    uint64_t asked_ns; /* monotonic */
    unsigned tries;
    uint64_t time_ns;
    struct snapshot_header header;
    struct evidence_slot *prev, *next;
};

static struct store *store_of(const struct evidence *evidence) {
    return evidence->spool->timer->store;
}

/* Writing */

static void end_file(struct evidence *evidence) {
    evidence->current = NULL;
    feed_release(&evidence->feed);
    archive_release(&evidence->archive);
}

/* A job whose evidence was not saved has not had its turn, and may soon ask again. */
static void give_up(struct evidence *evidence, int r) {
    struct evidence_slot *slot = evidence->current;

    end_file(evidence);
    if (++slot->tries < TRIES_MAX) {
        slot->state = SLOT_WAITING;
        return;
    }
    slot->asked_ns =
        clock_ns(CLOCK_MONOTONIC) + SPOOL_RETRY_NS - store_of(evidence)->config->evidence_interval_ns;
    store_count(store_of(evidence), COUNTER_SPOOL_FAILURES);
    LOG(LOG_ERR, "evidence-failed", NULL, "cannot save the evidence: %s", strerror(-r));
    spool_prune_soon(evidence->spool);
}

static void begin_file(struct evidence *evidence, struct evidence_slot *slot) {
    struct snapshot snapshot = {.header = slot->header,
                                .filter = FILTER_ALL,
                                .size_max = spool_file_size(evidence->spool, FILE_EVIDENCE)};

    snapshot.filter.since_ns = saturating_sub(MIN(slot->time_ns, clock_ns(CLOCK_REALTIME)),
                                              store_of(evidence)->config->evidence_window_ns);
    slot->state = SLOT_SAVED;
    evidence->current = slot;

    int r = snapshot_begin(&snapshot, evidence->monitor, &evidence->feed, &evidence->archive.text);
    if (r < 0) {
        give_up(evidence, r);
        return;
    }
    evidence->cut = snapshot.header.cut;
    archive_begin(&evidence->archive, evidence->spool->folder, FILE_EVIDENCE, owner_of(&slot->origin),
                  slot->header.trigger);
    timer_resume(evidence->spool->timer, &evidence->drain);
}

/* The gravest goes first. */
static void begin_next(struct evidence *evidence) {
    while (!evidence->current && evidence->spool->folder) {
        struct evidence_slot *slot, *next = NULL;

        DL_FOREACH(evidence->slots, slot)
            if (slot->state == SLOT_WAITING && (!next || slot->gravity > next->gravity))
                next = slot;
        if (!next)
            return;
        begin_file(evidence, next);
    }
}

static bool run(struct drain *drain) {
    struct evidence *evidence = CONTAINER_OF(drain, struct evidence, drain);
    const struct spool *spool = evidence->spool;
    struct archive *archive = &evidence->archive;

    if (archive->busy || !archive->folder)
        return false;

    /* The snapshot has been cut to fit, unless its events compress very badly. */
    bool is_full = archive->stored >= spool_file_size(spool, FILE_EVIDENCE);
    int more = is_full ? 0 : feed_fill(&evidence->feed, &archive->text, spool_piece_size(spool));
    if (more < 0) {
        give_up(evidence, more);
        begin_next(evidence);
        return false;
    }
    if (!more)
        snapshot_end(&evidence->feed, &archive->text, is_full);
    evidence->cut |= is_full;
    if (!more || archive->text.size >= spool_piece_size(spool))
        archive_write(archive, spool->timer->tick.loop, !more, spool_bounds(spool));
    return !archive->busy;
}

static void on_written(struct archive *archive, int result) {
    struct evidence *evidence = CONTAINER_OF(archive, struct evidence, archive);

    if (result < 0)
        give_up(evidence, result);
    else if (!archive->last)
        timer_resume(evidence->spool->timer, &evidence->drain);
    else {
        LOG(LOG_NOTICE, "evidence-saved", NULL, "saved the evidence as %s in SpoolDirectory%s", archive->name,
            evidence->cut
                ? "; to fit the disk and a quarter of SpoolMaxSize, it has only the last events of each core"
                : "");
        end_file(evidence);
        spool_prune_soon(evidence->spool);
    }
    begin_next(evidence);
}

/* Whose turn it is */

static void forget_slots(struct evidence *evidence, uint64_t now_ns) {
    struct evidence_slot *slot, *next;

    DL_FOREACH_SAFE(evidence->slots, slot, next)
        if (slot->state == SLOT_SAVED && slot != evidence->current &&
            now_ns >= slot->asked_ns + store_of(evidence)->config->evidence_interval_ns) {
            DL_DELETE(evidence->slots, slot);
            free(slot);
        }
}

/* Without an id, a pod is the nearest thing to a job. */
static struct evidence_slot *find_slot(const struct evidence *evidence, const struct origin *origin) {
    struct evidence_slot *slot;

    DL_FOREACH(evidence->slots, slot)
        if (compare_jobs(&slot->origin, origin) == 0 &&
            (origin->job_id[0] || streq(slot->origin.pod, origin->pod)))
            break;
    return slot;
}

static bool has_had_enough(const struct evidence *evidence, const struct origin *origin,
                           enum gravity gravity) {
    const struct evidence_slot *slot;
    unsigned of_user = 0, of_owner = 0;

    DL_FOREACH(evidence->slots, slot)
        if (slot->gravity == gravity && slot->origin.uid == origin->uid) {
            of_user++;
            of_owner += streq(slot->origin.namespace, origin->namespace);
        }
    return of_user >= JOBS_PER_USER || of_owner >= JOBS_PER_OWNER;
}

/* A file that was begun in this very pass has it all. */
static bool is_due(const struct evidence *evidence, struct evidence_slot *slot, const struct origin *origin,
                   enum gravity gravity) {
    if (slot && slot->state == SLOT_HELD && gravity == slot->gravity)
        return true;
    if (slot && slot == evidence->current && slot->asked_ns >= evidence->monitor->pass_began_ns)
        slot->gravity = MAX(slot->gravity, gravity);
    return (!slot || gravity > slot->gravity) && !has_had_enough(evidence, origin, gravity);
}

/* Gives NULL if it is not to be saved. */
static struct evidence_slot *take_slot(struct evidence *evidence, const struct trigger *trigger) {
    enum gravity gravity = !trigger->is_grave               ? GRAVITY_LESSER
                           : streq(trigger->reason, "hang") ? GRAVITY_HANG
                                                            : GRAVITY_CRASH;
    struct evidence_slot *slot = find_slot(evidence, trigger->origin);

    if (!is_due(evidence, slot, trigger->origin, gravity)) {
        store_count(store_of(evidence), COUNTER_EVIDENCE_SUPPRESSED);
        return NULL;
    }
    if (!slot && (slot = calloc(1, sizeof(*slot))))
        DL_APPEND(evidence->slots, slot);
    if (!slot)
        return NULL;
    slot->origin = *trigger->origin;
    slot->gravity = gravity;
    slot->asked_ns = clock_ns(CLOCK_MONOTONIC);
    slot->tries = 0;
    slot->time_ns = trigger->time_ns;
    slot->header = snapshot_header_of(store_of(evidence));
    snprintf(slot->header.trigger, sizeof(slot->header.trigger), "%s", trigger->reason);
    snprintf(slot->header.message, sizeof(slot->header.message), "%s", trigger->message);
    return slot;
}

static bool is_wanted(struct evidence *evidence) {
    forget_slots(evidence, clock_ns(CLOCK_MONOTONIC));
    return evidence->spool->folder && store_of(evidence)->config->evidence_window_ns > 0;
}

void evidence_save(struct evidence *evidence, const struct trigger *trigger) {
    struct evidence_slot *slot = is_wanted(evidence) ? take_slot(evidence, trigger) : NULL;

    if (slot)
        slot->state = SLOT_WAITING;
    begin_next(evidence);
}

void evidence_hold(struct evidence *evidence, const struct trigger *trigger) {
    if (!is_wanted(evidence))
        return;

    struct evidence_slot *slot = find_slot(evidence, trigger->origin);
    if ((!slot || slot->state != SLOT_HELD) && (slot = take_slot(evidence, trigger)))
        slot->state = SLOT_HELD;
}

void evidence_save_held(struct evidence *evidence) {
    struct evidence_slot *slot;

    DL_FOREACH(evidence->slots, slot)
        if (slot->state == SLOT_HELD)
            slot->state = SLOT_WAITING;
    begin_next(evidence);
}

/* The whole */

void evidence_open(struct evidence *evidence, struct spool *spool) {
    evidence->spool = spool;
    evidence->drain.run = run;
    evidence->archive.done = on_written;
    timer_add(spool->timer, &evidence->drain);
}

void evidence_close(struct evidence *evidence) {
    if (evidence->spool)
        timer_resume(evidence->spool->timer, &evidence->drain);
}

void evidence_release(struct evidence *evidence) {
    end_file(evidence);
    while (evidence->slots)
        free(TAKE(evidence->slots, evidence->slots->next));
}
