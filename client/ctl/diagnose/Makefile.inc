# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/diagnose/card.c \
	client/ctl/diagnose/card.h \
	client/ctl/diagnose/diagnose.c \
	client/ctl/diagnose/functions.c \
	client/ctl/diagnose/heat-map.c \
	client/ctl/diagnose/lanes.c \
	client/ctl/diagnose/lanes.h \
	client/ctl/diagnose/last-moments.c \
	client/ctl/diagnose/page.c \
	client/ctl/diagnose/page.h \
	client/ctl/diagnose/rank-groups.c \
	client/ctl/diagnose/rank-groups.h \
	client/ctl/diagnose/sides.c \
	client/ctl/diagnose/sides.h \
	client/ctl/diagnose/step-view.c \
	client/ctl/diagnose/step-view.h \
	client/ctl/diagnose/verdict.c \
	client/ctl/diagnose/verdict.h
