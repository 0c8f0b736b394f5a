"""The path of a real job's events: libnrt, the relay, the ring and the daemon. serde_json stands in for libnrt."""

import os
import signal
import subprocess
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager

from frame import OURS, cpu_seconds, peers, program, row
from results import Cost, Table, spread

# Times in nanoseconds. The relay's leaves out the stand-in's.
Round = namedtuple("Round", "events elapsed relay libnrt daemon")
CHOICES = {"steps": "`--types steps`", "all": "every type"}
# Two of the daemon's ticks, in which it reads what the relay passed on last.
SETTLE_SECONDS = 0.2


@contextmanager
def job(bench, types, build=OURS, cpus=None):
    """Gives a function that has bench-job run some executions. With no types, nothing traces it."""
    command = [program("bench-job"), peers().with_name("libnrt.so"), "traced" if types else "alone"]
    with bench.recorder(build) as daemon:
        environment = daemon.environment | ({"LD_PRELOAD": str(build.relay), "NRT_TRACE_TYPES": types} if types else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        if cpus:
            os.sched_setaffinity(daemon.process.pid, cpus)
            command = ["taskset", "--cpu-list", ",".join(map(str, cpus)), *command]
        with subprocess.Popen(command, env=environment, **pipes) as process:

            def run(mode, executions, settle=0):
                """Between its rounds a contestant is stopped, so that its timers cost the others nothing."""
                signal_both(signal.SIGCONT)
                began = cpu_seconds(daemon.process)
                print(mode, executions, file=process.stdin)
                events, elapsed, others, libnrt = map(int, process.stdout.readline().split())
                time.sleep(settle)
                signal_both(signal.SIGSTOP)
                return Round(events, elapsed, others - libnrt, libnrt, 1e9 * (cpu_seconds(daemon.process) - began))

            def signal_both(number):
                process.send_signal(number), daemon.process.send_signal(number)

            try:
                run("paced", 1, SETTLE_SECONDS)
                # The first lap comes in one burst, which may outrun the daemon.
                daemon.process.send_signal(signal.SIGCONT)
                lost = daemon.cursor("@metrics")["lost"]
                yield run
            finally:
                signal_both(signal.SIGCONT)
            account = daemon.cursor("@metrics")
            assert account["lost"] == lost and bool(account["written"]) == bool(types), account


def percent(runs, *parts):
    return [100 * sum(getattr(run, part) for part in parts) / run.elapsed for run in runs]


@row
def path(bench):
    """the whole path for one core at 100 executions a second, with the group steps and with every type"""
    with ExitStack() as stack:
        jobs = [stack.enter_context(job(bench, types)) for types in CHOICES]
        samples = bench.interleave(*(lambda run=run: run("paced", 150, SETTLE_SECONDS) for run in jobs), rounds=5)
    parts, rows = ("libnrt", "relay", "daemon"), []
    for order, (name, runs, target) in enumerate(zip(CHOICES.values(), samples, (1, None))):
        cost = Cost(f"Share of a CPU for each busy core, with {name}", percent(runs, *parts), "%", target)
        yield from (cost, cost.headline(10 + order, cost.work))
        rate = f"{1e9 * runs[0].events / runs[0].elapsed:,.0f}"
        rows.append([name, rate, *(spread(percent(runs, part), "%") for part in parts)])
    heading = ["Recorded", "Events a second", "serde_json, for libnrt", "The relay", "The daemon"]
    yield Table("The share of a CPU, by part", heading, rows)


@row
def slowdown(bench):
    """how much longer a CPU-bound job takes when the relay and the daemon share its one CPU"""
    cpus = [min(os.sched_getaffinity(0))]

    def one_round():
        """A process keeps a speed of its own for life, up to 7% from another's, so each round starts new ones."""
        with ExitStack() as stack:
            jobs = [stack.enter_context(job(bench, types, cpus=cpus)) for types in (None, None, *CHOICES)]
            # The machine's speed drifts by more than the effect, so they take short turns.
            alone, *others = map(sum, bench.interleave(*(lambda run=run: run("busy", 10).elapsed for run in jobs)))
        return [100 * (ns / alone - 1) for ns in others]

    untraced, *traced = zip(*(one_round() for _ in bench.turns()))
    for name, longer in zip(CHOICES.values(), traced):
        yield Cost(f"A CPU-bound job with no CPU to spare takes longer, with {name}", longer, "%")
    yield Cost("The same for a second untraced copy, which is the method's error", untraced, "%")
