/* SPDX-License-Identifier: Apache-2.0 */
/* Every threshold of the judge, with its reason. Each is one line, so that a script can move it. */
#pragma once

#include "common/base/clock.h"

/* Clocks */

/* How far apart the clocks of two hosts are taken to be, at the most. */
#define CLOCK_SKEW_NS (15 * NS_PER_SEC)
/* To take a clock that is ahead for a long wait would blame a healthy rank, so this allows for far more. */
#define SURE_SKEW_NS (60 * NS_PER_SEC)
/* How many executions a rank may run ahead of one that has stopped, through a queue or a pipeline. */
#define AHEAD_MAX 32

/* One rank's state */

/* A core that has finished an execution, or a call of a checkpoint, this lately has not stopped. */
#define LATELY_NS (2 * NS_PER_SEC)
/* A running job is always inside some call. One that has lasted this long holds its rank up. */
#define HELD_UP_NS (1 * NS_PER_SEC)
/* One copy from the device takes less, and a checkpoint makes its next within as long. */
#define READ_LONG_NS (5 * NS_PER_SEC)
/* The largest models load in a few minutes. */
#define LOAD_LONG_NS (10 * NS_PER_MINUTE)

/* Hangs */

/* A wait is overdue after all three of these. The first leaves time to save evidence before libnrt gives up.
 */
#define OVERDUE_NS (5 * NS_PER_SEC)
#define OVERDUE_TIMES_USUAL 3
#define OVERDUE_TIMES_LONGEST 1.5
/* With nothing to go by: libnrt's default timeout for a wait that others can end, and twice that for any
 * call. */
#define OVERDUE_WAIT_NS (30 * NS_PER_SEC)
#define OVERDUE_CALL_NS (60 * NS_PER_SEC)
/* A hardware error this shortly before a core stopped is a likelier cause than one that it outlived. */
#define RECENT_ERROR_NS (60 * NS_PER_SEC)

/* Timeouts that libnrt does not report */

/* The longer a wait, the less it need stand out from those before it. */
#define SHORT_TIMEOUT_NS (1 * NS_PER_SEC)
#define SHORT_TIMEOUT_TIMES_LONGEST 10.0
#define LONG_TIMEOUT_NS (5 * NS_PER_SEC)
#define LONG_TIMEOUT_TIMES_LONGEST 1.5
/* People choose round numbers, and libnrt takes a moment to notice. */
#define ROUND_TIMEOUT_NS (5 * NS_PER_SEC)
#define TIMEOUT_EARLY_NS (50 * NS_PER_MS)
#define TIMEOUT_LATE_NS (450 * NS_PER_MS)

/* Crashes */

/* Deaths this close have one cause. */
#define TOGETHER_NS (20 * NS_PER_MS)
/* A signal to the whole job takes up to this long to end one process after another. */
#define CLEARLY_FIRST_NS (100 * NS_PER_MS)
/* From one rank's timeout until a launcher can have killed another. */
#define KILL_NS (100 * NS_PER_MS)
/* How seldom deaths that are scattered at random may look like a launcher's work. */
#define COINCIDENCE_MAX 0.001

/* Slow jobs */
