/* SPDX-License-Identifier: Apache-2.0 */
/* The id that this process shares with the other ranks of its job, and with nobody else. */
#pragma once

#include "common/shm/layout.h"

/* Sets `job_id`, which stays empty if nothing names a job. Set `rank` and `world_size` first. */
void job_id_describe(struct identity *identity);
