# SPDX-License-Identifier: Apache-2.0

# `nrt-tracectl run` checks its flags with the relay's own parsers.
noinst_LTLIBRARIES += librelay-settings.la
librelay_settings_la_SOURCES = \
	client/relay/settings.c \
	client/relay/settings.h

nrt_tracectl_SOURCES += client/ctl/run.c
nrt_tracectl_LDADD += librelay-settings.la libcore.la

# The relay is two files (stub.h), which stay out of the linker's path. With -Bsymbolic, the address of a
# hook is the hook's own, and not the stub's.
pkglib_LTLIBRARIES += libnrt-trace-hooks.la
libnrt_trace_hooks_la_SOURCES = \
	client/relay/arbiter.c \
	client/relay/arbiter.h \
	client/relay/audit.c \
	client/relay/audit.h \
	client/relay/bypass.c \
	client/relay/bypass.h \
	client/relay/call-hooks.c \
	client/relay/capture.c \
	client/relay/capture.h \
	client/relay/container.c \
	client/relay/failures.c \
	client/relay/failures.h \
	client/relay/forward.c \
	client/relay/forward.h \
	client/relay/gaps.c \
	client/relay/gaps.h \
	client/relay/guard.c \
	client/relay/guard.h \
	client/relay/hooks.c \
	client/relay/launcher-hooks.c \
	client/relay/libc-hooks.c \
	client/relay/libnrt.c \
	client/relay/libnrt.h \
	client/relay/loader.c \
	client/relay/loader.h \
	client/relay/notice.c \
	client/relay/notice.h \
	client/relay/outbox.c \
	client/relay/outbox.h \
	client/relay/pauses.c \
	client/relay/pauses.h \
	client/relay/readings.c \
	client/relay/readings.h \
	client/relay/relay.c \
	client/relay/relay.h \
	client/relay/session.c \
	client/relay/session.h \
	client/relay/stacks/cgroup.c \
	client/relay/stacks/cgroup.h \
	client/relay/stacks/exports.c \
	client/relay/stacks/exports.h \
	client/relay/stacks/followed.c \
	client/relay/stacks/followed.h \
	client/relay/stacks/last-stack.c \
	client/relay/stacks/last-stack.h \
	client/relay/stacks/look.c \
	client/relay/stacks/look.h \
	client/relay/stacks/memory.c \
	client/relay/stacks/memory.h \
	client/relay/stacks/proc.c \
	client/relay/stacks/proc.h \
	client/relay/stacks/python-layout.c \
	client/relay/stacks/python-layout.h \
	client/relay/stacks/python-lines.c \
	client/relay/stacks/python-lines.h \
	client/relay/stacks/python-objects.c \
	client/relay/stacks/python-objects.h \
	client/relay/stacks/python.c \
	client/relay/stacks/python.h \
	client/relay/stacks/sampler.c \
	client/relay/stacks/sampler.h \
	client/relay/stacks/schedule.c \
	client/relay/stacks/schedule.h \
	client/relay/stacks/subject.c \
	client/relay/stacks/subject.h \
	client/relay/stacks/task.c \
	client/relay/stacks/task.h \
	client/relay/symbols.c \
	client/relay/symbols.h \
	client/relay/watcher.c \
	client/relay/watcher.h \
	client/relay/weave.c \
	client/relay/weave.h
libnrt_trace_hooks_la_LIBADD = librelay-settings.la libproducer.la libfact.la libreader.la libjson.la libcore.la
libnrt_trace_hooks_la_LDFLAGS = $(LINK_FOR_WORKLOAD) -module -avoid-version -Wl,-Bsymbolic \
	-Wl,--version-script=$(top_srcdir)/client/relay/libnrt-trace-relay.sym
EXTRA_libnrt_trace_hooks_la_DEPENDENCIES = client/relay/libnrt-trace-relay.sym
EXTRA_DIST += client/relay/libnrt-trace-relay.sym

# The stub's calls must be jumps, and it can have no runtime, whatever CFLAGS says.
pkglib_LTLIBRARIES += libnrt-trace-relay.la
libnrt_trace_relay_la_SOURCES = client/relay/stub.c client/relay/stub.h client/relay/symbols.c
libnrt_trace_relay_la_CFLAGS = $(AM_CFLAGS)
libnrt_trace_relay_la_LDFLAGS = $(LINK_FOR_WORKLOAD) -module -avoid-version -Wc,-nostdlib
$(libnrt_trace_relay_la_OBJECTS) libnrt-trace-relay.la: private override CFLAGS += -O2 -fno-builtin \
	-fno-sanitize=all -fno-stack-protector -fno-lto -U_FORTIFY_SOURCE
$(libnrt_trace_relay_la_OBJECTS): client/relay/hook-names.h
CLEANFILES += client/relay/hook-names.h

client/relay/hook-names.h: libnrt-trace-hooks.la
	$(AM_V_GEN)$(NM) -D --defined-only .libs/libnrt-trace-hooks.so | $(AWK) 'BEGIN { printf "#define HOOK_NAMES(X)" } \
		$$2 == "T" && $$3 !~ /^nrtt_stub_/ { printf " X(%s)", $$3 } END { print "" }' >$@
