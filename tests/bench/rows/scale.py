# SPDX-License-Identifier: Apache-2.0
"""A job of thousands of ranks: the size of a host's brief snapshot, and diagnose on many of them."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Iterator

from frame import OURS, RELEASE, Bench, output, release, row, seconds_and_mib
from results import Cost, Table, figure, spread
from snapshots import CORES, Job, write_job

RANKS = 16384
JOBS = {
    "Healthy": Job(RANKS),
    "A straggler": Job(RANKS, "device"),
    "A hang, with stacks": Job(RANKS, "hang"),
    "Every fourth rank late": Job(RANKS, "host", every=4),
}


def brief_snapshot(bench: Bench) -> bytes:
    """A process for each core is the largest case, and 300 executions are more than it has room for."""
    with bench.daemon() as daemon:
        output(OURS.ctl, "simulate", f"--processes={CORES}", "--few-events", "--executions=300", "--rate=200")
        assert daemon.cursor("@metrics")["written"] > 0
        return bytes(output(OURS.ctl, "snapshot", "--brief"))


def culprits(folder: Path) -> set[int]:
    verdict = json.loads(output(OURS.ctl, "diagnose", "--format=json", folder))
    return {rank for finding in verdict["findings"] for rank in finding["culprits"]}


@row
def scale(bench: Bench) -> Iterator[object]:
    """a brief snapshot of 128 cores, and diagnose on 16,384 ranks"""
    yield Cost(f"A brief snapshot of {CORES} cores", [len(brief_snapshot(bench)) / 2**20], " MiB", 1)
    rows, times, peaks = [], [], []
    for name, job in JOBS.items():
        quarter = replace(job, ranks=RANKS // 4)
        large, small = write_job(bench.folder / "large", job), write_job(bench.folder / "small", quarter)
        assert culprits(small) == set(quarter.culprits())
        commands = (OURS.ctl, large), (OURS.ctl, small), (release().ctl, small)
        runs = bench.interleave(*(partial(seconds_and_mib, ctl, "diagnose", path) for ctl, path in commands), rounds=3)
        seconds = [[each for each, _ in samples] for samples in runs]
        rows.append([name, *map(spread, seconds), figure(max(mib for _, mib in runs[0]))])
        times.append(seconds[0])
        peaks += [mib for _, mib in runs[0]]
        shutil.rmtree(large)
        shutil.rmtree(small)
    cost = Cost(f"`diagnose` on {RANKS:,} ranks, at worst", max(times, key=median), " s", 3)
    yield from (cost, cost.headline(50, cost.work), Cost("Its peak memory", [max(peaks)], " MiB", 512))
    heading = ["Job", f"{RANKS:,} ranks, s", "A quarter, s", f"That in {RELEASE}, s", "Peak MiB"]
    yield Table("`diagnose`, as a job grows", heading, rows)
