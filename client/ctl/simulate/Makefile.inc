# SPDX-License-Identifier: Apache-2.0

# The model alone, which benchmarks link too.
noinst_LTLIBRARIES += libworkload.la
libworkload_la_SOURCES = \
	client/ctl/simulate/workload.c \
	client/ctl/simulate/workload.h

nrt_tracectl_SOURCES += client/ctl/simulate/simulate.c
nrt_tracectl_LDADD += libworkload.la
