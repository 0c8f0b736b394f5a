# SPDX-License-Identifier: Apache-2.0
"""What a mark costs a Python job, and the daemon."""

import os
import sys
from collections.abc import Iterator
from functools import partial

from frame import OURS, RELEASE, Bench, Build, output, release, row
from harness import BUILD, SOURCE
from results import Cost, Detail, Multiple, Speedup
from rows.fetch import ask, load, scheduled

# The process's CPU time, so that the relay's thread counts too.
SCRIPT = """
import contextlib, ctypes, sys, time
from nrt_trace import span

if sys.argv[1] == "peer":
    span = contextlib.nullcontext
if sys.argv[1] == "relay":
    ctypes.CDLL(sys.argv[2]).nrt_init(1, b"framework", b"fal")

def measure(count):
    began = time.process_time_ns()
    for _ in range(count):
        with span("load_batch"):
            pass
    return (time.process_time_ns() - began) / count

measure(50000)
print(measure(300000))
"""


@row
def python_span(bench):
    """a span in Python, alone and under the relay, beside a context manager that does nothing"""
    output("make", "-s", "-C", BUILD, "tests/libnrt/libnrt.la")
    libnrt = BUILD / "tests/libnrt/.libs/libnrt.so.1"

    def contestant(kind, *wrapper):
        def run():
            with bench.daemon() as daemon:
                paths = {"PATH": f"{BUILD}:{os.environ['PATH']}", "PYTHONPATH": str(SOURCE / "client/python")}
                command = *wrapper, sys.executable, "-c", SCRIPT, kind, libnrt
                return float(output(*command, env=daemon.environment | paths))

        return run

    alone, relayed, peer = bench.interleave(
        contestant("alone"), contestant("relay", OURS.ctl, "run", "--"), contestant("peer")
    )
    cost = Cost("A span in Python, under the relay", relayed, " ns", 2000)
    yield from (cost, cost.headline(42, "One span in Python"))
    yield Detail(Cost("A span in Python, with no relay", alone, " ns", 2000))
    yield Detail(Multiple("A span in Python, under the relay", "contextlib.nullcontext", relayed, peer))


def drain_ns(bench: Bench, build: Build, mix: str) -> float:
    """The CPU time of the daemon's loop for each record, while its monitor reads full rings."""
    with bench.recorder(build, DrainInterval="1h") as daemon:
        load(bench.records(mix))
        before, _, after = scheduled(daemon), ask("metrics"), scheduled(daemon)
        assert daemon.cursor("@metrics")["read"] == bench.events
        return (after[0] - before[0]) / bench.events


@row
def marks(bench: Bench) -> Iterator[object]:
    """a mark in the daemon, beside an event and beside the last release"""
    contestants = (OURS, "marks"), (OURS, "realistic"), (release(), "marks")
    ours, event, theirs = bench.interleave(*(partial(drain_ns, bench, *each) for each in contestants), rounds=5)
    yield Multiple("A mark, in the daemon", "an event", ours, event, 2)
    yield Speedup("A mark, in the daemon", RELEASE, ours, theirs)
