# SPDX-License-Identifier: Apache-2.0
"""What it costs to measure and sample a Python process all the time."""

import subprocess
import sys
import time
from pathlib import Path

from frame import OURS, row
from results import Cost
from stacks import LIBNRT
from usage import WORKING

WORKERS, SECONDS = 8, 5


def watcher_of(pid):
    """Its CPU time in nanoseconds, and how often it has run."""
    (task,) = [each for each in Path(f"/proc/{pid}/task").iterdir() if "nrt-trace-watch" in (each / "comm").read_text()]
    cpu_ns, _, runs = map(int, (task / "schedstat").read_text().split())
    return cpu_ns, runs


@row
def facts(bench):
    """the thread that measures and samples a Python rank with stacks 30 deep and 8 loader workers"""
    with bench.recorder(OURS) as daemon:
        command = [OURS.ctl, "run", "--", sys.executable, WORKING, LIBNRT, str(WORKERS)]
        with subprocess.Popen(command, env=daemon.environment, stdin=subprocess.PIPE) as rank:

            def one_round():
                before, began = watcher_of(rank.pid), time.monotonic()
                time.sleep(SECONDS)
                return [(new - old) / (time.monotonic() - began) for old, new in zip(before, watcher_of(rank.pid))]

            time.sleep(SECONDS)
            cpu_ns, runs = zip(*bench.interleave(one_round, rounds=5)[0])
    yield Cost("Share of a CPU for a Python rank's usage and sampled stacks", [ns / 1e7 for ns in cpu_ns], "%", 0.2)
    yield Cost("Wake-ups a second for that", runs, "")
