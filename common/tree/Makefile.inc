# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	common/tree/cost-event.h \
	common/tree/cost-line.c \
	common/tree/cost-line.h \
	common/tree/cost-reader.c \
	common/tree/cost-reader.h \
	common/tree/costs.c \
	common/tree/costs.h \
	common/tree/device.c \
	common/tree/device.h \
	common/tree/spans.c \
	common/tree/spans.h \
	common/tree/tree.c \
	common/tree/tree.h
