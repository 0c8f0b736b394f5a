# SPDX-License-Identifier: Apache-2.0
"""How long the relay holds a job up. The job is tests/soak/program.c, on the tests' stand-in for libnrt."""

import signal
from functools import partial
from typing import Iterator

import programs
from frame import OURS, Bench, output, row
from harness import BUILD, Daemon
from results import Cost

RATES = (200_000, 1_000_000)


def milliseconds(daemon: Daemon, steps: str, traced: bool) -> float:
    outcome = programs.run(daemon.folder, steps, traced, None, OURS.relay, NRT_TRACE_DIR=str(daemon.folder))
    assert outcome.status == 0 and not outcome.errors, outcome
    return int(outcome.output.split()[-1]) / 1000


@row
def delays(bench: Bench) -> Iterator[object]:
    """fork() at the 99th percentile, and nrt_init() with a stopped daemon, beside an untraced job"""
    output("make", "-s", "-C", BUILD, "tests/soak/program", "tests/libnrt/extension.la")
    work = {
        f"`fork()` at p99, at {rate:,} events/s": (f"load init stream:{rate} time_forks:200 exit", 1)
        for rate in RATES
    }
    work["`nrt_init()`, daemon stopped"] = ("load time_init", 20)
    for name, (steps, target) in work.items():
        with bench.daemon() as daemon:
            daemon.process.send_signal(signal.SIGSTOP if "time_init" in steps else signal.SIGCONT)
            run = partial(milliseconds, daemon, steps)
            samples = bench.interleave(partial(run, False), partial(run, True), rounds=5)
        yield Cost(f"Delay of {name}", [ours - alone for alone, ours in zip(*samples)], " ms", target)
