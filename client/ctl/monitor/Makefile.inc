# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/monitor/metrics.c \
	client/ctl/monitor/screen.c \
	client/ctl/monitor/screen.h \
	client/ctl/monitor/stalls.c \
	client/ctl/monitor/top.c
