# SPDX-License-Identifier: Apache-2.0

check_PROGRAMS += tests/system/driver
tests_system_driver_LDADD = libnrt-trace.la
tests_system_driver_LDFLAGS = $(LINK_IN_PLACE)
