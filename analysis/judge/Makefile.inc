# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/judge/alibi.c \
	analysis/judge/alibi.h \
	analysis/judge/align.c \
	analysis/judge/align.h \
	analysis/judge/attempts.c \
	analysis/judge/attempts.h \
	analysis/judge/crash.c \
	analysis/judge/crash.h \
	analysis/judge/excess.c \
	analysis/judge/excess.h \
	analysis/judge/groups.c \
	analysis/judge/groups.h \
	analysis/judge/hang.c \
	analysis/judge/hang.h \
	analysis/judge/imbalance.c \
	analysis/judge/job.c \
	analysis/judge/job.h \
	analysis/judge/judge.c \
	analysis/judge/judge.h \
	analysis/judge/loss.c \
	analysis/judge/loss.h \
	analysis/judge/pattern.c \
	analysis/judge/pattern.h \
	analysis/judge/pauses.c \
	analysis/judge/pauses.h \
	analysis/judge/peers.c \
	analysis/judge/peers.h \
	analysis/judge/rank-state.c \
	analysis/judge/rank-state.h \
	analysis/judge/series.c \
	analysis/judge/series.h \
	analysis/judge/slow-rules.h \
	analysis/judge/slow.c \
	analysis/judge/slow.h \
	analysis/judge/slowdown.c \
	analysis/judge/step-table.c \
	analysis/judge/step-table.h \
	analysis/judge/steps.c \
	analysis/judge/steps.h \
	analysis/judge/straggler.c \
	analysis/judge/suspect.c \
	analysis/judge/suspect.h \
	analysis/judge/thresholds.h \
	analysis/judge/timeouts.c \
	analysis/judge/timeouts.h
