# SPDX-License-Identifier: Apache-2.0
"""A case is what the hosts hold of a job, with the right verdict. A fault is a function that makes one of a shape."""

import random
from dataclasses import dataclass, field

from engine import NEVER, SECOND, simulate
from shapes import SHAPES

FAULTS = {}
SERVERS = {name for name, shape in SHAPES.items() if shape.is_server}


@dataclass
class Truth:
    # The kinds of finding that are right. Together the findings must name all of `culprits`, and may name `suspects`.
    kinds: list = field(default_factory=list)
    culprits: list = field(default_factory=list)
    suspects: list = field(default_factory=list)
    # What is right in place of a finding: a note of this kind, with this bottleneck if there is one; or nothing at all.
    note: str = None
    bottleneck: list = None
    may_be_silent: bool = False
    # What the finding must say, unless it is None.
    side: str = None
    unseen: list = None
    # What the finding is measured against, unless it is None.
    cause: str = None
    slowdown: float = None
    since_ns: int = None
    window_ns: int = None
    step_ns: float = None
    host: str = None


class Capture:
    """What the hosts hold of one run of a job, at the time `until`."""

    def __init__(self, job, programs=None, rank=0):
        """The times are those of the group of `rank`, which is caught in its last step."""
        self.job, self.ranks = job, simulate(job, programs or job.programs)
        self.hosts = list(range(job.hosts))
        # By a process's first rank: its end, as (time, a key of files.ENDS); and other facts, each (begin, end, keys).
        self.ends, self.facts = {}, {}
        # The step from which a rank has numerical errors.
        self.errors = {}
        self.step_ends = [max(ends) for ends in zip(*(self.ranks[it].step_ends for it in job.group_of(rank)))]
        before, last = self.step_ends[-2:]
        self.until = max(before, last - job.compute) + job.rng.uniform(0, 0.8) * min(last - before, job.compute)
        self.since = [job.rng.uniform(*self.step_ends[:3:2]) if job.wrapped else 0 for _ in range(job.ranks)]
        # No two hosts are collected at the same moment.
        self.early = [job.rng.uniform(0, min(job.compute, SECOND)) for _ in self.hosts]

    def end(self, rank, time, how):
        first = self.job.process_of(rank)[0]
        self.ends[first] = min(self.ends.get(first, (NEVER, how)), (time, how))

    def seen(self):
        return {rank for rank in range(self.job.ranks) if self.job.host_of(rank) in self.hosts}

    def perhaps_leave_out_a_host(self, keep):
        """One that has none of the ranks in `keep`, and only where these still have more peers than themselves."""
        job = self.job
        spare = [host for host in self.hosts if host not in set(map(job.host_of, keep))]
        has_peers = job.stages == 1 and not job.is_server and job.ranks - job.per_host > 2 * len(keep)
        if spare and has_peers and job.rng.random() < 0.2:
            self.hosts.remove(job.rng.choice(spare))


@dataclass
class Case:
    # The truth is about the first. Any others are healthy, and share its hosts.
    captures: list
    truth: Truth
    details: str = ""


class Draw:
    """Draws the jobs of one shape."""

    def __init__(self, shape, rng):
        self.shape, self.rng = shape, rng

    def __call__(self, suits=lambda job: True, **fixed):
        for _ in range(1000):
            if suits(job := self.shape(self.rng, **fixed)):
                return job
        raise ValueError(f"no job of the shape {self.shape.__name__} suits this fault")


def fault(only=SHAPES, but=(), weight=1):
    """Registers a fault for some shapes. Its share of the corpus is by its weight."""

    def register(function):
        function.shapes, function.weight = [name for name in SHAPES if name in only and name not in but], weight
        FAULTS[function.__name__.replace("_", "-")] = function
        return function

    return register


def make(shape, fault_name, seed):
    """A case depends on these three alone."""
    rng = random.Random(f"{shape} {fault_name} {seed}")
    return FAULTS[fault_name](Draw(SHAPES[shape], rng), rng)


def changed(job, ranks, steps, change):
    """The job's programs, with `change(operations, rank, step)` in place of those steps of those ranks."""
    programs = [list(program) for program in job.programs]
    for rank in ranks:
        for step in steps:
            programs[rank][step] = change(programs[rank][step], rank, step)
    return programs


def has_company(job):
    return len(job.group_of(0)) > 1


def pick(job):
    """A rank, and it alone or with the other cores of its process."""
    rank = job.rng.randrange(job.ranks)
    whole = 2 * job.cores <= len(job.peers_of(rank)) and job.rng.random() < 0.5
    return rank, list(job.process_of(rank)) if whole else [rank]
