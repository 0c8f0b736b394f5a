# SPDX-License-Identifier: Apache-2.0

# `nrt-tracectl run` checks its flags with the relay's own parsers.
noinst_LTLIBRARIES += librelay-settings.la
librelay_settings_la_SOURCES = \
	client/relay/settings.c \
	client/relay/settings.h

nrt_tracectl_SOURCES += client/ctl/run.c
nrt_tracectl_LDADD += librelay-settings.la libcore.la

# It is for LD_PRELOAD alone, so it stays out of the linker's path. With -Bsymbolic, the address of a
# hook is the relay's own even where something else defines the name first.
pkglib_LTLIBRARIES += libnrt-trace-relay.la
libnrt_trace_relay_la_SOURCES = \
	client/relay/bypass.c \
	client/relay/bypass.h \
	client/relay/capture.c \
	client/relay/capture.h \
	client/relay/forward.c \
	client/relay/forward.h \
	client/relay/gaps.c \
	client/relay/gaps.h \
	client/relay/guard.c \
	client/relay/guard.h \
	client/relay/hooks.c \
	client/relay/arbiter.c \
	client/relay/arbiter.h \
	client/relay/libc-hooks.c \
	client/relay/libnrt.c \
	client/relay/libnrt.h \
	client/relay/loader.c \
	client/relay/loader.h \
	client/relay/outbox.c \
	client/relay/outbox.h \
	client/relay/relay.c \
	client/relay/relay.h \
	client/relay/session.c \
	client/relay/session.h \
	client/relay/weave.c \
	client/relay/weave.h
libnrt_trace_relay_la_LIBADD = librelay-settings.la libproducer.la libfact.la libreader.la libjson.la libcore.la
libnrt_trace_relay_la_LDFLAGS = $(LINK_FOR_WORKLOAD) -module -avoid-version -Wl,-Bsymbolic \
	-Wl,--version-script=$(top_srcdir)/client/relay/libnrt-trace-relay.sym
EXTRA_libnrt_trace_relay_la_DEPENDENCIES = client/relay/libnrt-trace-relay.sym
EXTRA_DIST += client/relay/libnrt-trace-relay.sym
