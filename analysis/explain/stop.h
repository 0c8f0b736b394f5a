/* SPDX-License-Identifier: Apache-2.0 */
/* The sentences for a job that has stopped. */
#pragma once

#include "analysis/model/finding.h"

/* For a finding that has a `stop.reason`. */
void explain_stop(struct finding *finding);
