/* SPDX-License-Identifier: Apache-2.0 */
/* Private to history's reader: the usage and samples of the processes that other rows have brought. */
#pragma once

#include "analysis/read/history-processes.h"

int history_usage_read(struct known_processes *known, const struct host_file *file);

/* Gives a notice if only some of it is read. */
void history_usage_tell(const struct reading *reading);
