/* SPDX-License-Identifier: Apache-2.0 */
/* The words that go with a negative errno. Code that may not print fills one in for its caller. */
#pragma once

#include "common/base/macro.h"

struct error {
    char message[768];
};

/* Returns `code`, so that one statement both explains and fails. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF(3, 4);
