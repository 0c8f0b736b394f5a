# SPDX-License-Identifier: Apache-2.0

bin_PROGRAMS += nrt-tracectl
nrt_tracectl_LDADD = libtree.la libconnection.la libproducer.la $(COMMON_LIBS) $(ZLIB_LIBS)
nrt_tracectl_SOURCES = \
	client/ctl/chart.c \
	client/ctl/chart.h \
	client/ctl/csv.c \
	client/ctl/csv.h \
	client/ctl/compressor.c \
	client/ctl/compressor.h \
	client/ctl/file.c \
	client/ctl/file.h \
	client/ctl/html.c \
	client/ctl/html.h \
	client/ctl/input.c \
	client/ctl/input.h \
	client/ctl/live.c \
	client/ctl/live.h \
	client/ctl/main.c \
	client/ctl/output.c \
	client/ctl/output.h \
	client/ctl/paths.c \
	client/ctl/paths.h \
	client/ctl/progress.c \
	client/ctl/progress.h \
	client/ctl/relays.c \
	client/ctl/relays.h \
	client/ctl/reply.c \
	client/ctl/reply.h \
	client/ctl/selection.c \
	client/ctl/selection.h \
	client/ctl/status.c \
	client/ctl/table.c \
	client/ctl/table.h \
	client/ctl/temporary.c \
	client/ctl/temporary.h \
	client/ctl/verb.c \
	client/ctl/verb.h

include client/ctl/trace/Makefile.inc
include client/ctl/report/Makefile.inc
include client/ctl/compare/Makefile.inc
include client/ctl/diagnose/Makefile.inc
include client/ctl/doctor/Makefile.inc
include client/ctl/history/Makefile.inc
include client/ctl/monitor/Makefile.inc
include client/ctl/simulate/Makefile.inc
include client/ctl/tree/Makefile.inc
include client/ctl/watch/Makefile.inc
