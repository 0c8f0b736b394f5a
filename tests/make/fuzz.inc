# SPDX-License-Identifier: Apache-2.0

if FUZZERS
noinst_PROGRAMS += tests/fuzz/fuzz-costs
tests_fuzz_fuzz_costs_LDADD = libtree.la $(COMMON_LIBS)
tests_fuzz_fuzz_costs_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-facts
tests_fuzz_fuzz_facts_LDADD = libstore.la $(COMMON_LIBS)
tests_fuzz_fuzz_facts_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-handshake
tests_fuzz_fuzz_handshake_LDADD = libstore.la $(COMMON_LIBS)
tests_fuzz_fuzz_handshake_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-history
tests_fuzz_fuzz_history_LDADD = $(COMMON_LIBS)
tests_fuzz_fuzz_history_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-python
tests_fuzz_fuzz_python_SOURCES = tests/fuzz/fuzz-python.c client/relay/stacks/exports.c client/relay/stacks/proc.c \
	client/relay/stacks/python-layout.c client/relay/stacks/python-lines.c client/relay/stacks/python-objects.c \
	client/relay/stacks/python.c
tests_fuzz_fuzz_python_CFLAGS = $(AM_CFLAGS)
tests_fuzz_fuzz_python_LDADD = $(COMMON_LIBS)
tests_fuzz_fuzz_python_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-request
tests_fuzz_fuzz_request_LDADD = libstore.la $(COMMON_LIBS)
tests_fuzz_fuzz_request_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-ring
tests_fuzz_fuzz_ring_LDADD = libstore.la $(COMMON_LIBS)
tests_fuzz_fuzz_ring_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-source
tests_fuzz_fuzz_source_LDADD = $(COMMON_LIBS)
tests_fuzz_fuzz_source_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-trace
tests_fuzz_fuzz_trace_LDADD = $(COMMON_LIBS)
tests_fuzz_fuzz_trace_LDFLAGS = $(LINK_FUZZER)
if HAVE_WASM
noinst_PROGRAMS += tests/fuzz/fuzz-host-costs
tests_fuzz_fuzz_host_costs_LDADD = libwasm.la $(COMMON_LIBS)
tests_fuzz_fuzz_host_costs_LDFLAGS = $(LINK_FUZZER)
noinst_PROGRAMS += tests/fuzz/fuzz-wasm
tests_fuzz_fuzz_wasm_LDADD = libwasm.la $(COMMON_LIBS)
tests_fuzz_fuzz_wasm_LDFLAGS = $(LINK_FUZZER)
endif
endif

fuzzers: $(filter tests/fuzz/%,$(noinst_PROGRAMS))
.PHONY: fuzzers

EXTRA_DIST += tests/fuzz/fuzz.h tests/fuzz/python-seeds.py tests/fuzz/run tests/fuzz/store.h
