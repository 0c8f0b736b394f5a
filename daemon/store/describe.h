/* SPDX-License-Identifier: Apache-2.0 */
/* The store's state, under the names that clients see. Each function adds members to an open object. */
#pragma once

#include "analysis/trace/filter.h"
#include "daemon/store/store.h"

/* id, pid, uid, name, tag and state. */
void describe_identity(const struct producer *producer, struct json *json);

void describe_producers(struct store *store, struct user_filter users, const char *job, struct json *json);
void describe_cursors(struct store *store, struct json *json);
void describe_counters(const struct store *store, struct json *json);
