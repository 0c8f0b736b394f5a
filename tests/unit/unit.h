/* SPDX-License-Identifier: Apache-2.0 */
/* What every unit test includes: cmocka, and seeded random numbers. */
#pragma once

#include "tests/unit/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
