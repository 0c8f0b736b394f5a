# SPDX-License-Identifier: Apache-2.0
"""Writes the brief snapshots of one large simulated job, in the documented format, far faster than a daemon could.

Each rank is a process. The healthy draw their executions from a pool, so that few have to be made. Culprits do not:
two that were late by the very same amounts would seem to wait for each other."""

import json
import random
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Iterator

CORES, STEPS, PERIODS, POOL = 128, 40, 40, 509
MS, SECOND = 10**6, 10**9
NOW_S, STEP_NS, LATE_NS = 1_798_156_800, 200 * MS, 40 * MS
STEPS_IN_PERIOD = 50
MODEL = {"model_id": 605291374318702, "model_name": "simulated-llm.neff"}
CATALOG = [{"id": MODEL["model_id"], "name": MODEL["model_name"]}, {"id": 0, "name": "kbl_exec_post"}]
DEPTH = 30

compact = partial(json.dumps, separators=(",", ":"))


@dataclass(frozen=True)
class Job:
    """The last of each `every` ranks has the fault. A slow host turns slow halfway through what is known."""

    ranks: int
    fault: str = ""  # "device", "host" or "hang"
    every: int = 0

    def culprits(self) -> range:
        every = self.every or self.ranks
        return range(every - 1, self.ranks if self.fault else 0, every)

    def last_ns(self) -> int:
        return (NOW_S - (60 if self.fault == "hang" else 0)) * SECOND


def step_parts(noise: random.Random, step_ns: int, device_ns: int, host_ns: int) -> list[int]:
    compute, code = (round(noise.gauss(ms * MS, MS / 2)) + late for ms, late in ((120, device_ns), (10, host_ns)))
    runtime = noise.randrange(40_000, 60_000)
    return [step_ns - compute - runtime - code, 0, compute, 0, 0, 0, runtime, 0, code, 8, compute // 4, MS]


def steps(job: Job, count: int, noise: random.Random, is_culprit: bool, onset: int) -> Iterator[tuple[int, list[int]]]:
    """Each step's length, which all ranks share, and this rank's parts and details."""
    shared = random.Random(count)
    for step in range(count):
        device_ns, host_ns = LATE_NS * (job.fault == "device"), LATE_NS * (job.fault == "host" and step >= onset)
        step_ns = STEP_NS + shared.randrange(2 * MS) + device_ns + host_ns
        yield step_ns, step_parts(noise, step_ns, device_ns * is_culprit, host_ns * is_culprit)


@cache
def rows(job: Job, seed: int, is_culprit: bool) -> str:
    noise, executions, periods, before = random.Random(seed), [], [], [0] * 16
    for step_ns, parts in steps(job, STEPS, noise, is_culprit, 0):
        gap_ns = parts[6] + parts[8]
        executions.append([1, 2, 19, 1, gap_ns, 0, step_ns - gap_ns, 0, 20_000, 30_000, *parts])
    executions[0][5] = job.last_ns() - sum(row[4] + row[6] for row in executions)
    for index, (_, parts) in enumerate(steps(job, PERIODS, noise, is_culprit, PERIODS // 2)):
        sums = [ns * STEPS_IN_PERIOD // (1 if place == 9 else 1000) for place, ns in enumerate(parts)]
        row = [job.last_ns() // SECOND - 10 * (PERIODS - index), 10, 1, STEPS_IN_PERIOD, *sums]
        periods.append([now - then for now, then in zip(row, before)])
        before = row
    return compact({"executions": executions, "periods": periods})[1:]


def core(job: Job, rank: int, place: dict[str, int], is_culprit: bool) -> str:
    last_ns = job.last_ns()
    record = place | {"measured": True, "worker_gid": rank, "joined_rank": rank, "world_size": job.ranks}
    record |= {"first_ns": last_ns - 3600 * SECOND, "last_ns": last_ns + MS, "begun": 18000}
    record |= {"last_call": 2, "last_call_ns": last_ns + 30_000, "open": 2 * (job.fault == "hang" and not is_culprit)}
    return f"{compact(record)[:-1]},{rows(job, rank if is_culprit else rank % POOL, is_culprit)}"


def facts(job: Job, place: dict[str, int], is_culprit: bool) -> Iterator[dict[str, object]]:
    def fact(kind: str, seconds: int, **keys: object) -> dict[str, object]:
        times = {"start_ns": (NOW_S - seconds) * SECOND, "duration_ns": (seconds - 1) * SECOND}
        return {"producer": place["producer"], "kind": kind, **times, **keys}

    yield fact("timeout", 3600, timeout_ns=600 * SECOND)
    yield fact("memory", 3000, nc_idx=0, used_bytes=20 << 30, limit_bytes=24 << 30)
    if job.fault == "hang":
        thread = {"pid": place["pid"], "tid": place["pid"], "program": "python", "name": "python", "executes": True}
        where = {"wait": "lock", "frame": DEPTH} if is_culprit else {"wait": "device", "frame": DEPTH - 1}
        yield fact("thread", 55, **thread, **where, state="sleeping", measured_ns=5 * SECOND, has_io=True)
    else:
        yield fact("stack", 1, tid=place["pid"], frame=DEPTH - 1)


def snapshot(job: Job, host: int) -> str:
    name = {"host": f"trn-{host}", "boot": f"{host:032x}"}
    head = {"version": 1, **name, "taken_ns": NOW_S * SECOND, "brief": True}
    frames = [
        {"function": f"layer_{depth}", "file": "/opt/venv/lib/python3.11/model.py", "line": 10, "caller": depth}
        for depth in range(DEPTH)
    ]
    processes, all_facts, spans, cores = [], [], [], []
    for index in range(CORES):
        rank, process = host * CORES + index, {"producer": index + 1, "pid": 1000 + index}
        place, is_culprit = process | {"nc_idx": 0}, rank in job.culprits()
        origin = {"name": "python", **name, "job_id": "simulated-1", "rank": rank, "world_size": job.ranks}
        processes.append(process | origin | {"first_core": index, "process_state": "live"})
        all_facts += facts(job, place, is_culprit)
        cores.append(core(job, rank, place, is_culprit))
        for number, kind in enumerate(["nrt_execute", "kbl_exec_wait"] * (job.fault == "hang" and not is_culprit)):
            span = {"event_type": kind, "tracking_id": number + 1, "start_ns": job.last_ns() + MS}
            spans.append(place | span | MODEL | {"thread_id": place["pid"]})
    preface = {"snapshot": head, "processes": processes, "frames": frames, "facts": all_facts, "catalog": CATALOG}
    return f'{compact(preface)[:-1]},"cores":[{",".join(cores)}],"open_spans":{compact(spans)},"events":[]}}'


def write_job(folder: Path, job: Job) -> Path:
    folder.mkdir()
    for host in range(job.ranks // CORES):
        (folder / f"trn-{host}.json").write_text(snapshot(job, host))
    rows.cache_clear()
    return folder
