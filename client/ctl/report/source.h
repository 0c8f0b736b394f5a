/* SPDX-License-Identifier: Apache-2.0 */
/* What summary and export share: reading their input into the pairing, and naming where events came from. */
#pragma once

#include "client/ctl/input.h"
#include "common/span/cores.h"

/* Reads FILE, or the daemon for NULL. The pairing's handlers cannot fail, so they leave a negative errno
 * in `*failure`, which ends the reading. The caller then calls traced_cores_finish(). */
int source_read(const char *path, struct traced_cores *cores, const int *failure, struct input_totals *ret,
                struct error *error);

/* "pid 4100", or the best that the source allows. It lasts to the end of the enclosing block. */
#define PROCESS_LABEL(core) process_label((char[PROCESS_LABEL_MAX]){0}, core)
#define PROCESS_LABEL_MAX 32
const char *process_label(char *out, const struct traced_core *core);
