# SPDX-License-Identifier: Apache-2.0
"""Why a job stopped, under torchrun with DataLoaders. See torchrun-rank.py.

Each case runs $NRT_TRACE_RUNS times, $NRT_TRACE_PARALLEL at once, and must be right every time. A run's number decides
how many ranks it has, which is at fault, and when. With -s, each case prints its score.
"""

import json
import os
import random
import resource
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from engines import conda
from harness import CTL, Daemon, ctl
from network import Network
from stacks import LIBNRT, line_of

SCRIPT = Path(__file__).with_name("torchrun-rank.py")
RUNS = int(os.environ.get("NRT_TRACE_RUNS", 2))
PARALLEL = int(os.environ.get("NRT_TRACE_PARALLEL", 2 * os.cpu_count()))
# Importing torch takes seconds of CPU in each process.
PATIENCE = 600


class Run(ExitStack):
    """A job with a daemon and a network of its own."""

    def __init__(self, number):
        super().__init__()
        self.number, self.chance = number, random.Random(number)
        self.ranks = 2 + (number + 1) % 3
        self.culprit = self.chance.randrange(self.ranks)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="nrtt-")))
        self.environment = {**os.environ, "NRT_TRACE_DIR": str(self.folder)}
        self.daemon, self.findings, self.job = Daemon(self.folder), [], None

    def start(self, fault, steps=None, **variables):
        self.callback(self.daemon.stop)
        self.daemon.start()
        variables.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", NEURON_RT_EXEC_TIMEOUT=str(PATIENCE))
        variables.update(STEPS=str(steps or self.chance.randint(12, 24)), **self.environment)
        torchrun = conda("torch", "pytorch-cpu") / "bin/torchrun"
        command = [CTL, "run", "--", torchrun, f"--nproc-per-node={self.ranks}", SCRIPT, LIBNRT, fault, self.culprit]
        log = self.enter_context((self.folder / "job.log").open("w"))
        options = {"env": variables, "cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": log}
        self.job = self.enter_context(Network()).start(*command, **options)
        self.callback(self.kill_ranks)

    def producers(self):
        return self.daemon.status()["producers"]

    def kill_ranks(self):
        """Each leads a process group, with its workers in it."""
        for producer in self.producers():
            with suppress(ProcessLookupError):
                os.killpg(producer["pid"], signal.SIGKILL)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.job.poll() is None and time.monotonic() < deadline, (self.folder / "job.log").read_text()
            time.sleep(0.25)

    def diagnose(self):
        """A machine that is shared may really slow a rank, so only stops count."""
        result = ctl("diagnose", "--format=json", env=self.environment, status=None)
        findings = json.loads(result.stdout)["findings"] if result.stdout else []
        self.findings = [each for each in findings if each["kind"] not in ("straggler", "slowdown")]
        return self.findings

    def has_executed(self, count):
        return ctl("executions", "--format=csv", env=self.environment, status=None).stdout.count(b"\n") > count

    def end(self):
        status = self.job.wait(PATIENCE)
        deadline = time.monotonic() + PATIENCE
        while any(each["process_state"] == "live" for each in self.producers()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return status

    def verdict(self, kind):
        """The one finding, and its culprit's place."""
        (finding,) = self.findings
        assert (finding["kind"], finding["culprits"]) == (kind, [self.culprit])
        (place,) = [each for each in finding["places"] if each["rank"] == self.culprit]
        return finding, place


def own_line(stack):
    return next((frame["line"] for frame in stack or [] if frame["file"] == str(SCRIPT)), None)


def hangs(run, fault):
    """The first verdict must have the line. Returns how long after the stop that was."""
    is_odd = run.number % 2 == 1
    variant = "gil-in-thread" if fault == "gil" and is_odd else fault
    run.start(variant, START_METHOD="spawn" if fault == "worker" and is_odd else "fork")
    # Ranks that start slowly do wait for each other, so the first steps are not judged.
    run.wait_for(lambda: run.has_executed(4 * run.ranks))
    run.wait_for(run.diagnose)
    finding, place = run.verdict("hang")
    line = line_of(fault, SCRIPT)
    assert f"{SCRIPT.name}:{line})" in finding["message"]
    stacks = [child["stack"] for child in place["children"]] if fault == "worker" else [place["stack"]]
    assert line in map(own_line, stacks)
    return time.time() - finding["since_ns"] / 1e9


def crashes(run, fault):
    run.start(fault)
    assert run.end() != 0
    run.diagnose()
    finding, place = run.verdict("crash")
    if fault == "exception":
        assert (place["exit_status"], own_line(place["stack"])) == (1, line_of(fault, SCRIPT))
        assert f"{SCRIPT.name}:{line_of(fault, SCRIPT)})" in finding["message"]
    else:
        assert (finding["cause"], place["signal"]) == ("signal", fault) and fault in finding["message"]


def succeeds(run, _):
    run.start("none")
    assert run.end() == 0
    assert run.diagnose() == []


def is_cancelled(run, _):
    run.start("none", steps=10_000)
    count = run.chance.randint(4, 12) * run.ranks
    run.wait_for(lambda: run.has_executed(count))
    run.job.send_signal([signal.SIGTERM, signal.SIGINT][run.number % 2])
    run.end()
    assert run.diagnose() == []


CASES = {
    **dict.fromkeys(["lock", "read", "worker", "gil"], hangs),
    **dict.fromkeys(["SIGKILL", "SIGSEGV", "exception"], crashes),
    "success": succeeds,
    "cancelled": is_cancelled,
}


@pytest.mark.parametrize("case", CASES)
def test_every_run_is_right(case):
    failures, delays = [], []

    def try_run(number):
        with Run(number) as run:
            try:
                delays.append(CASES[case](run, case))
            except (AssertionError, KeyError, ValueError) as failure:
                failures.append(f"run {number}, rank {run.culprit} of {run.ranks}: {failure!r}\n{run.findings}")

    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with ThreadPoolExecutor(PARALLEL) as pool:
        list(pool.map(try_run, range(RUNS)))
    slowest = f", with the line within {max(delays):.1f} s" if any(delays) else ""
    print(f"\n{case}: {RUNS - len(failures)} of {RUNS}{slowest}")
    assert not failures, "\n\n".join(failures)
