# SPDX-License-Identifier: Apache-2.0
"""The relay, in jobs that use the stand-in libnrt of tests/libnrt."""

import json
import os
import signal
import subprocess
import sys

import pytest
from harness import BUILD, CTL, DATA, SANITIZED, SOURCE, ctl, wait_for

JOBS = {
    "linked": [BUILD / "tests/libnrt/job"],
    "python": [sys.executable, SOURCE / "tests/libnrt/job.py", BUILD / "tests/libnrt/.libs/extension.so"],
}
TYPE_ROWS = (SOURCE / "common/event/event-types.tsv").read_text().splitlines()
STEP_TYPES = {row.split("\t")[1] for row in TYPE_ROWS if row.endswith("\tyes")}


@pytest.fixture(autouse=True)
def sanitizer_after_the_relay(monkeypatch):
    """Hooks that are built with the sanitizer bring its runtime into programs that have none."""
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0")


class Job:
    def __init__(self, command, flags, environment):
        self.process = subprocess.Popen(
            [CTL, "run", *flags, "--", *command],
            env={**os.environ, **environment},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __call__(self, line):
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def end(self):
        """Returns what it wrote to stderr."""
        errors = self.process.communicate()[1]
        assert self.process.returncode == 0, errors
        return errors


@pytest.fixture(params=JOBS)
def start_job(request, cleanup):
    if SANITIZED and request.param == "python":
        pytest.skip("Python is not built with the sanitizer")

    def start(*flags, poll="1h", init="init", **environment):
        job = Job(JOBS[request.param], [f"--poll-interval={poll}", *flags], environment)
        cleanup.enter_context(job.process)
        cleanup.callback(job.process.kill)
        assert job(init if request.param == "python" else "init") == 0
        return job

    return start


def relay(daemon):
    return daemon.status()["producers"][-1]["relay"]


def dropped(daemon):
    return daemon.status()["dropped"]["upstream"]


@pytest.mark.parametrize("init", ["init", "nrt_init"])
def test_a_poll_passes_events_on_with_their_ids_and_times(daemon, start_job, init):
    job = start_job(poll="5ms", init=init)
    assert job("execute 1 2") == 4
    events = wait_for(lambda: len(found := daemon.fetch(peek=True)) == 4 and found)
    assert [(event["id"], event["timestamp_ns"]) for event in events] == [
        (2**51 + n, 1760000000000000001 + 1000 * n) for n in (1, 2, 3, 4)
    ]
    assert (events[0]["worker_gid"], events[0]["data"]["model_name"], relay(daemon)) == (10, "file.neff", "capturing")


@pytest.mark.parametrize("close", [True, False])
def test_it_drains_before_nrt_close_and_at_exit(daemon, start_job, close):
    job = start_job()
    job("execute 5 0")
    if close:
        job("close")
        assert len(daemon.fetch(peek=True)) == 20
    assert job.end() == "" and len(daemon.fetch()) == 20
    wait_for(lambda: relay(daemon) == "closed")


def test_a_newer_runtime_passes_through_unchanged(daemon, start_job):
    job = start_job(STANDIN="no-core-count")
    job(f"serve {DATA}/newer-runtime.json"), job.end()
    assert ctl("fetch").stdout.strip() == (DATA / "newer-runtime.json").read_bytes().strip()


@pytest.mark.parametrize("ids", ["", "ids-continue"])
def test_libnrts_drops_are_counted(daemon, start_job, ids):
    job = start_job("--libnrt-ring-size=1024", STANDIN=ids)
    job("execute 1000 0"), job.end()
    assert (len(daemon.fetch()), dropped(daemon)) == (1024, 4000 - 1024)


@pytest.mark.parametrize("ids", ["", "ids-before-filter"])
def test_filtering_does_not_look_like_loss(daemon, start_job, ids):
    job = start_job("--types=hardware", "--nc=1", STANDIN=ids)
    assert (job("execute 50 0"), job("execute 50 1")) == (0, 100)
    job.end()
    assert [(e["event_type"], e["nc_idx"]) for e in daemon.fetch()] == [("nc_exec_running", 1)] * 100 and dropped(
        daemon
    ) == 0


def test_it_steps_aside_for_the_workloads_capture_copies_it_and_resumes(daemon, start_job):
    job = start_job()
    job("execute 1 0")
    assert job("start") == 0 and relay(daemon) == "copying" and len(daemon.fetch()) == 4
    job("execute 2 0")
    assert job("fetch") == 8 == len(daemon.fetch())
    assert job("start") == 1 and job("stop") == 0 and relay(daemon) == "capturing"
    job("execute 3 0"), job.end()
    assert (len(daemon.fetch()), dropped(daemon)) == (12, 0)


@pytest.mark.parametrize("begin", ["inspect_begin", "inspect_begin_with_options"])
def test_a_profiler_gets_all_its_events(daemon, start_job, begin):
    job = start_job(poll="1ms")
    assert job(begin) == 0 and relay(daemon) == "standing_by"
    job("execute 7 0")
    assert job("inspect_stop") == 0 and job("inspected") == 28 and relay(daemon) == "capturing"


def test_it_stays_out_when_inspection_is_on(daemon, start_job):
    job = start_job(poll="1ms", NEURON_RT_INSPECT_ENABLE="1")
    job("execute 7 0")
    assert relay(daemon) == "staying_out" and b"staying_out" in ctl("status").stdout
    assert job("inspect_stop") == 0 and job("inspected") == 28 and daemon.fetch() == []


def test_profilers_that_race_with_the_poll_lose_nothing(daemon, start_job):
    job = start_job(poll="1ms")
    count = job("race")
    job.end()
    assert 0 < count == len(daemon.fetch())


def test_a_forked_child_is_a_producer_of_its_own(daemon, start_job):
    job = start_job()
    job("execute 1 0")
    assert job("fork") == 0 and job("init") == 0
    child = job("pid")
    job("execute 2 0")
    assert job("exit") == 0
    job.end()
    assert [event["pid"] for event in daemon.fetch(with_pid=True)] == [job.process.pid] * 4 + [child] * 8


@pytest.mark.parametrize("failure", ["no-start", "no-fetch"])
def test_the_workload_outlives_a_failure_of_the_relay(daemon, start_job, failure):
    job = start_job(STANDIN=failure)
    assert relay(daemon) == "failed" and job("capturing") == 0
    assert "runs on untraced" in job.end()


def test_a_daemon_that_comes_late_gets_what_follows(start_daemon, start_job):
    job = start_job(poll="5ms")
    assert job("capturing") == 0
    daemon = start_daemon()
    wait_for(lambda: job("capturing"))
    job("execute 1 0"), job.end()
    assert len(daemon.fetch()) == 4


@pytest.mark.parametrize("start_job", ["linked"], indirect=True)
@pytest.mark.parametrize(
    ("scenario", "kind"),
    [("steady", None), ("slow-host", "straggler"), ("hang", "hang"), ("load-hang", "hang"), ("timeout", "hang")],
)
def test_a_job_that_records_only_steps_gets_its_verdict_and_loses_nothing(daemon, start_job, folder, scenario, kind):
    """libnrt may number its events before it filters them, so here the ids skip."""
    length = "--duration=40s" if scenario == "load-hang" else "--executions=80"
    ctl("simulate", "--processes=4", "--few-events", f"--scenario={scenario}", length, "--save", folder / "job")
    events = json.loads((folder / "job/sim-node0.json").read_text())["events"]
    for event in events:
        del event["pid"], event["producer"]
    for rank in range(4):
        own = [event for event in events if event["worker_gid"] == rank and event["event_type"] in STEP_TYPES]
        (folder / "own.json").write_text(json.dumps({"events": own, "data_version": 2}, separators=(",", ":")))
        job = start_job("--types=steps", poll="5ms", NRT_TRACE_JOB="j", RANK=str(rank), WORLD_SIZE="4")
        job(f"serve {folder}/own.json")
        if "hang" not in scenario:
            job.end()
    wait_for(lambda: daemon.cursor()["written"] == sum(event["event_type"] in STEP_TYPES for event in events))
    ctl("snapshot", "-o", folder / "whole.json"), ctl("snapshot", "--brief", "-o", folder / "brief.json")
    for source in [], [folder / "whole.json"], [folder / "brief.json"]:
        findings = json.loads(ctl("diagnose", "--format=json", *source, status=None).stdout)["findings"]
        assert [(each["kind"], each["culprits"]) for each in findings] == ([(kind, [3])] if kind else []), source
        assert json.loads(ctl("summary", "--format=json", *source).stdout)["lost"] == 0
    assert dropped(daemon) == 0


@pytest.mark.skipif(SANITIZED, reason="the shell is not built with the sanitizer")
def test_run_warns_only_of_types_that_it_does_not_know(daemon):
    assert ctl("run", "--types=steps", "--", "true").stderr == b""
    assert b"'stepz' is not a type" in ctl("run", "--types=stepz", "--", "true").stderr


def test_run_passes_on_the_status_and_signals_and_does_nothing_without_libnrt(daemon):
    assert ctl("run", "--", "sh", "-c", "ls /proc/$$/task | wc -l; exit 7", status=7).stdout == b"1\n"
    ctl("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert b"cannot run" in ctl("run", "no-such-program", status=127).stderr
    assert daemon.status()["producers"] == []


def test_dlsym_still_answers_for_its_caller(daemon, start_job):
    assert start_job()("finds_next") == 1
