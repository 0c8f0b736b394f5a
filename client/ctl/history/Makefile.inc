# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/history/chronicle.c \
	client/ctl/history/chronicle.h \
	client/ctl/history/columns.c \
	client/ctl/history/columns.h \
	client/ctl/history/executions.c \
	client/ctl/history/history-page.c \
	client/ctl/history/history.c \
	client/ctl/history/listing.c \
	client/ctl/history/listing.h \
	client/ctl/history/loads.c \
	client/ctl/history/loads.h \
	client/ctl/history/step-series.c \
	client/ctl/history/step-series.h \
	client/ctl/history/usual.c \
	client/ctl/history/usual.h
