# SPDX-License-Identifier: Apache-2.0

# What a workload's process may load. It needs libc alone.
noinst_LTLIBRARIES += libcore.la
libcore_la_SOURCES = \
	common/base/buffer.c \
	common/base/buffer.h \
	common/base/clock.h \
	common/base/error.c \
	common/base/error.h \
	common/base/hash.c \
	common/base/hash.h \
	common/base/io.c \
	common/base/io.h \
	common/base/macro.h \
	common/base/parse.c \
	common/base/parse.h \
	common/base/pidfd.h \
	common/base/text.c \
	common/base/text.h \
	common/base/variable.c \
	common/base/variable.h \
	common/base/word.h \
	common/event/cost-event.h \
	common/event/event.c \
	common/event/event.h \
	common/event/keys.h \
	common/event/mark-event.h \
	common/event/names.c \
	common/event/names.h \
	common/event/table.c \
	common/event/type-filter.c \
	common/event/type-filter.h \
	common/event/types.c \
	common/event/types.h \
	common/json/scan.c \
	common/json/scan.h \
	common/shm/handshake.h \
	common/shm/layout.h \
	common/shm/region.c \
	common/shm/region.h \
	common/shm/ring.h
EXTRA_DIST += common/event/event-types.tsv common/event/newer-types.tsv common/event/value-names.tsv

noinst_LTLIBRARIES += libjson.la
libjson_la_SOURCES = \
	common/json/build.c \
	common/json/build.h \
	common/json/digits.c \
	common/json/digits.h \
	common/trace/writer.c \
	common/trace/writer.h

# Facts. It needs libjson.la and libcore.la alone, so the relay can link it too.
noinst_LTLIBRARIES += libfact.la
libfact_la_SOURCES = \
	analysis/model/fact.c \
	analysis/model/fact.h analysis/model/usage.c analysis/model/usage.h \
	common/json/members.c \
	common/json/members.h

# The rest of common/, and analysis/.
noinst_LTLIBRARIES += libcommon.la
libcommon_la_SOURCES = \
	common/base/show.c \
	common/base/show.h \
	common/base/timestamp.c \
	common/base/timestamp.h

# What a program links to use any of common/.
COMMON_LIBS = libcommon.la libfact.la libreader.la libjson.la libcore.la $(YAJL_LIBS) $(ZSTD_LIBS) -lm
