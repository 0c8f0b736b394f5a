/* SPDX-License-Identifier: Apache-2.0 */
/* A reader's place in every ring, and its account: written = read + lost + invalid + unread.
 *
 * A cursor is a slot of the cursor table and the same slot in each producer's ledger. A new producer's ledger
 * is zero, so every cursor reads it from its first event. */
#pragma once

#include "common/base/error.h"
#include "daemon/store/store.h"

/* Of each cursor that ends with its client. */
#define CURSOR_NAME_CONNECTION "@connection"

/* These slots are the bookmarks' indexes too. */
enum {
    CURSOR_DEFAULT,
    CURSOR_SPOOL,
};

enum cursor_start {
    CURSOR_FROM_OLDEST,
    CURSOR_FROM_NOW,
};

struct account {
    uint64_t written; /* since the cursor began */
    uint64_t read;
    uint64_t lost;
    uint64_t invalid;
    uint64_t unread;
};

/* One that ends with this daemon. A name that starts with '@' is listed, and an empty one is not. There is a
 * slot for one of these for each client, and some dozens more, so this cannot fail. */
struct cursor *cursor_new_private(struct store *store, const char *name, enum cursor_start start);

/* The spool's cursor, where an earlier daemon left it or else at the oldest event. */
struct cursor *cursor_for_spool(struct store *store);

/* Finds the default cursor or a named one. Fails with -EINVAL (no such name is allowed), -EPERM (it is
 * another user's), and -ENOENT or, if `create` is set, -EDQUOT. */
int cursor_by_name(struct store *store, struct text name, uid_t uid, bool create, struct cursor **ret,
                   struct error *error);

void cursor_remove(struct cursor *cursor);

/* Puts a cursor where another one is, with that one's account. */
void cursor_copy(struct cursor *to, const struct cursor *from);

static inline const struct position *cursor_position(const struct cursor *cursor,
                                                     const struct producer *producer, uint32_t core) {
    return &producer->ledger->positions[cursor->slot * producer_core_count(producer) + core];
}

void cursor_move(struct cursor *cursor, struct producer *producer, uint32_t core, struct position position);

/* As of the last refresh. Events that have been overwritten count as lost already. */
struct account cursor_ring_account(const struct cursor *cursor, const struct producer *producer,
                                   uint32_t core);
struct account cursor_account(const struct cursor *cursor);

/* The listed cursor after `previous`, the first after NULL, and NULL after the last. */
struct cursor *cursor_next_listed(struct store *store, const struct cursor *previous);

void cursors_expire(struct store *store, uint64_t now_ns);

/* For the store: at its start, for rings that an earlier daemon made, and before an eviction. */
void cursors_open(struct store *store);
void cursors_adopt(struct store *store, struct producer *producer);
void cursors_write_off(struct store *store, const struct producer *producer);
