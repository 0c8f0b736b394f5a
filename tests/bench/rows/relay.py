# SPDX-License-Identifier: Apache-2.0
"""The path of a real job's events: libnrt, the relay, the ring and the daemon. serde_json stands in for libnrt."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from frame import OURS, RELEASE, Bench, Build, cpu_seconds, peers, program, release, row
from harness import Daemon
from results import Cost, Table, figure, judged, spread

PROCESSES = 16
# In periods of 10 ms. The first pay for having been stopped, and the rest hold one of history's writes.
WARM_UP, MEASURED = 50, 400
# A training step's stack is about this deep.
JOB = """
import ctypes, sys

def call(depth):
    return call(depth - 1) if depth else ctypes.CDLL(sys.argv[1]).job_serve(*map(str.encode, sys.argv[2:]))

call(40)
"""


class Round(NamedTuple):
    """For each process. Times are in nanoseconds."""

    events: float
    elapsed: float
    libnrt: float
    relay: float
    facts: float
    daemon: float

    def percent(self, parts: tuple[str, ...] = ("libnrt", "relay", "facts", "daemon")) -> float:
        return 100 * sum(getattr(self, part) for part in parts) / self.elapsed


def watcher_ns(job: subprocess.Popen) -> int:
    """The CPU time of the thread that takes stacks and reads the process's usage."""
    tasks = Path(f"/proc/{job.pid}/task").iterdir()
    watchers = [task for task in tasks if (task / "comm").read_text() == "nrt-trace-watch\n"]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in watchers)


def run_jobs(daemon: Daemon, jobs: list[subprocess.Popen], mode: str, periods: int) -> Round:
    facts, began = -sum(map(watcher_ns, jobs)), cpu_seconds(daemon.process)
    for job in jobs:
        print(mode, periods, file=job.stdin)
    events, elapsed, others, libnrt = map(sum, zip(*(map(int, job.stdout.readline().split()) for job in jobs)))
    facts += sum(map(watcher_ns, jobs))
    totals = events, elapsed, libnrt, others - libnrt - facts, facts, 1e9 * (cpu_seconds(daemon.process) - began)
    return Round(*(total / len(jobs) for total in totals))


@contextmanager
def host(
    bench: Bench, shape: str, types: str, processes: int, build: Build = OURS, cpu: int = None
) -> Iterator[Callable[..., Round]]:
    """Gives a function that has the jobs run some periods. With no types, nothing traces them."""
    library = program("bench-job.la").parent / ".libs/bench-job.so"
    command = [sys.executable, "-c", JOB, library, peers().with_name("libnrt.so"), shape]
    with bench.recorder(build) as daemon, ExitStack() as stack:
        environment = daemon.environment | ({"LD_PRELOAD": str(build.relay), "NRT_TRACE_TYPES": types} if types else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        if cpu is not None:
            os.sched_setaffinity(daemon.process.pid, [cpu])
            command = ["taskset", "--cpu-list", str(cpu), *command]
        jobs = [stack.enter_context(subprocess.Popen(command, env=environment, **pipes)) for _ in range(processes)]

        def signal_all(number: int) -> None:
            for process in *jobs, daemon.process:
                process.send_signal(number)

        def run(mode: str, *periods: int) -> Round:
            """Gives the last. Between its turns a host is stopped, so that its timers cost the others nothing."""
            signal_all(signal.SIGCONT)
            rounds = [run_jobs(daemon, jobs, mode, count) for count in periods]
            signal_all(signal.SIGSTOP)
            return rounds[-1]

        try:
            run_jobs(daemon, jobs, "paced", 20)
            # The first lap comes in one burst, which may outrun the daemon.
            lost = daemon.cursor("@metrics")["lost"]
            signal_all(signal.SIGSTOP)
            yield run
        finally:
            signal_all(signal.SIGCONT)
        account = daemon.cursor("@metrics")
        assert account["lost"] == lost and bool(account["written"]) == bool(types), account


def path_cells(name: str, ours: list[Round], theirs: list[Round], target: float) -> list[str]:
    whole = [run.percent() for run in ours]
    parts = [f"{figure(median(run.percent((part,)) for run in ours))}%" for part in Round._fields[2:]]
    ratio = median(mine.percent() / other.percent() for mine, other in zip(ours, theirs))
    rate, verdict = f"{1e9 * ours[0].events / ours[0].elapsed:,.0f}", judged("≤", target, "%", median(whole))
    return [name, rate, *parts, spread(whole, "%"), figure(ratio), verdict]


@row
def path(bench: Bench) -> Iterator[object]:
    """the whole path for each core of a host, for vLLM and eager PyTorch, beside the last release"""
    rows = []
    # Sixteen with every type would need more than one CPU.
    for name, shape, types, processes, target in (
        ("vLLM, `steps`", "vllm", "steps", PROCESSES, 1),
        ("eager PyTorch, `steps`", "eager", "steps", PROCESSES, 3),
        ("vLLM, every type", "vllm", "all", 4, None),
    ):
        start = partial(host, bench, shape, types, processes)
        with start(OURS) as first, start(release()) as second:
            turns = (partial(run, "paced", WARM_UP, MEASURED if target else 100) for run in (first, second))
            ours, theirs = bench.interleave(*turns, rounds=3)
        rows.append(path_cells(name, ours, theirs, target))
        cost = Cost(f"Share of a CPU for each busy core: {name}", [run.percent() for run in ours], "%")
        yield cost.headline(10 + len(rows), cost.work)
    heading = ["Job", "Events/s", "Stand-in", "Relay", "Facts", "Daemon", "All", f"Times {RELEASE}'s"]
    yield Table("The share of a CPU for each busy core", [*heading, "Target"], rows, first=True)


@row
def slowdown(bench: Bench) -> Iterator[object]:
    """how much longer a CPU-bound job takes when the relay and the daemon share its one CPU"""
    start = partial(host, bench, "vllm", processes=1, cpu=min(os.sched_getaffinity(0)))

    def one_round() -> list[float]:
        """A process keeps a speed of its own for life, up to 7% from another's, so each round starts new ones."""
        with ExitStack() as stack:
            jobs = [stack.enter_context(start(types)) for types in ("", "", "steps")]
            # The machine's speed drifts by more than the effect, so they take short turns.
            alone, *others = map(sum, bench.interleave(*(lambda run=run: run("busy", 10).elapsed for run in jobs)))
        return [100 * (ns / alone - 1) for ns in others]

    untraced, traced = zip(*(one_round() for _ in bench.turns(5)))
    yield Cost("A CPU-bound job's slowdown, with `steps`", traced, "%")
    yield Cost("An untraced copy's, which is the error", untraced, "%")
