# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/judge/attempts.c \
	analysis/judge/attempts.h \
	analysis/judge/crash.c \
	analysis/judge/crash.h \
	analysis/judge/hang.c \
	analysis/judge/hang.h \
	analysis/judge/job.c \
	analysis/judge/job.h \
	analysis/judge/judge.c \
	analysis/judge/judge.h \
	analysis/judge/pace.c \
	analysis/judge/pace.h \
	analysis/judge/pauses.c \
	analysis/judge/rank-state.c \
	analysis/judge/rank-state.h \
	analysis/judge/straggler.c \
	analysis/judge/suspect.c \
	analysis/judge/suspect.h \
	analysis/judge/thresholds.h \
	analysis/judge/timeouts.c \
	analysis/judge/timeouts.h
