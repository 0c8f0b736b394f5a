# SPDX-License-Identifier: Apache-2.0

# tests/bench/run builds what its rows need. Nothing here is part of `make` or `make check`.
BENCHMARKS = \
	tests/bench/bench-eager \
	tests/bench/bench-emit \
	tests/bench/bench-fetch \
	tests/bench/bench-history \
	tests/bench/bench-lttng \
	tests/bench/bench-reader \
	tests/bench/bench-records \
	tests/bench/bench-writer
EXTRA_PROGRAMS += $(BENCHMARKS)
EXTRA_LTLIBRARIES = tests/bench/bench-job.la
CLEANFILES += $(BENCHMARKS) $(EXTRA_LTLIBRARIES)

tests_bench_bench_eager_LDADD = libproducer.la $(COMMON_LIBS)
tests_bench_bench_emit_LDADD = libnrt-trace.la
tests_bench_bench_emit_LDFLAGS = $(LINK_IN_PLACE)
tests_bench_bench_fetch_LDADD = libconnection.la libproducer.la $(COMMON_LIBS)
tests_bench_bench_history_LDADD = $(COMMON_LIBS)
tests_bench_bench_job_la_LIBADD = libworkload.la libcore.la -ldl
tests_bench_bench_job_la_LDFLAGS = -rpath /nowhere -module -avoid-version
tests_bench_bench_reader_LDADD = $(COMMON_LIBS)
tests_bench_bench_lttng_LDADD = -llttng-ust -llttng-ust-common -ldl
tests_bench_bench_records_LDADD = libworkload.la libcore.la
tests_bench_bench_writer_LDADD = libjson.la libcore.la

EXTRA_DIST += \
	tests/bench/bench.h \
	tests/bench/chart.py \
	tests/bench/eager.h \
	tests/bench/frame.py \
	tests/bench/lttng-provider.h \
	tests/bench/peers \
	tests/bench/results.py \
	tests/bench/rows \
	tests/bench/run \
	tests/bench/simulated.h \
	tests/bench/snapshots.py \
	tests/bench/wasm \
	tests/bench/with-lttng
