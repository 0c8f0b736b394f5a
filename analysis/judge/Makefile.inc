# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/judge/crash.c \
	analysis/judge/hang.c \
	analysis/judge/job.c \
	analysis/judge/job.h \
	analysis/judge/judge.c \
	analysis/judge/judge.h \
	analysis/judge/pace.c \
	analysis/judge/pace.h \
	analysis/judge/pauses.c \
	analysis/judge/rank-state.c \
	analysis/judge/straggler.c \
	analysis/judge/suspect.c \
	analysis/judge/timeouts.c
