# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/doctor/check.h \
	client/ctl/doctor/checks.c \
	client/ctl/doctor/doctor.c \
	client/ctl/doctor/events.c \
	client/ctl/doctor/fetches.c \
	client/ctl/doctor/installation.c \
	client/ctl/doctor/model-names.c \
	client/ctl/doctor/observe.c \
	client/ctl/doctor/observe.h \
	client/ctl/doctor/statuses.c \
	client/ctl/doctor/sum.c \
	client/ctl/doctor/sum.h \
	client/ctl/doctor/system.c \
	client/ctl/doctor/tally.h \
	client/ctl/doctor/timing.c \
	client/ctl/doctor/timing.h
