/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/cursor.h"

#include "daemon/base/log.h"
#include "daemon/store/refresh.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define DEFAULT_NAME "default"

static_assert(CLIENTS_LIMIT + NAMED_CURSORS_LIMIT + 64 <= CURSOR_SLOTS, "a slot is always free");
static_assert(CURSOR_SPOOL + 1 == BOOKMARK_COUNT, "each built-in cursor has a bookmark");

static struct cursor *next_in_use(struct store *store, const struct cursor *previous) {
    for (uint32_t slot = previous ? previous->slot + 1 : 0; slot < CURSOR_SLOTS; slot++)
        if (store->table->cursors[slot].kind != CURSOR_FREE)
            return &store->cursors[slot];
    return NULL;
}

#define CURSOR_FOREACH(store, cursor) \
    for (struct cursor *cursor = NULL; (cursor = next_in_use(store, cursor));)

struct cursor *cursor_next_listed(struct store *store, const struct cursor *previous) {
    struct cursor *cursor = next_in_use(store, previous);

    while (cursor && !cursor->record->name[0])
        cursor = next_in_use(store, cursor);
    return cursor;
}

void cursor_move(struct cursor *cursor, struct producer *producer, uint32_t core, struct position position) {
    producer->ledger->positions[cursor->slot * producer_core_count(producer) + core] = position;
    if (cursor->slot < BOOKMARK_COUNT)
        producer_save_bookmark(producer, core, cursor->slot, &position);
}

static void place(struct cursor *cursor, struct producer *producer, enum cursor_start start) {
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        uint64_t origin =
            start == CURSOR_FROM_NOW ? producer_head(producer, core) : producer_oldest(producer, core);

        cursor_move(cursor, producer, core, (struct position){.origin = origin});
    }
}

static struct cursor *begin(struct cursor *cursor, enum cursor_kind kind, struct text name,
                            enum cursor_start start) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct producer *producer;

    DL_FOREACH(cursor->store->producers, producer) {
        store_refresh_producer(cursor->store, producer, now);
        place(cursor, producer, start);
    }
    *cursor->record = (struct cursor_record){.used_ns = now};
    snprintf(cursor->record->name, sizeof(cursor->record->name), "%.*s", TEXT_ARG(name));
    cursor->record->kind = kind;
    return cursor;
}

static struct cursor *free_slot(struct store *store) {
    struct cursor *cursor = &store->cursors[BOOKMARK_COUNT];

    while (cursor->record->kind != CURSOR_FREE)
        cursor++;
    return cursor;
}

struct cursor *cursor_new_private(struct store *store, const char *name, enum cursor_start start) {
    return begin(free_slot(store), CURSOR_PRIVATE, text_of(name), start);
}

static struct cursor *built_in(struct cursor *cursor, struct text name) {
    return cursor->record->kind != CURSOR_FREE ? cursor
                                               : begin(cursor, CURSOR_BUILT_IN, name, CURSOR_FROM_OLDEST);
}

struct cursor *cursor_for_spool(struct store *store) {
    return built_in(&store->cursors[CURSOR_SPOOL], TEXT("@spool"));
}

void cursor_remove(struct cursor *cursor) {
    if (cursor)
        cursor->record->kind = CURSOR_FREE;
}

static int check_name(struct text name, struct error *error) {
    if (name.size == 0 || name.size > CURSOR_NAME_MAX)
        return error_set(error, -EINVAL, "a cursor's name has 1 to %u bytes", CURSOR_NAME_MAX);
    if (name.data[0] == '@')
        return error_set(error, -EINVAL, "names that start with '@' are those of the daemon's own cursors");
    if (!text_equal(name, text_of(PRINTABLE(name))))
        return error_set(error, -EINVAL, "a cursor's name is UTF-8, with no control characters");
    return 0;
}

static int check_room(struct store *store, uid_t uid, struct error *error) {
    const struct limit *limit = &store->config->cursors;
    uint64_t total = 0, own = 0;

    CURSOR_FOREACH(store, cursor) {
        total += cursor->record->kind == CURSOR_NAMED;
        own += cursor->record->kind == CURSOR_NAMED && cursor->record->uid == uid;
    }
    if (total < limit->total && own < limit->per_user)
        return 0;
    store_count(store, COUNTER_CURSORS_REFUSED);
    return error_set(error, -EDQUOT,
                     "there are too many cursors for %s=%" PRIu64
                     "; remove one with 'nrt-tracectl cursors remove NAME'",
                     total < limit->total ? "CursorsMaxPerUser" : "CursorsMax",
                     total < limit->total ? limit->per_user : limit->total);
}

int cursor_by_name(struct store *store, struct text name, uid_t uid, bool create, struct cursor **ret,
                   struct error *error) {
    int r = check_name(name, error);

    if (r < 0)
        return r;
    cursors_expire(store, clock_ns(CLOCK_MONOTONIC));
    CURSOR_FOREACH(store, cursor) {
        if (!text_equal(name, text_of(cursor->record->name)))
            continue;
        if (cursor->record->kind == CURSOR_NAMED && uid != 0 && uid != cursor->record->uid)
            return error_set(error, -EPERM, "the cursor '%s' belongs to uid %u; choose another name",
                             cursor->record->name, cursor->record->uid);
        *ret = cursor;
        return 0;
    }

    r = create ? check_room(store, uid, error)
               : error_set(error, -ENOENT, "there is no cursor '%.*s'", TEXT_ARG(name));
    if (r < 0)
        return r;
    *ret = begin(free_slot(store), CURSOR_NAMED, name, CURSOR_FROM_OLDEST);
    (*ret)->record->uid = uid;
    return 0;
}

void cursor_copy(struct cursor *to, const struct cursor *from) {
    struct producer *producer;

    DL_FOREACH(to->store->producers, producer)
        for (uint32_t core = 0; core < producer_core_count(producer); core++)
            cursor_move(to, producer, core, *cursor_position(from, producer, core));
    to->record->retired = from->record->retired;
    to->record->unreported = from->record->unreported;
    to->record->used_ns = from->record->used_ns;
}

struct account cursor_ring_account(const struct cursor *cursor, const struct producer *producer,
                                   uint32_t core) {
    const struct position *position = cursor_position(cursor, producer, core);
    uint64_t next = position_next(position), held = MAX(next, producer_oldest(producer, core));

    return (struct account){
        .written = producer_head(producer, core) - position->origin,
        .read = position->read,
        .lost = position->lost + held - next,
        .invalid = position->invalid,
        .unread = producer_head(producer, core) - held,
    };
}

static struct account own_account(const struct cursor *cursor) {
    const struct position *retired = &cursor->record->retired;
    struct account total = {position_next(retired), retired->read, retired->lost, retired->invalid, 0};
    const struct producer *producer;

    DL_FOREACH(cursor->store->producers, producer)
        for (uint32_t core = 0; core < producer_core_count(producer); core++) {
            struct account ring = cursor_ring_account(cursor, producer, core);

            total.written += ring.written;
            total.read += ring.read;
            total.lost += ring.lost;
            total.invalid += ring.invalid;
            total.unread += ring.unread;
        }
    return total;
}

struct account cursor_account(const struct cursor *cursor) {
    struct account account = own_account(cursor);

    if (cursor->readahead) {
        uint64_t lost = own_account(cursor->readahead).lost;

        account.unread += account.lost - lost;
        account.lost = lost;
    }
    return account;
}

void cursors_expire(struct store *store, uint64_t now_ns) {
    CURSOR_FOREACH(store, cursor) {
        if (cursor->record->kind != CURSOR_NAMED || cursor->claims ||
            saturating_sub(now_ns, cursor->record->used_ns) < store->config->cursor_expiry_ns)
            continue;
        LOG(LOG_NOTICE, "cursor-expired", NULL, "the cursor '%s' has expired", cursor->record->name);
        store_count(store, COUNTER_CURSORS_EXPIRED);
        cursor_remove(cursor);
    }
}

void cursors_open(struct store *store) {
    for (uint32_t slot = 0; slot < CURSOR_SLOTS; slot++) {
        store->cursors[slot] = (struct cursor){store, &store->table->cursors[slot], slot, NULL, NULL};
        if (store->table->cursors[slot].kind == CURSOR_PRIVATE)
            cursor_remove(&store->cursors[slot]);
    }
    built_in(&store->cursors[CURSOR_DEFAULT], TEXT(DEFAULT_NAME));
}

static void resume_at_bookmark(struct cursor *cursor, struct producer *producer) {
    for (uint32_t core = 0; core < producer_core_count(producer); core++) {
        struct position position = producer_load_bookmark(producer, core, cursor->slot);

        cursor_move(cursor, producer, core, position);
        if (cursor->readahead)
            cursor_move(cursor->readahead, producer, core, position);
    }
}

void cursors_adopt(struct store *store, struct producer *producer) {
    CURSOR_FOREACH(store, cursor)
        if (cursor->slot >= BOOKMARK_COUNT)
            place(cursor, producer, CURSOR_FROM_OLDEST);
    CURSOR_FOREACH(store, cursor)
        if (cursor->slot < BOOKMARK_COUNT)
            resume_at_bookmark(cursor, producer);
}

void cursors_write_off(struct store *store, const struct producer *producer) {
    CURSOR_FOREACH(store, cursor)
        for (uint32_t core = 0; core < producer_core_count(producer); core++) {
            const struct position *position = cursor_position(cursor, producer, core);
            uint64_t unread = producer_head(producer, core) - position_next(position);

            cursor->record->retired.read += position->read + (producer->withdrawn ? TAKE(unread, 0) : 0);
            cursor->record->retired.lost += position->lost + unread;
            cursor->record->retired.invalid += position->invalid;
            cursor->record->unreported += unread;
        }
}
