# SPDX-License-Identifier: Apache-2.0
"""What an event costs the workload."""

from statistics import median

from frame import HERE, output, peers, program, row, timed
from results import Detail, Headline, Overhead, RelativeOverhead, Speedup, Table, figure

MODEL = "the Rust model"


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
    yield Headline(40, "One event from your own code", f"{figure(median(one))} ns")
    yield Speedup("Emit, one thread", MODEL, one, model_one, 1.8)
    yield Speedup("Emit, two threads, one ring", MODEL, shared, model_shared, 2.5)
    yield Detail(RelativeOverhead("Emit, two threads, two rings", "one thread", separate, one, 15))


@row
def lttng(bench):
    """one thread, beside LTTng-UST"""
    count = 3 * bench.events
    samples = bench.interleave(
        with_daemon(bench, program("bench-emit"), "one", count),
        timed(HERE / "with-lttng", program("bench-lttng"), count),
    )
    speedup = Speedup("Emit, one thread", "LTTng-UST", *samples, 4)
    yield from (speedup, speedup.headline(60, "Emitting, times as fast as LTTng-UST"))


@row
def off(bench):
    """an emit with no daemon, beside an empty loop"""
    ours, count = program("bench-emit"), 100 * bench.events
    samples = bench.interleave(timed(ours, "off", count), timed(ours, "empty", count))
    yield Overhead("Tracing off", "an empty loop", *samples, 2)


@row
def latency(bench):
    """the tail of an emit, on the first lap and later, with and without a reader"""

    def laps(interval):
        def contestant():
            with bench.daemon(DrainInterval=interval):
                lines = output(program("bench-emit"), "latency", 500000).splitlines()
                return [list(map(int, line.split())) for line in lines]

        return contestant

    alone, read = bench.interleave(laps("1h"), laps("10ms"), rounds=3)
    cases = [
        ("First lap, no reader", alone, 0),
        ("First lap, a reader", read, 0),
        ("Later, no reader", alone, 1),
        ("Later, a reader", read, 1),
        ("The same loop with no emit", alone, 2),
    ]
    rows = [[name, *(figure(median(run[lap][i] for run in runs)) for i in range(4))] for name, runs, lap in cases]
    yield Table("One emit, at 500,000 a second", ["Case", "Median, ns", "p99", "p99.9", "Maximum"], rows)
