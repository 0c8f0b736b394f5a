# SPDX-License-Identifier: Apache-2.0

nrt_tracectl_SOURCES += \
	client/ctl/watch/hook.c \
	client/ctl/watch/hook.h \
	client/ctl/watch/message.c \
	client/ctl/watch/message.h \
	client/ctl/watch/watch.c
