# SPDX-License-Identifier: Apache-2.0

libcommon_la_SOURCES += \
	history/batch.c \
	history/batch.h \
	history/disk.c \
	history/disk.h \
	history/zstd-file.c \
	history/zstd-file.h \
	history/layout.c \
	history/layout.h \
	history/notes.c \
	history/notes.h \
	history/owner.c \
	history/owner.h \
	history/pack.c \
	history/pack.h \
	history/prune.c \
	history/prune.h \
	history/rows.c \
	history/rows.h \
	history/upkeep.c \
	history/upkeep.h
