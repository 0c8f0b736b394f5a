# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/trace/assembly.c \
	analysis/trace/assembly.h \
	analysis/trace/clock.c \
	analysis/trace/clock.h \
	analysis/trace/core.c \
	analysis/trace/core.h \
	analysis/trace/coverage.c \
	analysis/trace/coverage.h \
	analysis/trace/filter.c \
	analysis/trace/filter.h \
	analysis/trace/span.c \
	analysis/trace/span.h \
	analysis/trace/step.c \
	analysis/trace/step.h
