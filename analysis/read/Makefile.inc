# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	analysis/read/explorer.c \
	analysis/read/explorer.h \
	analysis/read/history-files.c \
	analysis/read/history-files.h \
	analysis/read/history-incidents.c \
	analysis/read/history-incidents.h \
	analysis/read/history-options.h \
	analysis/read/history-processes.c \
	analysis/read/history-processes.h \
	analysis/read/history-rows.c \
	analysis/read/history-rows.h \
	analysis/read/history-stops.c \
	analysis/read/history-stops.h \
	analysis/read/history-usage.c \
	analysis/read/history-usage.h \
	analysis/read/history.c \
	analysis/read/history.h \
	analysis/read/process-table.c \
	analysis/read/process-table.h \
	analysis/read/records.h \
	analysis/read/seen.c \
	analysis/read/seen.h \
	analysis/read/sink.h \
	analysis/read/snapshot.c \
	analysis/read/snapshot.h \
	analysis/read/source-history.c \
	analysis/read/source-history.h \
	analysis/read/source-facts.c \
	analysis/read/source-merge.c \
	analysis/read/source-nkipy.c \
	analysis/read/source-packets.c \
	analysis/read/source-private.h \
	analysis/read/source-retire.c \
	analysis/read/source-rows.c \
	analysis/read/source-snapshot.c \
	analysis/read/source-verdict.c \
	analysis/read/source.c \
	analysis/read/source.h
