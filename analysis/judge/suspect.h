/* SPDX-License-Identifier: Apache-2.0 */
/* What the driver's counters add to a verdict. */
#pragma once

#include "analysis/judge/job.h"

/* For a hang in which every rank waits. Returns whether it has made culprits of cores whose hardware errors
 * rose. */
bool suspect_hardware(struct job *job);
/* Adds which of the job's cores the driver has reported, if any. */
void find_troubled(const struct job *job, struct finding *finding);
/* The same in a note, for a job that has no fault to say it in. */
void note_hardware(struct job *job);
/* Says so if there is a driver, and its counters are not known for some of the job's cores. */
void note_driver_gap(struct job *job);
