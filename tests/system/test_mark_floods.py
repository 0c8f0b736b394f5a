# SPDX-License-Identifier: Apache-2.0
"""However many marks a job makes, they push out nothing of libnrt's."""

import json

import pytest
import test_python
from harness import SANITIZED, ctl, wait_for
from test_python import finish, nrt_trace, paused, report

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")
paths, start = test_python.paths, test_python.start
STUCK = ["nrt_execute", "kbl_exec_wait"]


def flooded(daemon, start, before, after, **environment):
    """A rank that opens that many marks before it hangs, and runs `after` meanwhile."""
    script = f"""
        init()
        [span("request").__enter__() for _ in range({before})]
        libnrt.standin_execution_begin()
        libnrt.standin_wait_begin(True)
        {after}
        pause()
    """
    return paused(start(script, relay=True, **environment))


def accounted(daemon):
    return daemon.cursor()["written"] + daemon.status()["dropped"]["upstream"]


@pytest.mark.parametrize("before", [0, 100])
def test_open_marks_leave_the_stuck_wait_in_every_list(daemon, start, folder, before):
    flooded(daemon, start, before, "[span('request').__enter__() for _ in range(20000)]")
    wait_for(lambda: accounted(daemon) >= 20000 + before + len(STUCK))
    ctl("snapshot", "-o", folder / "whole.json"), ctl("snapshot", "--brief", "-o", folder / "brief.json")

    for source in [], [folder / "whole.json"], [folder / "brief.json"]:
        assert [span["event_type"] for span in report("stalls", *source)["spans"]] == STUCK, source
    (core,) = [core for core in daemon.ask("stalls")["processes"][0]["cores"] if core["open"]]
    assert [span["event_type"] for span in core["spans"]] == STUCK


def test_a_flood_leaves_libnrts_latest_events_in_the_ring(daemon, start):
    flood = "with span('around'): [span('request')(int)() for _ in range(5000)]"
    flooded(daemon, start, 0, flood, NRT_TRACE_RING_SIZE="1024")
    wait_for(lambda: accounted(daemon) >= 10002 + len(STUCK))

    assert [event["event_type"] for event in daemon.fetch(peek=True, types=",".join(STUCK))] == STUCK
    assert [span["event_type"] for span in report("stalls")["spans"]] == STUCK
    assert [event["phase"] for event in daemon.fetch(with_marks=True, types="around")] == ["start", "stop"]


def test_marks_that_keep_pace_with_libnrt_are_all_recorded(daemon, start):
    script = "init()\nfor _ in range(40): execute(); [mark('tick') for _ in range(60)]"
    finish(start(script, relay=True, NRT_TRACE_RING_SIZE="1024"))

    assert daemon.cursor()["written"] > 2400 and daemon.status()["dropped"]["upstream"] == 0


def test_a_mark_for_each_request_of_a_large_batch_is_recorded(daemon, start):
    script = "init()\nfor _ in range(150): execute(); [mark('token') for _ in range(400)]"
    finish(start(script, relay=True, NRT_TRACE_RING_SIZE="65536"))

    assert daemon.cursor()["written"] > 60000 and daemon.status()["dropped"]["upstream"] == 0


@pytest.mark.parametrize("flooding", [0, 1])
def test_the_verdict_on_a_hang_outlasts_a_flood(daemon, start, folder, flooding):
    """Rank 0 waits for rank 1."""
    jobs = []
    for rank in 0, 1:
        script = f"""
            init()
            pause(), train(10)
            if {rank == 0}: libnrt.standin_execution_begin(), libnrt.standin_wait_begin(True)
            [span("request").__enter__() for _ in range({20000 * (rank == flooding)})]
            pause()
        """
        ranks = dict(RANK=str(rank), WORLD_SIZE="2", NRT_TRACE_JOB="17", NRT_TRACE_RING_SIZE="4096")
        jobs.append(paused(start(script, relay=True, **ranks)))
    for job in jobs:
        print(file=job.stdin, flush=True)
    wait_for(lambda: daemon.counter("hangs") == 1)
    ctl("snapshot", "-o", folder / "whole.json"), ctl("snapshot", "--brief", "-o", folder / "brief.json")

    for source in [], [folder / "whole.json"], [folder / "brief.json"]:
        (finding,) = report("diagnose", *source)["findings"]
        assert (finding["kind"], finding["culprits"], finding["waiting"]) == ("hang", [1], [0]), source


def event(kind, phase, key, time_us, pid=1, **data):
    return {"event_type": kind, "phase": phase, "id": key, "nc_idx": 0, "tracking_id": key, "thread_id": 1} | {
        "worker_gid": pid,
        "data": data,
        "timestamp_ns": 1_800_000_000 * 10**9 + time_us * 1000,
        "pid": pid,
    }


def saved(folder, events):
    """Numbers libnrt's events and the marks, as each are in a ring."""
    for number, each in enumerate(events, 1):
        each |= {"id": number}
    for number, each in enumerate((each for each in events if each["event_type"] != "mark"), 1):
        each |= {"nc_local_id": number}
    (folder / "saved.json").write_text(json.dumps({"events": events, "data_version": 2}))
    return folder / "saved.json"


def test_one_process_leaves_room_for_anothers_spans_and_names(folder):
    marks = [event("mark", "start", n, n, name=f"{n:0250}") for n in range(1, 70001)]
    calls = [event("new_" + "long" * 70, "start", n, 80000 + n, pid=2) for n in range(1, 41)]

    assert [span["event_type"] for span in report("stalls", saved(folder, marks + calls))["spans"]] == [
        call["event_type"] for call in calls
    ]


def test_marks_leave_a_steps_calls(folder):
    def whole(kind, key, time_us, length_us, **data):
        return [event(kind, "start", key, time_us, **data), event(kind, "stop", key, time_us + length_us, **data)]

    events = whole("nrt_execute", 1, 0, 10) + whole("nrt_tensor_write", 2, 20, 500)
    events += [half for n in range(20000) for half in whole("mark", 10 + n, 1000 + 2 * n, 1, name="token")]
    events += whole("nrt_execute", 3, 50000, 10)

    assert nrt_trace.executions(saved(folder, events))[-1]["copies_ns"] == 500_000


def test_whole_spans_keep_a_call_under_many_open_marks(daemon, start):
    script = """
        init()
        libnrt.standin_execution_begin()
        for _ in range(2):
            [span("request").__enter__() for _ in range(35000)]
            pause()
        libnrt.standin_execution_end()
    """
    job = paused(start(script, relay=True))
    wait_for(lambda: accounted(daemon) > 35000)
    print(file=job.stdin, flush=True)
    finish(paused(job))

    assert len(daemon.fetch(whole_spans=True, with_marks=True, types="nrt_execute")) == 2
