# SPDX-License-Identifier: Apache-2.0

# The stand-in libnrt, and a job that uses it: as a program, and as an extension for Python.
# Without -rpath, libtool builds no shared library that it does not install.
check_LTLIBRARIES += tests/libnrt/libnrt.la tests/libnrt/extension.la
tests_libnrt_libnrt_la_SOURCES = \
	tests/libnrt/device.c \
	tests/libnrt/events.c \
	tests/libnrt/events.h \
	tests/libnrt/libnrt.c \
	tests/libnrt/libnrt.h \
	tests/libnrt/timed.c \
	tests/libnrt/timed.h
tests_libnrt_libnrt_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0 \
	-Wl,--version-script=$(top_srcdir)/tests/libnrt/libnrt.sym
tests_libnrt_extension_la_SOURCES = tests/libnrt/job.c
tests_libnrt_extension_la_LDFLAGS = -rpath /nowhere -module -avoid-version
tests_libnrt_extension_la_LIBADD = tests/libnrt/libnrt.la

check_PROGRAMS += tests/libnrt/job
tests_libnrt_job_SOURCES = tests/libnrt/job.c
tests_libnrt_job_CFLAGS = $(AM_CFLAGS)
tests_libnrt_job_LDFLAGS = $(LINK_IN_PLACE)
tests_libnrt_job_LDADD = tests/libnrt/libnrt.la
EXTRA_DIST += tests/libnrt/job.py tests/libnrt/libnrt.sym tests/system/marked.py tests/system/old_kernel.py

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-gaps
tests_unit_test_gaps_SOURCES = tests/unit/test-gaps.c client/relay/gaps.c
tests_unit_test_gaps_CFLAGS = $(AM_CFLAGS)
tests_unit_test_gaps_LDADD = $(UNIT_LIBS)
TESTS += tests/unit/test-gaps
check_PROGRAMS += tests/unit/test-schedule
tests_unit_test_schedule_SOURCES = tests/unit/test-schedule.c client/relay/stacks/schedule.c
tests_unit_test_schedule_CFLAGS = $(AM_CFLAGS)
tests_unit_test_schedule_LDADD = $(UNIT_LIBS)
TESTS += tests/unit/test-schedule
check_PROGRAMS += tests/unit/test-usage
tests_unit_test_usage_SOURCES = tests/unit/test-usage.c client/relay/stacks/cgroup.c client/relay/stacks/proc.c
tests_unit_test_usage_CFLAGS = $(AM_CFLAGS)
tests_unit_test_usage_LDADD = $(UNIT_LIBS)
TESTS += tests/unit/test-usage
endif

TESTS += tests/system/test_facts.py tests/system/test_mark_floods.py tests/system/test_untraced.py
TESTS += tests/system/test_origin.py tests/system/test_preload.py tests/system/test_python.py tests/system/test_relay.py
EXTRA_DIST += tests/system/stacks.py tests/system/stopping.py tests/system/usage.py tests/system/working.py
EXTRA_DIST += tests/system/slow-rank.py tests/system/slowing.py
TESTS += tests/system/test_samples.py tests/system/test_stacks.py
