# SPDX-License-Identifier: Apache-2.0

TESTS += tests/system/test_reports.py tests/system/test_export.py tests/system/test_leaves.py
EXTRA_DIST += tests/system/pages.py tests/system/prometheus.py tests/system/script.py

TESTS += tests/system/test_judge.py tests/system/test_scenarios.py tests/system/test_snapshot.py
TESTS += tests/system/test_pages.py tests/system/test_slow.py
TESTS += tests/system/test_stopped.py
EXTRA_DIST += tests/system/ranks.py tests/system/server.py tests/unit/stopped-job.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-analysis
TESTS += tests/unit/test-analysis
tests_unit_test_analysis_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test-judge-causes
TESTS += tests/unit/test-judge-causes
tests_unit_test_judge_causes_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test-judge-slow
TESTS += tests/unit/test-judge-slow
tests_unit_test_judge_slow_SOURCES = tests/unit/slow-job.h tests/unit/test-judge-slow.c
tests_unit_test_judge_slow_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test-judge-stops
TESTS += tests/unit/test-judge-stops
tests_unit_test_judge_stops_LDADD = $(UNIT_LIBS)
endif

TESTS += tests/system/test_overlap.py

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test-claims
TESTS += tests/unit/test-claims
tests_unit_test_claims_LDADD = $(UNIT_LIBS)

check_PROGRAMS += tests/unit/test-store
TESTS += tests/unit/test-store
tests_unit_test_store_LDADD = $(UNIT_LIBS)
endif
