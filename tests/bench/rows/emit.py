# SPDX-License-Identifier: Apache-2.0
"""What an event costs the workload."""

from frame import HERE, output, peers, program, row, timed
from results import Overhead, RelativeOverhead, Speedup

MODEL = "a Rust model of libnrt's design"


def with_daemon(bench, *command):
    """A daemon for each round, so that none works through the rings of the round before."""

    def contestant():
        with bench.daemon():
            return float(output(*command))

    return contestant


@row
def emit(bench):
    """one and two threads, beside a Rust model of libnrt's design"""
    ours, count = program("bench-emit"), 3 * bench.events
    one, model_one, shared, model_shared, separate = bench.interleave(
        with_daemon(bench, ours, "one", count),
        timed(peers(), "one", count),
        with_daemon(bench, ours, "shared", count),
        timed(peers(), "shared", count),
        with_daemon(bench, ours, "separate", count),
    )
    yield Speedup("Emit, one thread", MODEL, one, model_one, 1.8)
    yield Speedup("Emit, two threads on one core's ring", MODEL, shared, model_shared, 2.5)
    yield RelativeOverhead("Emit, two threads on separate cores' rings", "one thread", separate, one, 15)


@row
def lttng(bench):
    """one thread, beside LTTng-UST"""
    count = 3 * bench.events
    samples = bench.interleave(
        with_daemon(bench, program("bench-emit"), "one", count),
        timed(HERE / "with-lttng", program("bench-lttng"), count),
    )
    yield Speedup("Emit, one thread", "LTTng-UST", *samples, 4)


@row
def off(bench):
    """an emit with no daemon, beside an empty loop"""
    ours, count = program("bench-emit"), 100 * bench.events
    samples = bench.interleave(timed(ours, "off", count), timed(ours, "empty", count))
    yield Overhead("Tracing off", "an empty loop", *samples, 2)
