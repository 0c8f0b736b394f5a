/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/spool/spool.h"

#include "daemon/base/log.h"
#include "daemon/loop/watch.h"
#include "daemon/store/cursor.h"
#include "daemon/store/origin.h"

#include <inttypes.h>

static const struct config *config_of(const struct spool *spool) {
    return spool->timer->store->config;
}

uint64_t spool_file_size(const struct spool *spool, enum file_kind kind) {
    const struct config *config = config_of(spool);
    uint64_t size = kind == FILE_TRACE ? MIN(config->spool_file_size, config->spool_max_size / 8)
                                       : config->spool_max_size / 4;
    uint64_t room = spool->folder ? spool->folder->file_size_max : UINT64_MAX;

    return MIN(size, MAX(room, 4 * KIB));
}

size_t spool_piece_size(const struct spool *spool) {
    uint64_t size = spool_file_size(spool, FILE_TRACE);

    return MIN(size, MIB);
}

struct bounds spool_bounds(const struct spool *spool) {
    const struct config *config = config_of(spool);
    uint64_t open_file = spool_file_size(spool, FILE_TRACE) + spool_piece_size(spool);

    return (struct bounds){config->spool_max_size - open_file, config->spool_max_age_ns,
                           clock_ns(CLOCK_REALTIME), clock_watch_doubt(&spool->timer->clock)};
}

static bool is_wanted(const struct spool *spool) {
    return spool->folder && config_of(spool)->spool_events;
}

static void on_alarm(uv_timer_t *alarm) {
    struct spool *spool = CONTAINER_OF(alarm, struct spool, alarm);

    spool->must_prune |= !spool->archive.busy && !spool->feed.in_document;
    timer_resume(spool->timer, &spool->drain);
}

/* For the one thing that is due without a tick: the open file's age, a retry, or pruning. */
static void set_alarm(struct spool *spool) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC), wait_ns;

    if (spool->feed.in_document)
        wait_ns = saturating_sub(spool->opened_ns + config_of(spool)->spool_file_age_ns, now);
    else if (spool->retry_ns > now)
        wait_ns = spool->retry_ns - now;
    else if (spool->folder)
        wait_ns = saturating_sub(spool->archive.prune_ns, now);
    else
        return;
    if (spool->timer->is_open)
        uv_timer_start(&spool->alarm, on_alarm, timeout_ms(wait_ns), 0);
}

static void go_back(struct spool *spool, int r) {
    store_count(spool->timer->store, COUNTER_SPOOL_FAILURES);
    LOG(LOG_ERR, "spool-failed", NULL, "cannot write to the spool: %s; its events wait in the rings",
        strerror(-r));
    feed_release(&spool->feed);
    archive_release(&spool->archive);
    cursor_copy(spool->readahead, spool->cursor);
    spool->failure = r;
    spool->in_pass = false;
    spool->drain.due = spool->timer->is_open;
    spool->retry_ns = clock_ns(CLOCK_MONOTONIC) + SPOOL_RETRY_NS;
}

static void catch_up(struct spool *spool) {
    uint64_t lost;

    spool->failure = 0;
    spool->retry_ns = 0;
    cursor_copy(spool->cursor, spool->readahead);
    lost = cursor_account(spool->cursor).lost;
    if (lost > spool->lost)
        LOG(LOG_WARNING, "spool-lost", NULL, "%" PRIu64 " events were gone before they could be spooled",
            lost - spool->lost);
    spool->lost = lost;
}

/* A folder that looks fit does not clear the failure of a file that is about to be tried again. */
static void note_check(struct spool *spool, int result) {
    if (result < 0 && result != spool->failure)
        LOG(LOG_ERR, "spool-failed", NULL, "cannot write to SpoolDirectory: %s", strerror(-result));
    if (result < 0 || spool->retry_ns == 0 || !is_wanted(spool))
        spool->failure = result;
}

static void on_written(struct archive *archive, int result) {
    struct spool *spool = CONTAINER_OF(archive, struct spool, archive);

    if (!archive->name[0])
        note_check(spool, result);
    else if (result < 0)
        go_back(spool, result);
    else if (archive->last)
        catch_up(spool);
    timer_resume(spool->timer, &spool->drain);
}

static void begin_document(struct spool *spool) {
    struct snapshot_header header = snapshot_header_of(spool->timer->store);
    struct json json = {.out = &spool->archive.text};

    json_object(&json, NULL);
    json_object(&json, "spool");
    snapshot_put_header(&json, &header);
    json_end_object(&json);
    buffer_append_char(json.out, ',');
}

/* Processes come and go while a file is open, so their origins are at its end. */
static void end_document(struct spool *spool) {
    struct json json = feed_end_events(&spool->feed, &spool->archive.text);
    const struct store *store = spool->timer->store;
    const struct producer *producer;
    struct origin origin;

    json_array(&json, "processes");
    DL_FOREACH(store->producers, producer) {
        producer_origin(store, producer, &origin);
        if (origin.ended_ns >= spool->pass_began_ns) {
            origin.state = PROCESS_LIVE;
            origin.ended_ns = 0;
        }
        json_object(&json, NULL);
        origin_put(&json, &origin);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_u64(&json, "lost", saturating_sub(cursor_account(spool->readahead).lost, spool->lost));
    if (!spool->in_pass)
        json_u64(&json, "complete_ns", spool->pass_began_ns);
    feed_end_document(&json);
}

static int read_piece(struct spool *spool) {
    bool was_open = spool->feed.in_document;
    int r = 0;

    if (!was_open)
        begin_document(spool);
    if (!spool->in_pass) {
        spool->drain.due = false;
        spool->pass_began_ns = clock_ns(CLOCK_REALTIME);
        r = feed_begin(&spool->feed, spool->timer->store, spool->readahead);
    }
    if (r == 0)
        r = feed_fill(&spool->feed, &spool->archive.text,
                      MIN(spool->archive.text.size + 256 * KIB, spool_piece_size(spool)));
    if (r < 0)
        return r;

    spool->in_pass = r > 0;
    (spool->in_pass ? scan_checkpoint : scan_commit)(&spool->feed.scan);
    if (!was_open && spool->feed.in_document) {
        archive_begin(&spool->archive, spool->folder, FILE_TRACE, OWNER_NONE, NULL);
        spool->opened_ns = clock_ns(CLOCK_MONOTONIC);
    } else if (!was_open)
        buffer_clear(&spool->archive.text);
    return 0;
}

static bool has_more(const struct spool *spool) {
    return is_wanted(spool) && spool->readahead && (spool->in_pass || spool->drain.due) &&
           (spool->retry_ns <= clock_ns(CLOCK_MONOTONIC) || !spool->timer->is_open);
}

static bool is_file_complete(const struct spool *spool) {
    const struct config *config = config_of(spool);

    return spool->archive.stored >= spool_file_size(spool, FILE_TRACE) ||
           clock_ns(CLOCK_MONOTONIC) - spool->opened_ns >= config->spool_file_age_ns || !is_wanted(spool) ||
           spool->archive.folder != spool->folder || (!spool->timer->is_open && !has_more(spool));
}

/* Between files. */
static void match_settings(struct spool *spool) {
    struct store *store = spool->timer->store;

    if (is_wanted(spool) && !spool->readahead) {
        spool->cursor = cursor_for_spool(store);
        spool->readahead = cursor_new_private(store, "", CURSOR_FROM_OLDEST);
        cursor_copy(spool->readahead, spool->cursor);
        spool->cursor->readahead = spool->readahead;
        spool->lost = cursor_account(spool->cursor).lost;
        spool->drain.due = true;
    } else if (!is_wanted(spool)) {
        feed_release(&spool->feed);
        spool->in_pass = false;
        cursor_remove(TAKE_PTR(spool->readahead));
        store->cursors[CURSOR_SPOOL].readahead = NULL;
        cursor_remove(&store->cursors[CURSOR_SPOOL]);
    }
}

static bool run(struct drain *drain) {
    struct spool *spool = CONTAINER_OF(drain, struct spool, drain);
    struct archive *archive = &spool->archive;
    uv_loop_t *loop = spool->timer->tick.loop;

    if (archive->busy)
        return false;
    if (!spool->feed.in_document)
        match_settings(spool);
    if (!spool->feed.in_document && TAKE(spool->must_prune, false) && spool->folder) {
        archive_prune(archive, loop, spool->folder, spool_bounds(spool));
        return false;
    }

    int r = has_more(spool) ? read_piece(spool) : 0;
    if (r < 0)
        go_back(spool, r);

    bool last = spool->feed.in_document && is_file_complete(spool);
    if (last)
        end_document(spool);
    if (last || archive->text.size >= spool_piece_size(spool))
        archive_write(archive, loop, last, spool_bounds(spool));
    else
        set_alarm(spool);
    return !archive->busy && has_more(spool);
}

void spool_open(struct spool *spool, struct timer *timer) {
    spool->timer = timer;
    spool->drain.run = run;
    spool->archive.done = on_written;
    spool->feed.options = (struct feed_options){.filter = FILTER_ALL,
                                                .with_pid = true,
                                                .with_producer = true,
                                                .with_marks = true,
                                                .for_keeps = true,
                                                .prefaced = true};
    uv_timer_init(timer->tick.loop, &spool->alarm);
    timer_add(timer, &spool->drain);
}

void spool_configure(struct spool *spool, struct folder *folder) {
    folder_unref(TAKE(spool->folder, folder_ref(folder)));
    spool->failure = 0;
    spool->retry_ns = 0;
    spool_prune_soon(spool);
}

void spool_prune_soon(struct spool *spool) {
    spool->must_prune = true;
    timer_resume(spool->timer, &spool->drain);
}

void spool_close(struct spool *spool) {
    if (!spool->timer)
        return;
    uv_close((uv_handle_t *)&spool->alarm, NULL);
    spool->drain.due = true;
    /* A daemon that could not start leaves the cursor to the next one. */
    if (spool->folder || spool->readahead)
        timer_resume(spool->timer, &spool->drain);
}

void spool_release(struct spool *spool) {
    feed_release(&spool->feed);
    archive_release(&spool->archive);
    folder_unref(TAKE_PTR(spool->folder));
}
