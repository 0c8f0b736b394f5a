/* SPDX-License-Identifier: Apache-2.0 */
/* Every threshold of the judge, with its reason. Each is one line, so that a script can move it. */
#pragma once

#include "common/base/clock.h"

/* Clocks */

/* How far apart the clocks of two hosts are taken to be, at the most. */
#define CLOCK_SKEW_NS (30 * NS_PER_SEC)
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
/* Without a look at its threads, a checkpoint is given as long to be written as AWS's tutorials give a
 * timeout. */
#define SAVE_LONG_NS (10 * NS_PER_MINUTE)
/* More than the outputs of any step. */
#define SAVE_BYTES (1 * GIB)
/* A thread is at work if it uses more CPU than one that polls, moves more bytes than a log, or has lately
 * moved on. */
#define WORK_CPU_SHARE 0.05
#define WORK_IO_BYTES (64 * KIB)
#define WORK_STILL_NS (5 * NS_PER_SEC)
/* The relay's events are at most this late, so a process that is killed loses no more. */
#define LAST_POLL_NS (1 * NS_PER_SEC)
/* From the end of an execution until its call has returned a status. */
#define RETURN_NS (1 * NS_PER_SEC)
/* With fewer executions than this, a rank has no past to differ from. */
#define PAST_MIN 4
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
/* Ranks that leave one collective end their executions within this share of its length. */
#define SAME_END_SHARE 0.001
/* Their last steps are equally long to within this share, and this many times more so than those of other
 * ranks. */
#define SAME_RHYTHM_SHARE 0.02
#define CLOSER_TIMES 4
/* No healthy file takes this long for one call, without moving a byte. */
#define BLOCKED_NS (3 * NS_PER_SEC)
/* A hardware error this shortly before a core stopped is a likelier cause than one that it outlived. */
#define RECENT_ERROR_NS (60 * NS_PER_SEC)

/* Timeouts that libnrt does not report */

/* The longer a wait, the less it need stand out from those before it. */
#define SHORT_TIMEOUT_NS (1 * NS_PER_SEC)
#define SHORT_TIMEOUT_TIMES_LONGEST 10.0
#define LONG_TIMEOUT_NS (5 * NS_PER_SEC)
#define LONG_TIMEOUT_TIMES_LONGEST 1.5
/* People choose round numbers, and libnrt takes a moment to notice. */
#define ROUND_TIMEOUT_NS (10 * NS_PER_SEC)
#define TIMEOUT_EARLY_NS (50 * NS_PER_MS)
#define TIMEOUT_LATE_NS (450 * NS_PER_MS)

/* Crashes */

/* Deaths this close have one cause. */
#define TOGETHER_NS (20 * NS_PER_MS)
/* A signal to the whole job takes up to this long to end one process after another. */
#define CLEARLY_FIRST_NS (100 * NS_PER_MS)
/* From one rank's timeout until a launcher can have killed another. */
#define KILL_NS (100 * NS_PER_MS)
/* A rank may fail of another's end this long before that end is seen, while its memory is freed. */
#define FOLLOW_NS (2 * NS_PER_SEC)
/* How seldom deaths that are scattered at random may look like a launcher's work. */
#define COINCIDENCE_MAX 0.001

/* Device memory */

/* Fewer rises in a row may be a few new shapes of input. */
#define GROWTH_READINGS_MIN 5
/* The pace of the later readings, against that of the earlier. */
#define GROWTH_PACE_MIN 0.5
/* Few jobs run for longer. */
#define GROWTH_HORIZON_NS (30 * NS_PER_DAY)

/* Slow jobs: the job's own step */

/* Executions repeat if no more than this share differs from those a step later. */
#define PATTERN_UNLIKE_MAX 0.25
/* What comes as seldom as this, as an evaluation does, interrupts the steps and does not end one. */
#define INTERLUDE_SHARE 0.05
/* A step may have this share more or fewer executions than is usual. */
#define STEP_LENGTH_PLAY 0.1
/* Executions under one name are several graphs if their times differ by this share from one to the next, and
 * are so many times closer at some longer distance. */
#define GRAPHS_UNLIKE_MIN 0.1
#define GRAPHS_TIMES_ALIKE 3

/* Slow jobs: who waits for whom, and who are peers */

/* Ranks that wait for each other lose step no more often than this, as where only one of them evaluates. */
#define SLIP_SHARE_MAX 0.02
/* Two stages of a pipeline differ in more than one place, once a step has this many executions. */
#define TELLING_LENGTH_MIN 8
/* A server spends at least this share of its time in gaps that come and go. */
#define IDLE_SHARE_MIN 0.1
/* One graph's time is steady. If it spreads by more than this share, its name stands for work of several
 * sizes. */
#define WORK_SPREAD_MAX 0.1
/* A server's devices have turned slow only if by this many times the spread of its executions. */
#define WORK_TIMES_SPREAD 3
/* The gaps between requests spread by about their own mean. Those of a stall are more alike. */
#define ARRIVALS_SPREAD_MIN 0.7

/* Slow jobs: what is more than noise */

/* Real jobs have runs of bad luck that last a few steps, on one rank or on all. */
#define STEPS_MIN 5
/* But no bad luck has been seen to double every step. */
#define PLAIN_SLOWDOWN 1.0
/* Fewer values than this have no noise to speak of. */
#define COLUMNS_MIN 3
/* How seldom noise may do as much to any rank of a group, and how seldom for that to be worth a doubt. */
#define CHANCE_MAX 0.0001
#define DOUBT_CHANCE_MAX 0.05
/* A slowdown blames nobody, so it need not be as sure. */
#define SLOWDOWN_CHANCE_MAX 0.001
/* A value is a spike if it lies this many times its neighbours' range beyond them. Stalls that come within so
 * many steps of each other are no spikes, and can be a slowdown. */
#define SPIKE_TIMES_RANGE 2
#define SPIKE_REACH 8
/* A climb has so many values on each side, and each is worth this much once the line is taken off. */
#define CLIMB_VALUES_MIN 16
#define CLIMB_WORTH_MIN 0.5
/* A stretch has a beginning or an end if the rest has no more than this share of its excess. */
#define OUTSIDE_SHARE_MAX 0.33

/* Slow jobs: what is worth a finding */

/* The job is held back by 5%. The rest is room for the error of measuring that. */
#define SLOWDOWN_MIN 0.046
/* What a slow rank costs a pipeline is known only roughly. Below this it is taken to be under 5%. */
#define HIDDEN_LOSS_MAX 0.03
/* A pipeline has two microbatches at the least. */
#define FILL_SHARE_MAX 0.5
/* A job may load this many graphs late, as for its first evaluation. */
#define RECOMPILES_MIN 8
/* A stretch has lost this share of the window, or this long. Every job has briefer ones. */
#define LOST_SHARE_MIN 0.005
#define LOST_ENOUGH_NS (30 * NS_PER_SEC)
/* Steps that are longer than the quick ones by this share are no all-clear, once they have added the same
 * share to the job, and this much time. Any host has briefer hiccups. */
#define UNEXPLAINED_SHARE_MAX 0.15
#define UNEXPLAINED_NS_MAX (500 * NS_PER_MS)
/* The steps before a stretch give its cost, if their error is no more than this share of the excess. */
#define LOSS_ERROR_SHARE_MAX 0.15

/* Slow jobs: who is to blame */

/* A culprit lies beyond the slowest healthy peer by this share of its excess. */
#define APART_SHARE_MIN 0.4
/* If more of a stage than this is slow, the few others are the odd ones. */
#define SLOW_PEERS_SHARE_MAX 0.75
/* Ranks that one fault has slowed lose the same time, to within this factor. */
#define UNLIKE_TIMES 1.75
/* A part of the computing is a witness if it is this share of the whole, and bears a slow device out if it is
 * longer by this share. Healthy chips differ by less. */
#define WITNESS_SHARE_MIN 0.05
#define WITNESS_GROWTH_MIN 0.04
/* Peers spread their computing over a step alike, but for this share of it. */
#define PROFILE_UNLIKE_MAX 0.06
/* A host that runs ahead of its device keeps it idle for less than this share of a step. */
#define AHEAD_HOST_SHARE_MAX 0.01
/* Two moments are one event if the time between them varies by no more than this share of what leads up to
 * it. */
#define TOGETHER_SHARE_MAX 0.4
/* Some hosts are suspects if their collectives grew differently from the others' by this share of the loss.
 */
#define HOSTS_APART_SHARE_MIN 0.33

/* Slow jobs: pauses */

#define PAUSES_MIN 3
/* A pause stands this many times further above a rank's usual step than its quick steps lie below. */
#define PAUSE_TIMES_NOISE 3
/* Where no other rank pauses at all, less is needed than CHANCE_MAX. */
#define LONE_PAUSES_CHANCE_MAX 0.02
/* Load does not wander if one rank causes this share of the loss. */
#define ONE_RANK_SHARE_MAX 0.9
/* More ranks than this that pause are load that wanders. */
#define PAUSERS_MAX 16
/* Checkpoints lie at least so many steps apart, and one that shows no copies takes as many steps' time, and
 * this. */
#define CHECKPOINT_STEPS_MIN 10
#define CHECKPOINT_NS_MIN (1 * NS_PER_SEC)

/* Slow jobs: why */

/* A cause accounts for this share of the lost time. Any less, and the greater part lies elsewhere. */
#define CAUSE_SHARE_MIN 0.5
/* How seldom sampling may make as much of nothing, for a cause to be certain, and for it to seem so. */
#define CAUSE_CHANCE_MAX 0.001
#define CAUSE_SEEMS_CHANCE_MAX 0.05
/* Fewer samples than this say nothing of what is usual. */
#define USUAL_SAMPLES_MIN 10
/* Facts are sums over a while. Of that, this share must lie in the stretch to be of use, and to be certain.
 */
#define FOCUS_MIN 0.2
#define FOCUS_CERTAIN_MIN 0.5
/* A cause is not certain if another accounts for this share of as much, as when both befall the same work. */
#define RIVAL_SHARE_MAX 0.67
/* Code is certainly to blame only if all other causes together stay under this share of the lost time. */
#define OTHER_CAUSES_SHARE_MAX 0.4
/* A thread has more to do if its CPU time grew by this share of its wait. Cold caches add less. */
#define WORK_GROWTH_SHARE_MIN 0.25
/* Nor do they double its CPU time. */
#define WORK_TIMES_USUAL_MAX 2
/* A minor fault takes a microsecond or two, and several times that in a virtual machine. */
#define FAULT_NS_MAX (10 * NS_PER_US)
/* A call sets a rank apart if it usually takes no more than this share of what it takes there. */
#define DEPARTURE_USUAL_SHARE_MAX 0.25
/* A thread is in a call all the time if it is for this share of a step. Samples lose a little at the edges.
 */
#define WHOLE_STEP_SHARE_MIN 0.9
