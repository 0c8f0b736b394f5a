# SPDX-License-Identifier: Apache-2.0
"""A whole host's worth of simulated cores, with rings of the default size. Each host fills 4 GiB."""

import subprocess
import time
from contextlib import contextmanager
from statistics import median

from frame import OURS, RELEASE, cpu_seconds, release, row
from harness import wait_for
from results import Cost, Detail, Speedup, Table, figure, spread

CORES, RING_SIZE, EVENTS_AN_EXECUTION = 128, 262144, 964


@contextmanager
def busy_host(bench, build, processes, rate):
    executions = round(rate / CORES / EVENTS_AN_EXECUTION)
    flags = f"--processes={processes}", f"--cores={CORES // processes}", f"--rate={executions}", "--duration=1h"
    with bench.recorder(build) as daemon:
        with subprocess.Popen([OURS.ctl, "simulate", *flags], stderr=subprocess.DEVNULL) as job:
            try:
                wait_for(lambda: daemon.states() == ["live"] * processes)
                yield daemon
            finally:
                job.terminate()
        wait_for(lambda: "live" not in daemon.states())


def window(daemons, seconds):
    """For each daemon, the events that it read in a second and its nanoseconds of CPU for each."""

    def now():
        return [(time.monotonic(), each.cursor("@metrics")["read"], cpu_seconds(each.process)) for each in daemons]

    before = now()
    time.sleep(seconds)
    changes = ([end - start for start, end in zip(*pair)] for pair in zip(before, now()))
    return [(events / elapsed, 1e9 * cpu / events) for elapsed, events, cpu in changes]


def wait_for_lap(daemons):
    while any(daemon.cursor("@metrics")["written"] < 1.05 * CORES * RING_SIZE for daemon in daemons):
        time.sleep(0.5)


def costs(windows, index):
    return [daemons[index][1] for daemons in windows]


@row
def host(bench):
    """the daemon with 128 processes, beside the last release's, which runs at the same time"""
    with busy_host(bench, OURS, CORES, 2e6) as ours, busy_host(bench, release(), CORES, 2e6) as theirs:
        first = [window((ours, theirs), 1) for _ in range(3)]
        wait_for_lap((ours, theirs))
        lost = ours.cursor("@metrics")["lost"]
        later = [window((ours, theirs), 1) for _ in bench.turns()]
        lost = ours.cursor("@metrics")["lost"] - lost
    # Ten nanoseconds an event are 1% of a CPU at a million a second.
    work = "The daemon's CPU on 128 busy cores, per million events/s"
    cost = Cost(work, [ns / 10 for ns in costs(later, 0)], "%", 4)
    yield from (cost, cost.headline(30, work))
    yield Cost("Events that it lost", [lost], "", 0)
    yield Detail(Cost("The daemon's CPU on the rings' first lap", [ns / 10 for ns in costs(first, 0)], "%"))
    yield Speedup("The daemon, on 128 busy cores", RELEASE, costs(later, 0), costs(later, 1))


@row
def flood(bench):
    """the daemon with one process whose 128 cores try for 12 million events a second"""
    with busy_host(bench, OURS, 1, 12e6) as daemon:
        wait_for_lap([daemon])
        windows = [window([daemon], 1)[0] for _ in bench.turns()]
        lost = daemon.cursor("@metrics")["lost"]
    rate, shares = median(rate for rate, _ in windows), [rate * ns / 1e7 for rate, ns in windows]
    heading = ["Million events a second", "The daemon's share of a CPU (target: 50% at 12 million)", "Events lost"]
    yield Table("A flood from 128 cores", heading, [[figure(rate / 1e6), spread(shares, "%"), f"{lost:,}"]])
