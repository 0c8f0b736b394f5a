# SPDX-License-Identifier: Apache-2.0

check_PROGRAMS += tests/system/stepper
tests_system_stepper_LDADD = libproducer.la $(COMMON_LIBS)
TESTS += tests/system/test_eviction.py tests/system/test_faults.py tests/system/test_job.py

check_PROGRAMS += tests/soak/program
tests_soak_program_LDADD = libnrt-trace.la
tests_soak_program_LDFLAGS = $(LINK_IN_PLACE)

# tests/soak/run builds these.
EXTRA_PROGRAMS += tests/soak/reader tests/soak/writer
CLEANFILES += tests/soak/reader tests/soak/writer
tests_soak_reader_LDADD = libconnection.la $(COMMON_LIBS)
tests_soak_writer_LDADD = libnrt-trace.la
tests_soak_writer_LDFLAGS = $(LINK_IN_PLACE)
EXTRA_DIST += tests/soak/jobs tests/soak/program.py tests/soak/run
