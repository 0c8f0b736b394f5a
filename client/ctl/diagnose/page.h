/* SPDX-License-Identifier: Apache-2.0 */
/* A verdict as one HTML page: each finding, and then what proves it. It judges nothing itself. */
#pragma once

#include "analysis/judge/job.h"
#include "analysis/read/source.h"

int page_print(const struct verdict *verdict, const struct trace_source *source);

void put_last_moments(struct buffer *out, const struct stop *stop);
