# SPDX-License-Identifier: Apache-2.0

check_PROGRAMS += tests/system/driver
tests_system_driver_LDADD = libnrt-trace.la
tests_system_driver_LDFLAGS = $(LINK_IN_PLACE)

TESTS += \
	tests/system/test_account.py \
	tests/system/test_clock_steps.py \
	tests/system/test_compare.py \
	tests/system/test_cursors.py \
	tests/system/test_doctor.py \
	tests/system/test_fetch.py \
	tests/system/test_folders.py \
	tests/system/test_history.py \
	tests/system/test_history_gaps.py \
	tests/system/test_history_hosts.py \
	tests/system/test_jobs.py \
	tests/system/test_limits.py \
	tests/system/test_service.py \
	tests/system/test_sharing.py \
	tests/system/test_spool.py \
	tests/system/test_users.py \
	tests/system/test_watch.py
EXTRA_DIST += tests/system/fake-clock.c tests/system/programs.py tests/system/raw.py tests/system/supervisor.py

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-upkeep
TESTS += tests/unit/test-upkeep
tests_unit_test_upkeep_LDADD = $(UNIT_LIBS)
endif
