# SPDX-License-Identifier: Apache-2.0

check_PROGRAMS += tests/system/stepper
tests_system_stepper_LDADD = libproducer.la $(COMMON_LIBS)
TESTS += tests/system/test_faults.py
