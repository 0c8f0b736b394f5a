# SPDX-License-Identifier: Apache-2.0

if HAVE_CMOCKA
CORE_UNIT_TESTS = \
	tests/unit/test-compact \
	tests/unit/test-core-map \
	tests/unit/test-digits \
	tests/unit/test-event \
	tests/unit/test-facts \
	tests/unit/test-names \
	tests/unit/test-parse \
	tests/unit/test-region \
	tests/unit/test-ring-threads \
	tests/unit/test-scan \
	tests/unit/test-text \
	tests/unit/test-type-filter \
	tests/unit/test-wall-clock \
	tests/unit/test-writer
check_PROGRAMS += $(CORE_UNIT_TESTS)
TESTS += $(CORE_UNIT_TESTS)
tests_unit_test_compact_LDADD = $(UNIT_LIBS)
tests_unit_test_core_map_LDADD = libstore.la $(UNIT_LIBS)
tests_unit_test_digits_LDADD = $(UNIT_LIBS)
tests_unit_test_event_LDADD = $(UNIT_LIBS)
tests_unit_test_facts_LDADD = libstore.la $(UNIT_LIBS)
tests_unit_test_names_LDADD = $(UNIT_LIBS)
tests_unit_test_parse_LDADD = $(UNIT_LIBS)
tests_unit_test_region_LDADD = $(UNIT_LIBS)
tests_unit_test_ring_threads_LDADD = $(UNIT_LIBS)
tests_unit_test_scan_LDADD = $(UNIT_LIBS)
tests_unit_test_text_LDADD = $(UNIT_LIBS)
tests_unit_test_type_filter_LDADD = $(UNIT_LIBS)
tests_unit_test_wall_clock_LDADD = libproducer.la $(UNIT_LIBS)
tests_unit_test_writer_LDADD = $(UNIT_LIBS)
endif

TESTS += tests/system/test_producer.py
