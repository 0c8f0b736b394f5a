# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/compare/compare.c \
	client/ctl/compare/comparison.h \
	client/ctl/compare/limits.c \
	client/ctl/compare/limits.h \
	client/ctl/compare/model-stats.c \
	client/ctl/compare/model-stats.h \
	client/ctl/compare/pairs.c \
	client/ctl/compare/pairs.h \
	client/ctl/compare/print.c \
	client/ctl/compare/print.h
