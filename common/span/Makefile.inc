# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	common/span/clock.c \
	common/span/clock.h \
	common/span/cores.c \
	common/span/cores.h \
	common/span/executions.c \
	common/span/executions.h \
	common/span/measure.c \
	common/span/measure.h \
	common/span/span.c \
	common/span/span.h
