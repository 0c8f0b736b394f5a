/* SPDX-License-Identifier: Apache-2.0 */
/* What libnrt has returned from calls that failed. The first of a kind is sent at once, since the job may not
 * outlive it. Repeats are only counted, since every execution of a job may fail. */
#pragma once

#include "analysis/model/fact.h"

/* On the thread that made the call. */
void failures_note(int32_t core, const struct failure_fact *failure);

/* Sends the counts that have changed. */
void failures_send(void);

/* At the start of a session, and in the child of a fork. */
void failures_clear(void);
void failures_forget(void);
