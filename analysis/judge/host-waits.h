/* SPDX-License-Identifier: Apache-2.0 */
/* Tells ranks that are late on the host from those that wait there for others, as in gloo, which libnrt does
 * not see. */
#pragma once

#include "analysis/judge/excess.h"

/* Excuses those of a comparison of MEASURE_HOST that stand out and may only be waiting. Returns how many they
 * are. */
size_t excuse_host_waits(struct comparison *comparison, size_t suspects);
