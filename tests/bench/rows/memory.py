# SPDX-License-Identifier: Apache-2.0
"""The daemon's memory beyond the rings, while it records many simulated models and packs their earlier roll-ups."""

import itertools
import os
import random
import shutil
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from frame import row
from harness import START, STOP, Daemon, Producer, record
from results import Cost

HOUR, ROLLUP = 3600, 10
# Cores, models on each, and minutes of roll-ups.
SHAPES = (64, 120, 60), (64, 1200, 6), (640, 120, 6)


def write_rollups(history: Path, cores: int, models: int, minutes: int) -> Path:
    """As they are before packing: two hours old, in the documented format."""
    start, noise = int(time.time()) // HOUR * HOUR - 2 * HOUR, random.Random(1)
    path = history / time.strftime("host=h/date=%Y-%m-%d/rollups-v1-%H00.csv.zst", time.gmtime(start))
    path.parent.mkdir(parents=True)
    rows = []
    for core, model in itertools.product(range(cores), range(models)):
        parts = ",".join(str(noise.randrange(1000, 9000)) for _ in range(9))
        label = f'{10**15 + core},"serving",{core},{core},0,"/cache/MODULE_{model:020}/model.neff",{10**14 + model}'
        slowest = f'"",0,@000000000,1,9000000,9100000,50,0,1000,{parts}'
        rows.append(f"{label},@,10,3,0,27000,27300,27300,{parts},368*1 369*1 370*1,{slowest}\n")
    template = "".join(rows).encode()
    with subprocess.Popen(["zstd", "-q1", "-o", path], stdin=subprocess.PIPE) as zstd:
        for second in range(start, start + 60 * minutes, ROLLUP):
            zstd.stdin.write(template.replace(b"@", b"%d" % second))
    os.utime(path, (start + HOUR,) * 2)
    return path


def run_models(producer: Producer, cores: int, models: list[int], turn: int) -> None:
    now, records = time.time_ns() - 10**9, []
    for core, (index, model) in itertools.product(range(cores), enumerate(models)):
        start, id = now + index * 10**6, 2 * (turn * len(models) + index) + 1
        data = struct.pack("<Q", model)
        records.append(record("nrt_execute", START, nc=core, id=id, time_ns=start, data=data))
        records.append(record("nrt_execute", STOP, nc=core, id=id + 1, tracking_id=id, time_ns=start + 900000))
    producer.write(*records)


def peak_mib(folder: Path, cores: int, models: int, minutes: int) -> float:
    """Each model runs every ten seconds, until the file is packed and each core has had 600 executions."""
    folder.mkdir()
    rollups, peak = write_rollups(folder / "history", cores, models, minutes), 0
    daemon = Daemon(folder, HistoryDirectory=folder / "history", MetricsCoresMaxPerUser=1024)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder / "history")
        stack.callback(daemon.start().stop)
        environment = os.environ | {"NRT_TRACE_DIR": str(folder)}
        producers = [Producer(10 if cores > 64 else 1, 4096, env=environment) for _ in range(64)]
        for producer in producers:
            stack.callback(producer.exit)
            ids = [producer.intern(f"/cache/MODULE_{model:020}/model.neff") for model in range(models)]
        for turn in itertools.count():
            if turn * models >= 600 * ROLLUP and not rollups.stat().st_mode & 0o200:
                break
            began = time.monotonic()
            for producer in producers:
                run_models(producer, cores // 64, ids[turn % ROLLUP :: ROLLUP], turn)
            while True:
                peak = max(peak, daemon.proc_status("VmHWM") - daemon.proc_status("RssShmem"))
                if time.monotonic() > began + 1:
                    break
                time.sleep(0.05)
        assert daemon.cursor("@metrics")["lost"] == 0
    return peak / 1024


@row
def memory(bench):
    """the daemon's peak memory beyond the rings, with many models"""
    # They mostly wait, and nothing is timed.
    with ThreadPoolExecutor() as pool:
        peaks = pool.map(lambda shape: peak_mib(bench.folder / f"memory-{shape[0]}-{shape[1]}", *shape), SHAPES)
    for (cores, models, minutes), peak in zip(SHAPES, peaks):
        work = f"The daemon's memory, {cores} cores of {models:,} models"
        yield Cost(work, [peak], " MiB", 128 if minutes == 60 else None)
