# SPDX-License-Identifier: Apache-2.0
"""A host of 128 cores in eager PyTorch: 320,000 executions a second, of 120 models on each core."""

import csv
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from frame import Bench, cpu_seconds, output, program, row
from harness import wait_for
from results import Cost
from rows.memory import write_rollups

CORES, RATE, SECONDS = 128, 2500, 20
HOUR, DAY, HISTORY_MAX_SIZE = 3600, 86400, 4 * 2**30


def rolled_up(history: Path) -> int:
    tables = (output("zstdcat", path, text=True).splitlines() for path in history.glob("*/*/rollups-*"))
    return sum(int(line["executions"]) for table in tables for line in csv.DictReader(table))


@row
def eager_host(bench: Bench) -> Iterator[object]:
    """the daemon of 128 cores in eager PyTorch, and whether its history has every execution"""
    history = bench.folder / "eager-host"
    # The daemon has these to pack meanwhile, as it has after each hour.
    earlier = write_rollups(history, CORES, 120, 6)
    with bench.daemon(HistoryDirectory=history) as daemon:
        with subprocess.Popen([program("bench-eager"), "host", str(CORES), str(SECONDS)]) as job:
            time.sleep(SECONDS / 2 - 1)
            began, used = time.monotonic(), cpu_seconds(daemon.process)
            time.sleep(SECONDS / 2)
            share = 100 * (cpu_seconds(daemon.process) - used) / (time.monotonic() - began)
            # Now, since the rings of a job that has ended may be given up.
            peak = (daemon.proc_status("VmHWM") - daemon.proc_status("RssShmem")) / 1024
        assert job.returncode == 0
        wait_for(lambda: "live" not in daemon.states())
        daemon.ask("history")
    earlier.unlink()
    missing = CORES * RATE * SECONDS - rolled_up(history)
    shutil.rmtree(history)
    yield Cost(f"The daemon's CPU on {CORES} eager cores", [share], "%")
    yield Cost("Its memory", [peak], " MiB")
    yield Cost("Executions that it lost", [missing], "", 0)


@row
def eager_history(bench: Bench) -> Iterator[object]:
    """two weeks of that host's roll-ups, scaled up from an hour of one core with its share of HistoryMaxSize"""
    folder, start, share = bench.folder / "eager", int(time.time()) // HOUR * HOUR - 2 * HOUR, HISTORY_MAX_SIZE // CORES
    folder.mkdir()
    output(program("bench-eager"), "hour", folder, start)
    (path,) = folder.glob("*/*/rollups-*")
    # This stands for the other hours.
    others = path.parents[1] / "date=2020-01-01/rollups-v1-0000.csv.zst"
    others.parent.mkdir()
    others.write_bytes(bytes(share // 2))
    others.chmod(0o440)
    sizes = [path.stat().st_size]
    for later in HOUR, 2 * DAY:
        output(program("bench-eager"), "pack", folder, share, later)
        sizes.append(path.stat().st_size)
    shutil.rmtree(folder)
    # The last hour is not yet packed when the next begins. A quarter of the size is kept for executions and usage.
    mib = CORES * (1.1 * sizes[0] + 23 * sizes[1] + 13 * 24 * sizes[2]) / 2**20
    yield Cost("Two weeks of its roll-ups", [mib], " MiB", HISTORY_MAX_SIZE * 3 / 4 / 2**20)
