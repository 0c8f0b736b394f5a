/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/spool/evidence.h"

#include "daemon/base/log.h"

static void give_up(struct evidence *evidence, int r) {
    store_count(evidence->spool->timer->store, COUNTER_SPOOL_FAILURES);
    LOG(LOG_ERR, "evidence-failed", NULL, "cannot save the evidence: %s", strerror(-r));
    evidence_release(evidence);
}

static bool run(struct drain *drain) {
    struct evidence *evidence = CONTAINER_OF(drain, struct evidence, drain);
    struct timer *timer = evidence->spool->timer;
    const struct config *config = timer->store->config;
    struct archive *archive = &evidence->archive;

    if (archive->busy || !archive->folder)
        return false;
    evidence->cut_short = archive->stored >= spool_file_size(config, FILE_EVIDENCE);

    int more = evidence->cut_short ? 0 : feed_fill(&evidence->feed, &archive->text, spool_piece_size(config));
    if (more < 0) {
        give_up(evidence, more);
        return false;
    }
    if (!more)
        feed_end_document(&evidence->feed, &archive->text);
    if (!more || archive->text.size >= spool_piece_size(config))
        archive_write(archive, timer->tick.loop, !more, spool_bounds(config));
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
            evidence->cut_short ? "; it was cut short at a quarter of SpoolMaxSize" : "");
        evidence_release(evidence);
        spool_prune_soon(evidence->spool);
    }
}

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
    feed_release(&evidence->feed);
    archive_release(&evidence->archive);
}

void evidence_save(struct evidence *evidence, const char *reason, uint64_t time_ns) {
    struct store *store = evidence->spool->timer->store;
    const struct config *config = store->config;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (!evidence->spool->folder || config->evidence_window_ns == 0)
        return;
    if (evidence->archive.folder ||
        (evidence->saved_ns && now - evidence->saved_ns < config->evidence_interval_ns)) {
        store_count(store, COUNTER_EVIDENCE_SUPPRESSED);
        return;
    }
    evidence->saved_ns = now;
    evidence->feed.options = (struct feed_options){
        .filter = FILTER_ALL, .host_clock = true, .with_pid = true, .with_producer = true};
    evidence->feed.options.filter.since_ns =
        saturating_sub(MIN(time_ns, clock_ns(CLOCK_REALTIME)), config->evidence_window_ns);

    int r = feed_begin(&evidence->feed, store, NULL);
    if (r < 0) {
        give_up(evidence, r);
        return;
    }
    archive_begin(&evidence->archive, evidence->spool->folder, FILE_EVIDENCE, reason);
    timer_resume(evidence->spool->timer, &evidence->drain);
}
