# SPDX-License-Identifier: Apache-2.0
"""History of a simulated 128-core host at 10 ms a step.

Ten minutes go through the daemon's writer. Two weeks of that would take days, so each other hour of the two weeks is a
link to that file of roll-ups: a query has to pass over as many files, and the size is scaled from the ten minutes.
"""

import json
import shutil
import time
from functools import partial
from typing import Iterator

from fleet_history import write_fleet
from frame import OURS, Bench, output, row, seconds_and_mib
from results import Cost, Multiple

HOSTS = 512
MINUTES, HOUR, DAY = 10, 3600, 86400
EXECUTIONS = 128 * 100 * 60 * MINUTES


def size(folder, table):
    return sum(path.stat().st_size for path in folder.glob(f"*/*/{table}-*"))


def fill_two_weeks(folder, start):
    (rollups,) = folder.glob("*/*/rollups-*")
    for hour in range(start - 14 * DAY, start, HOUR):
        path = rollups.parent.parent / time.strftime("date=%Y-%m-%d/rollups-v1-%H00.csv.zst", time.gmtime(hour))
        path.parent.mkdir(exist_ok=True)
        path.hardlink_to(rollups)


@row
def history(bench):
    """the size of history, and a ten-minute window out of two weeks"""
    folder, coarse, writer = bench.folder / "history", bench.folder / "coarse", OURS.program("bench-history")
    start = int(time.time()) // HOUR * HOUR - 2 * HOUR
    folder.mkdir()
    output(writer, folder, start, MINUTES, HOUR)
    shutil.copytree(folder, coarse, ignore=shutil.ignore_patterns("executions-*"))
    output(writer, coarse, start, 0, 2 * DAY)
    two_weeks = (size(folder, "rollups") + 13 * size(coarse, "rollups")) * DAY / (60 * MINUTES)
    yield Cost("History: an execution on disk", [size(folder, "executions") / EXECUTIONS], " bytes", 32)
    yield Cost("History: two weeks of roll-ups for 128 cores, scaled up", [two_weeks / 2**20], " MiB", 1024)

    window = [f"--since=@{start}", f"--until=@{start + 60 * MINUTES}", folder]
    _, alone = seconds_and_mib(OURS.ctl, "diagnose", *window)
    fill_two_weeks(folder, start)
    for each in folder, coarse:
        verdict = json.loads(output(OURS.ctl, "diagnose", "--format=json", *window[:2], each))
        assert [finding["culprits"] for finding in verdict["findings"]] == [[77]]
    for verb in "diagnose", "history", "executions --slowest=30":
        runs = [seconds_and_mib(OURS.ctl, *verb.split(), *window) for _ in bench.turns()]
        yield Cost(f"`{verb}` on ten minutes out of two weeks", [seconds for seconds, _ in runs], " s", 1)
        if verb == "diagnose":
            yield Cost("Peak memory of that `diagnose`", [mib for _, mib in runs], " MiB")
            yield Cost("The same with only those ten minutes in the history", [alone], " MiB")
    shutil.rmtree(folder)


@row
def fleet(bench: Bench) -> Iterator[object]:
    """history, with goodput, on a sparse day of 512 hosts"""
    folder = write_fleet(bench.folder / "fleet", HOSTS, 1, minutes=6, slow={"j1-0": 77})
    quarter = [folder / f"host=h{host}" for host in range(HOSTS // 4)]
    jobs = json.loads(output(OURS.ctl, "history", "--format=json", *quarter))["jobs"]
    assert all(job["goodput"] > 0 for job in jobs) and [job["job_id"] for job in jobs if job["costs"]] == ["j1-0"]
    contestants = (partial(seconds_and_mib, OURS.ctl, "history", *paths) for paths in ([folder], quarter))
    (seconds, peaks), (less, _) = (zip(*runs) for runs in bench.interleave(*contestants, rounds=3))
    work = f"`history` of {HOSTS} hosts, a sparse day"
    yield from (Cost(work, seconds, " s", 10), Cost("Its peak memory", peaks, " MiB"))
    yield Multiple(work, "a quarter of them", seconds, less, measure=" s")
    shutil.rmtree(folder)
