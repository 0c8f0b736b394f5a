# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/model/call.c \
	analysis/model/call.h \
	analysis/model/catalog.c \
	analysis/model/catalog.h \
	analysis/model/cause.h \
	analysis/model/core-rows.c \
	analysis/model/core-rows.h \
	analysis/model/core.c \
	analysis/model/core.h \
	analysis/model/execution.c \
	analysis/model/execution.h \
	analysis/model/fact-list.c \
	analysis/model/fact-list.h \
	analysis/model/fact-table.c \
	analysis/model/fact-table.h \
	analysis/model/failures.c \
	analysis/model/failures.h \
	analysis/model/finding-json.c \
	analysis/model/finding-json.h \
	analysis/model/finding.c \
	analysis/model/finding.h \
	analysis/model/job-key.h \
	analysis/model/look.c \
	analysis/model/look.h \
	analysis/model/measure.c \
	analysis/model/measure.h \
	analysis/model/nrt-status.c \
	analysis/model/nrt-status.h \
	analysis/model/origin.c \
	analysis/model/origin.h \
	analysis/model/period.c \
	analysis/model/period.h \
	analysis/model/places.c \
	analysis/model/places.h \
	analysis/model/rollup.c \
	analysis/model/rollup.h \
	analysis/model/samples.c \
	analysis/model/samples.h \
	analysis/model/slowness.h \
	analysis/model/stop.h \
	analysis/model/store.c \
	analysis/model/store.h \
	analysis/model/usage-log.c \
	analysis/model/usage-log.h
