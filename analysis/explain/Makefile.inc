# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/explain/cause.c \
	analysis/explain/cause.h \
	analysis/explain/explain.c \
	analysis/explain/explain.h \
	analysis/explain/rank.c \
	analysis/explain/rank.h \
	analysis/explain/slow.c \
	analysis/explain/slow.h \
	analysis/explain/stop.c \
	analysis/explain/stop.h \
	analysis/explain/waits.c \
	analysis/explain/waits.h \
	analysis/explain/wording.c \
	analysis/explain/wording.h
