/* SPDX-License-Identifier: Apache-2.0 */
/* What one rank is doing, or how it ended, in words. */
#pragma once

#include "analysis/model/stop.h"
#include "common/base/buffer.h"

/* Each is a sentence without its subject and its full stop. */
void put_absence(struct buffer *out, const struct stop_row *row); /* has been blocked for 6 s in ... */
void put_ending(struct buffer *out, const struct stop_row *row);  /* died of SIGSEGV in ... */
void put_end(struct buffer *out, const struct stop_row *row);     /* died of SIGSEGV */

/* " in read_shard (data.py:88), opening a file", or as much of that as is known. */
void put_thread_place(struct buffer *out, const struct fact *thread);

/* "status 1202 (an error in on-chip memory)" */
void put_status(struct buffer *out, const struct fact *failure);

/* " in read_shard (data.py:88)": the innermost frame of the job's own, or else of any. */
void put_frame(struct buffer *out, struct text stack);
