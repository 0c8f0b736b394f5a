# SPDX-License-Identifier: Apache-2.0
"""Saves a case in one of the ways in which users have their traces."""

import json
import random
from dataclasses import dataclass
from hashlib import blake2b

from engine import MS, NEVER
from events import Core, epoch

# How a process may end: its state, and the facts of it.
ENDS = {
    None: ("live", []),
    "exits": ("closed", [dict(kind="exit")]),
    "raises": ("closed", [dict(kind="exit", status=1)]),
    "aborts": ("died", [dict(kind="exit", signal=6)]),
    "segfaults": ("died", [dict(kind="exit", signal=11)]),
    "is cancelled": ("died", [dict(kind="exit", signal=15)]),
    "is killed": ("died", [dict(kind="kill", signal=15, sender="launcher"), dict(kind="exit", signal=15)]),
}


def digest(*parts):
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@dataclass
class View:
    """What should make no difference to a verdict."""

    # In place of the job's own way to name models.
    names: str = None
    # Renames each model, one to one.
    salt: str = None
    # For each rank, its number.
    numbers: list = None
    # Seeds another order of the processes in each file.
    order: int = None

    def world(self, job):
        return job.ranks if job.one_world else job.width

    def gid(self, job, rank):
        return (self.numbers[rank] if self.numbers else rank) % self.world(job)

    def name(self, job, rank, graph):
        staged = f"stage{graph.stage}-{graph.name}"
        name = {
            "shared": f"{graph.name}.neff",
            "stage": f"{staged}.neff",
            "host": f"/tmp/{digest(job.host_of(rank))[:8]}/{staged}.neff",
            "rank": f"/tmp/{digest(rank // job.cores)[:8]}/model.MODULE_{digest(rank // job.cores, staged)[:8]}.neff",
            "one": "file.neff",
        }[self.names or job.names]
        return f"{digest(self.salt, name)[:12]}.neff" if self.salt else name


def pid_of(job, rank):
    """Containers give every host the same pids."""
    return 4000 + 100 * (rank % job.per_host // job.cores + job.first_core + 64 * job.restart)


class Process:
    """One process, as it was when its host was collected."""

    def __init__(self, capture, ranks, view, early):
        self.capture, self.job, self.ranks, self.view = capture, capture.job, ranks, view
        self.pid = pid_of(self.job, ranks[0])
        self.producer = self.pid // 100
        self.now = capture.until - early
        self.ended, how = capture.ends.get(ranks[0], (NEVER, None))
        if self.ended > self.now:
            self.ended, how = NEVER, None
        self.state, self.last_facts = ENDS[how]

    def unix_time(self, time):
        return epoch(self.job, self.ranks[0]) + int(time)

    def events(self, tail="", has_gid=True):
        capture, until, lines = self.capture, min(self.now, self.ended), []
        if self.state == "died":
            # What the relay had not yet fetched is lost.
            until -= random.Random(until).uniform(0, 50 * MS)
        for rank in self.ranks:
            lines += Core(capture, rank, self.view).lines(capture.since[rank], until, self.pid, has_gid, tail)
        return lines

    def facts(self):
        """One that lasts is known up to the time of the capture."""
        facts = [(0, NEVER, dict(kind="timeout", timeout_ns=int(self.job.timeout)))]
        facts += self.capture.facts.get(self.ranks[0], []) + [(self.ended, self.ended, it) for it in self.last_facts]
        for begin, end, keys in facts if self.job.has_facts else []:
            if begin <= (now := min(self.now, self.ended)):
                times = dict(start_ns=self.unix_time(begin), duration_ns=int(min(end, now) - begin))
                yield dict(keys, producer=self.producer, **times)

    def origin(self, host):
        job, first = self.job, self.ranks[0]
        origin = dict(producer=self.producer, pid=self.pid, name="python", host=host, job_id=job.name)
        origin.update(restart=job.restart, first_core=job.first_core + first % job.per_host, process_state=self.state)
        if self.view.world(job) > 1:
            origin.update(rank=self.view.gid(job, first), world_size=self.view.world(job))
        if self.ended < NEVER:
            # The daemon takes a moment to notice.
            origin.update(ended_ns=self.unix_time(self.ended + random.Random(self.ended + 1).uniform(0, 50 * MS)))
        return origin


def processes_of(case, host, view):
    processes, early = [], case.captures[0].early[host]
    for capture in case.captures:
        job, own_view = capture.job, view if capture is case.captures[0] else View()
        for first in range(host * job.per_host, (host + 1) * job.per_host, job.cores):
            processes.append(Process(capture, job.process_of(first), own_view, early))
    if view.order is not None:
        random.Random(view.order).shuffle(processes)
    return processes


def document(parts, preface=""):
    return "{" + preface + '"events":[' + ",".join(",".join(lines) for lines in parts if lines) + '],"data_version":2}'


def snapshot(processes, host):
    head = dict(version=1, host=host, boot=digest(host), taken_ns=max(it.unix_time(it.now) for it in processes))
    facts = [fact for process in processes for fact in process.facts()]
    preface = json.dumps(dict(snapshot=head, processes=[process.origin(host) for process in processes], facts=facts))
    parts = [
        it.events(f',"pid":{it.pid},"producer":{it.producer}', len(it.ranks) > 1 or not it.job.rank_in_origin_only)
        for it in processes
    ]
    return document(parts, preface[1:-1] + ",")


def save(case, folder, view=View()):
    layout = case.captures[0].job.layout
    for host in case.captures[0].hosts:
        processes, name = processes_of(case, host, view), f"node{host}"
        if layout == "snapshot":
            (folder / f"{name}.json").write_text(snapshot(processes, name))
            continue
        parts = {it.pid: it.events(f',"pid":{it.pid}' if layout.endswith("pid") else "") for it in processes}
        if layout.startswith("host"):
            (folder / f"{name}.json").write_text(document(parts.values()))
        else:
            for pid, lines in parts.items():
                (folder / f"{name}-{pid}.json").write_text(document([lines]))
