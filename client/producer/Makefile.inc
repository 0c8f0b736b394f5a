# SPDX-License-Identifier: Apache-2.0

# Import and the relay link this one, to reach the calls that are not exported.
noinst_LTLIBRARIES += libproducer.la
libproducer_la_SOURCES = \
	client/producer/emit.c \
	client/producer/environment.c \
	client/producer/environment.h \
	client/producer/job-id.c \
	client/producer/job-id.h \
	client/producer/link.c \
	client/producer/link.h \
	client/producer/mark-names.c \
	client/producer/mark-names.h \
	client/producer/marks.c \
	client/producer/marks.h \
	client/producer/producer.c \
	client/producer/producer.h \
	client/producer/wall-clock.c \
	client/producer/wall-clock.h \
	client/producer/sandbox.c \
	client/producer/sandbox.h \
	client/producer/sparse.c \
	client/producer/state.c \
	client/producer/state.h \
	client/producer/thread.c \
	client/producer/thread.h \
	client/producer/warm.c

lib_LTLIBRARIES += libnrt-trace.la
libnrt_trace_la_SOURCES =
libnrt_trace_la_LIBADD = libproducer.la libcore.la
libnrt_trace_la_LDFLAGS = $(LINK_FOR_WORKLOAD) -version-info 3:0:2 \
	-Wl,--version-script=$(top_srcdir)/client/producer/libnrt-trace.sym
EXTRA_libnrt_trace_la_DEPENDENCIES = client/producer/libnrt-trace.sym
EXTRA_DIST += client/producer/libnrt-trace.sym

pkginclude_HEADERS += include/nrt-trace/events.h include/nrt-trace/marks.h include/nrt-trace/producer.h
pkgconfig_DATA += client/producer/nrt-trace.pc
