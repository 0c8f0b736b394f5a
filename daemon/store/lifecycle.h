/* SPDX-License-Identifier: Apache-2.0 */
/* The store's start and end, and each producer's way from its hello to its retirement. */
#pragma once

#include "daemon/store/store.h"

/* Takes over the table of an earlier daemon, or starts a new one if `table_fd` is negative. */
int store_open(struct store *store, int table_fd);
void store_release(struct store *store);

/* Answers a producer's hello. `offered` is the memfd that it had from an earlier daemon, or -1. The errno of
 * a refusal is the one to send back. The store owns the result. */
int store_admit(struct store *store, const struct ucred *peer, const struct hello *hello, int offered,
                struct producer **ret, struct error *error);

/* Adds a producer whose ledger is filled in, and takes the caller's reference. */
void store_insert(struct store *store, struct producer *producer, uint64_t now_ns);

/* The producer's connection has ended. It is retired as soon as it can no longer write. */
void store_detach(struct store *store, struct producer *producer, uint64_t now_ns);
void store_retire_departed(struct store *store, uint64_t now_ns);

/* Its events stay until the limits push them out, unless it is an import that has failed. */
void store_retire(struct store *store, struct producer *producer, uint64_t now_ns);

/* Refreshes every producer, and retires those that have departed. Returns whether any may still
 * write. */
bool store_refresh(struct store *store, uint64_t now_ns);
