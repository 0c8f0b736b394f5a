/* SPDX-License-Identifier: Apache-2.0 */
/* A comparison on stdout. `checks` is NULL if no limits were asked for. */
#pragma once

#include "client/ctl/compare/limits.h"

int comparison_print(const struct comparison *comparison, const struct checks *checks);
int comparison_print_json(const struct comparison *comparison, const struct checks *checks);
