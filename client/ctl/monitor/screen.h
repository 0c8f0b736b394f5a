/* SPDX-License-Identifier: Apache-2.0 */
/* The whole terminal, which is put back as it was on every way out: a return, a signal, or Ctrl-Z. */
#pragma once

#include "common/base/text.h"

#include <stdint.h>

#define SCREEN_NO_KEY 0
#define SCREEN_GONE (-1)

void screen_open(void);
void screen_close(void);

unsigned screen_columns(void);

/* Shows as much as fits of the lines, from line `first` on, under the `fixed` lines at the top. Returns the
 * `first` that it used. */
size_t screen_draw(struct text lines, size_t fixed, size_t first);

/* Returns a key, with the arrows as 'j' and 'k'. SCREEN_NO_KEY means that the time is up, or a redraw is due.
 */
int screen_wait(uint64_t ns);
