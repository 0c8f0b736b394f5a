/* SPDX-License-Identifier: Apache-2.0 */
/* A producer's origin: what it says of itself, made safe, and what the daemon knows of it and of the host. */
#pragma once

#include "analysis/read/snapshot.h"
#include "daemon/store/store.h"

/* Fills in every member, and makes no system call. Of an evicted producer it gives what was last known. */
void producer_origin(const struct store *store, const struct producer *producer, struct origin *ret);

/* Takes in what the header says. The identity is read once, so a producer cannot change it later. */
void producer_refresh_origin(struct producer *producer);

/* The system's name for the host, and the id of its boot. */
void host_identify(struct host *ret);

/* What every origin of this host is given: HostName, or else the system's. */
const char *store_host_name(const struct store *store);

/* With the version, the host and the boot. */
struct snapshot_header snapshot_header_of(const struct store *store);
