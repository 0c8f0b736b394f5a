# SPDX-License-Identifier: Apache-2.0
"""A whole host's worth of simulated cores, with rings of the default size."""

import subprocess
import time
from pathlib import Path

from frame import row
from harness import CTL, wait_for
from results import Table, figure, spread

CORES, EVENTS_AN_EXECUTION, SECONDS = 128, 964, 4
# Three ticks: more than that unread means that the drain is falling behind.
BACKLOG_SECONDS = 0.3


def cpu_seconds(daemon):
    return int(Path(f"/proc/{daemon.process.pid}/schedstat").read_text().split()[0]) / 1e9


def run(bench, processes, rate):
    """Returns the events a second that came, the daemon's percentage of one CPU, and whether it kept up."""
    executions = max(round(rate / CORES / EVENTS_AN_EXECUTION), 1)
    flags = f"--processes={processes}", f"--cores={CORES // processes}", f"--rate={executions}", "--duration=1h"
    with bench.daemon() as daemon, subprocess.Popen([CTL, "simulate", *flags], stderr=subprocess.DEVNULL) as job:
        try:
            wait_for(lambda: daemon.states() == ["live"] * processes)
            time.sleep(1)
            written, cpu, began = daemon.cursor("@metrics")["written"], cpu_seconds(daemon), time.monotonic()
            time.sleep(SECONDS)
            account, cpu, elapsed = daemon.cursor("@metrics"), cpu_seconds(daemon) - cpu, time.monotonic() - began
        finally:
            job.terminate()
        wait_for(lambda: "live" not in daemon.states())
    reached = (account["written"] - written) / elapsed
    return reached, 100 * cpu / elapsed, account["lost"] == 0 and account["unread"] <= BACKLOG_SECONDS * reached


def highest_rate(bench, processes):
    best, rate = 0, 2e6
    while True:
        reached, _, kept_up = run(bench, processes, rate)
        if not kept_up:
            return f"{figure(best / 1e6)} million"
        best = max(best, reached)
        if reached < 0.85 * rate:
            return f"{figure(best / 1e6)} million, all that the simulator could make"
        rate *= 1.5


@row
def host(bench):
    """128 processes, and one process with 128 cores"""
    rows = []
    for name, processes in ("128 processes", CORES), ("1 process, 128 cores", 1):
        low, high = bench.interleave(*(lambda r=rate: run(bench, processes, r) for rate in (1e5, 1e6)), rounds=3)
        cells = [
            spread([cpu * rate / reached for reached, cpu, _ in runs], "%") for runs, rate in ((low, 1e5), (high, 1e6))
        ]
        rows.append([name, *cells, highest_rate(bench, processes)])
    heading = ["Producers", "Daemon's CPU at 100,000 events/s", "At 1,000,000", "Highest rate with no loss, events/s"]
    yield Table("A host of 128 cores", heading, rows)
