# SPDX-License-Identifier: Apache-2.0
"""Time whose events are missing is a gap in the history, and in no execution's step. All jobs are simulated."""

import json
import os
import signal
import struct
import subprocess
import time

import pytest
from harness import BUILD, CTL, START, STOP, ctl, record, wait_for
from ranks import MS, job, run


@pytest.fixture
def daemon(folder, start_daemon):
    return start_daemon(HistoryDirectory=folder / "history")


def executions():
    return json.loads(ctl("executions", "--format=json", "--since=@1").stdout)["executions"]


def gaps(*flags):
    return json.loads(ctl("history", "--format=json", "--since=@1", *flags).stdout)["gaps"]


@pytest.mark.parametrize("cut", range(0, 12, 3))
@pytest.mark.parametrize("where", ["ring", "runtime"])
def test_overwritten_events(daemon, start_producer, where, cut):
    """The loss begins `cut` events into an execution, while the one before is yet to be handed over."""
    producer = start_producer(events=1024, env=os.environ | {"NRT_TRACE_JOB": "17"})
    (rank,) = job(1, 400, time.time_ns() - 10**10)
    events, seen = rank.events, 12 * 50 + cut
    rank.events = events[:seen]
    rank.write(producer)
    daemon.ask("metrics")
    daemon.process.send_signal(signal.SIGSTOP)
    rank.events = events[seen:] if where == "ring" else events[-1024:]
    rank.write(producer).exit()
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.states() == ["exited"])

    rows, (gap,) = executions(), gaps()
    assert 134 <= len(rows) <= 137 and max(max(row["step_ns"], row["total_ns"]) for row in rows) <= 10 * MS
    assert abs(gap["start_ns"] - rank.ns(500)) <= 11 * MS and abs(gap["stop_ns"] - rank.ns(3150)) <= 11 * MS
    assert "events were lost in job 17" in gap["message"]


def test_a_jobs_gap_is_not_listed_for_another(daemon, start_producer):
    for name, steps in ("17", 400), ("18", 20):
        (rank,) = job(1, steps, time.time_ns() - 10**10)
        daemon.process.send_signal(signal.SIGCONT)
        producer = start_producer(events=1024, env=os.environ | {"NRT_TRACE_JOB": name})
        daemon.process.send_signal(signal.SIGSTOP)
        rank.write(producer).exit()
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.states() == ["exited"] * 2)

    assert (len(gaps()), len(gaps("--job=17")), gaps("--job=18")) == (1, 1, [])


def test_idleness_is_no_gap(daemon, start_producer):
    (rank,) = run(job(1, 20, time.time_ns() - 10**11), 2, gap=lambda rank, step: 30000)
    rank.write(start_producer()).exit()
    wait_for(lambda: daemon.states() == ["exited"])

    assert executions()[-1]["code_ns"] == 30000 * MS and gaps() == []


@pytest.mark.parametrize("profiles", [0, 1])
def test_a_profiler_s_capture(daemon, profiles):
    command = [CTL, "run", "--poll-interval=1ms", "--", BUILD / "tests/libnrt/job"]
    env = os.environ | {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as process:

        def call(*lines):
            for line in lines:
                print(line, file=process.stdin, flush=True)
                process.stdout.readline()
            return time.time_ns()

        call("init", *["timed"] * 5)
        for _ in range(profiles):
            began = call("inspect_begin", "timed")
            ended = call("timed")
            call("inspect_stop")
        call(*["timed"] * 5)
        wait_for(lambda: len(executions()) == 10)
    wait_for(lambda: daemon.states() == ["exited"])

    assert [row["gap_ns"] is None for row in executions()] == [True] + [False] * 4 + [profiles == 1] + [False] * 4
    assert [gap["start_ns"] < began < ended < gap["stop_ns"] for gap in gaps()] == [True] * profiles


def test_a_burst_larger_than_a_batch_is_no_gap(daemon, start_producer):
    """With so long a name, the rows take 50 MB."""
    producer, began, records = start_producer(events=2**17), time.time_ns() - 2 * 10**11, []
    model = struct.pack("<Q", producer.intern("m" * 800))
    for n in range(1, 120000, 2):
        records.append(record("nrt_execute", START, id=n, time_ns=began + n * MS, data=model))
        records.append(record("nrt_execute", STOP, id=n + 1, tracking_id=n, time_ns=began + (n + 1) * MS))
    daemon.process.send_signal(signal.SIGSTOP)
    producer.write(*records), producer.exit()
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.states() == ["exited"])

    stored = json.loads(ctl("history", "--format=json", "--since=@1").stdout)
    assert (stored["jobs"][0]["executions"], stored["gaps"]) == (60000, [])
