/* SPDX-License-Identifier: Apache-2.0 */
/* The sentences for a slow job. */
#pragma once

#include "analysis/model/finding.h"

/* For a finding whose `slow.reason` is set. */
void explain_slow(struct finding *finding);
