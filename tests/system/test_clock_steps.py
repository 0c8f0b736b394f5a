# SPDX-License-Identifier: Apache-2.0
"""The host's clock is stepped. Only the daemon's is faked, and simulated ranks stamp their events by it."""

import json
import os
import struct
import subprocess
import time

import pytest
from harness import SOURCE, Daemon, ctl, wait_for
from ranks import MS, diagnose, job, run, verdicts

HOUR = 3600 * 10**9


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("clock") / "fake-clock.so"
    source = SOURCE / "tests/system/fake-clock.c"
    subprocess.run([*os.environ.get("CC", "cc").split(), "-shared", "-fPIC", "-o", path, source], check=True)
    return path


class Host(Daemon):
    def __init__(self, folder, library):
        self.history, self.spool, self.clock = folder / "history", folder / "spool", folder / "clock"
        super().__init__(folder, HistoryDirectory=self.history, SpoolDirectory=self.spool, SpoolEvents="no")
        self.offset, self.ranks = 0, []
        self.clock.write_bytes(bytes(8))
        self.env = {"LD_PRELOAD": str(library), "FAKE_CLOCK": str(self.clock)}
        self.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"

    def start(self):
        return super().start(env=os.environ | self.env)

    def step(self, ns):
        self.offset += ns
        with self.clock.open("r+b") as file:
            file.write(struct.pack("q", self.offset))
        for rank in self.ranks:
            rank.base += ns

    def begin_job(self, start_producer, size, ago_ms):
        self.ranks = job(size, 20, time.time_ns() + self.offset - ago_ms * MS)
        self.producers = [start_producer(events=4096, env=os.environ | {"NRT_TRACE_JOB": "17"}) for _ in self.ranks]
        self.written = [0] * size

    def write(self):
        for rank, producer in reversed(list(zip(self.ranks, self.producers))):
            events, rank.events = rank.events, rank.events[self.written[rank.rank] :]
            rank.write(producer)
            rank.events, self.written[rank.rank] = events, len(events)

    def judge(self):
        """Waits until the daemon has judged all that has been written."""
        self.ask("metrics"), time.sleep(0.51), self.ask("metrics")

    def stored(self):
        self.ask("history")
        return json.loads(ctl("executions", "--format=json", self.history).stdout)["executions"]


@pytest.fixture
def host(folder, library, cleanup):
    host = Host(folder, library)
    cleanup.callback(host.stop)
    return host.start()


@pytest.mark.parametrize("step", [-HOUR, HOUR])
@pytest.mark.parametrize("order", ["wait, step", "step, wait", "wait is read late", "restart"])
def test_a_step_is_no_hang(host, start_producer, step, order):
    """The ranks' steps take a minute, so a wait of some seconds is no hang, however slow this test is."""
    host.begin_job(start_producer, 2, 20 * 10 + 6 * 60002)
    run(host.ranks, 6, work=lambda rank, step: 60000), host.write(), host.ask("metrics")
    if order in ("step, wait", "restart"):
        host.step(step)
    for rank in host.ranks:
        rank.wait()
    if order == "wait is read late":
        host.step(step)
    host.write(), host.ask("metrics")
    if order == "wait, step":
        host.step(step)
    if order == "restart":
        host.stop(), host.start(), wait_for(lambda: host.states() == ["live"] * 2)
    host.judge()

    ages = [core["oldest_open_span_age_ns"] for each in host.ask("metrics")["processes"] for core in each["cores"]]
    assert len(ages) == 2 and all(0 < age < HOUR / 60 for age in ages)
    assert (host.counter("hangs"), host.counter("stalls")) == (0, 0)
    assert {kind for kind, *_ in verdicts(diagnose())} <= {"slowdown"}


@pytest.mark.parametrize("step", [-HOUR, HOUR])
def test_a_hang_across_a_step_keeps_its_age(host, start_producer, step):
    host.begin_job(start_producer, 2, 10000)
    host.ranks[0].wait(), host.write()
    wait_for(lambda: host.counter("hangs") == 1)

    host.step(step), host.judge()

    (finding,) = diagnose()["findings"]
    assert (finding["kind"], finding["culprits"], host.counter("hangs")) == ("hang", [1], 1)
    assert 9 * 10**9 < finding["duration_ns"] < HOUR / 10


@pytest.mark.parametrize("step", [-HOUR, HOUR])
def test_each_execution_is_stored_once_across_a_step_and_restarts(host, start_producer, step):
    host.begin_job(start_producer, 1, 1000)
    host.write(), wait_for(lambda: len(host.stored()) == 20)
    host.step(step)
    for count in 40, 60:
        host.stop(), run(host.ranks, 20), host.write(), host.start()
        wait_for(lambda: len(host.stored()) >= count)
    host.stop(), host.start(), wait_for(lambda: host.states() == ["live"]), host.judge()

    assert sorted(row["exec_id"] for row in host.stored()) == list(range(1, 61))


def test_a_step_is_in_no_execution_and_is_a_gap(host, start_producer):
    host.begin_job(start_producer, 1, 1000)
    host.write(), host.ask("metrics"), host.step(HOUR), run(host.ranks, 20), host.write()

    wait_for(lambda: len(host.stored()) == 40)

    assert max(row["step_ns"] for row in host.stored()) < 100 * MS
    (gap,) = json.loads(ctl("history", "--format=json", host.history).stdout)["gaps"]
    assert "the clock was set forward" in gap["message"]


@pytest.mark.parametrize("while_stopped", [False, True])
def test_a_clock_that_leaps_a_year_ahead_deletes_nothing(host, start_producer, while_stopped):
    host.begin_job(start_producer, 2, 10000)
    host.ranks[0].wait(), host.write()
    (evidence,) = wait_for(lambda: list(host.spool.glob("evidence-*")))
    wait_for(lambda: len(host.stored()) == 40)
    host.command += ["--set=HistoryMaxSize=1M"]
    host.stop()
    if not while_stopped:
        host.start()

    host.step(365 * 24 * HOUR)
    if while_stopped:
        host.start()
    host.begin_job(start_producer, 1, 10**7)
    run(host.ranks, 200, gap=lambda rank, step: 500 + step), host.write(), host.producers[0].kill()

    wait_for(lambda: len(host.stored()) >= 220 and len(list(host.spool.glob("evidence-*"))) > 0), host.judge()
    host.stop()
    stored = json.loads(ctl("executions", "--format=json", host.history).stdout)["executions"]
    assert evidence.exists() and len(stored) == 260
