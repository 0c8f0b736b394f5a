# SPDX-License-Identifier: Apache-2.0
"""Hangs and crashes of simulated jobs on three hosts, judged from their daemons' histories."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import CTL, DATA, PATIENCE, Daemon, ctl, wait_for
from ranks import diagnose

# The scenario and the processes on each host. With one, the culprit's host has no rank that waits.
JOBS = {f"{scenario}-{count}": (scenario, count) for scenario in ("hang", "crash") for count in (1, 2)}


def simulate(cleanup, daemon, host, job_id):
    scenario, count = JOBS[job_id]
    flags = f"--scenario={scenario}", f"--processes={count}", "--hosts=3", f"--host={host}", "--few-events"
    env = {**os.environ, "NRT_TRACE_DIR": daemon.folder, "NRT_TRACE_JOB": job_id}
    process = subprocess.Popen([CTL, "simulate", *flags, "--duration=1h"], env=env, stderr=subprocess.DEVNULL)
    cleanup.callback(process.wait, PATIENCE)
    cleanup.callback(process.terminate)


def has_snapshots(daemon, job_id):
    daemon.ask("history")
    lines = subprocess.run(["zstd", "-dcq", "/dev/null", *daemon.folder.glob("*/*/*/snapshots-*")], capture_output=True)
    return job_id in {json.loads(line)["job_id"] for line in lines.stdout.splitlines()}


@pytest.fixture(scope="module")
def fleet():
    """`during` is copied while the jobs are stuck, and `after` once they have been cancelled."""
    with tempfile.TemporaryDirectory(prefix="nrtt-") as name, ExitStack() as cleanup:
        root = Path(name)
        daemons = [Daemon(root / str(host), HistoryDirectory=root / f"{host}/history") for host in range(3)]
        for daemon in daemons:
            daemon.folder.mkdir()
            cleanup.callback(daemon.start().stop)

        def copy(to):
            for daemon in daemons:
                daemon.ask("history")
                shutil.copytree(daemon.folder / "history", root / to, dirs_exist_ok=True, ignore=lambda *_: [".state"])

        with ExitStack() as jobs:
            for job_id in JOBS:
                for host, daemon in enumerate(daemons):
                    simulate(jobs, daemon, host, job_id)
            wait_for(lambda: all(f"job {each} hangs" in daemon.log() for each in JOBS for daemon in daemons[:2]))
            wait_for(lambda: "job hang-2 hangs" in daemons[2].log() and "job crash-2 has crashed" in daemons[2].log())
            wait_for(lambda: has_snapshots(daemons[2], "hang-1") and has_snapshots(daemons[2], "crash-1"))
            copy("during")
        wait_for(lambda: {state for daemon in daemons for state in daemon.states()} == {"exited"})
        copy("after")
        yield root


def outline(findings):
    return sorted(tuple(map(each.get, ("job_id", "kind", "culprits", "waiting", "unseen"))) for each in findings)


RIGHT = sorted((name, kind, [3 * count - 1], [*range(3 * count - 1)], []) for name, (kind, count) in JOBS.items())


@pytest.mark.parametrize("copies", [["during"], ["after"], ["after", "during"]], ids="+".join)
def test_each_job_has_one_verdict(fleet, copies):
    paths = [fleet / name for name in copies]

    assert outline(diagnose(*paths)["findings"]) == RIGHT
    assert outline(json.loads(ctl("history", "--format=json", *paths).stdout)["incidents"]) == RIGHT
    assert ctl("diagnose", "--format=html", *paths).stdout.count(b'<section class="fault">') == len(JOBS)


def test_only_the_culprits_host_is_charged(fleet):
    found = json.loads(ctl("history", "--format=json", fleet / "after").stdout)
    stopped = sum(job["time"]["hang_ns"] for job in found["jobs"])

    assert [(host["host"], host["jobs"], host["findings"]) for host in found["hosts"]] == [
        ("sim-node2", 4, 4),
        ("sim-node0", 4, 0),
        ("sim-node1", 4, 0),
    ]
    assert found["hosts"][0]["lost_ns"] == pytest.approx(stopped, rel=0.1)


def test_the_verdicts_outlast_the_executions(fleet, folder):
    aged = shutil.copytree(fleet / "after", folder / "aged", ignore=shutil.ignore_patterns("executions-*"))

    assert outline(diagnose(aged)["findings"]) == RIGHT
    assert outline(diagnose("--job=hang-1", "--since=1h", aged)["findings"]) == [("hang-1", "hang", [2], [0, 1], [])]


def test_a_host_that_is_missing_is_unseen_and_nobody_else_is_blamed(fleet):
    findings = diagnose(*(fleet / "during").glob("host=sim-node[01]"))["findings"]

    assert outline(findings) == sorted(
        (name, "hang", [], [*range(2 * count)], [*range(2 * count, 3 * count)]) for name, (_, count) in JOBS.items()
    )


def test_a_host_whose_history_ends_before_the_hang_is_not_blamed(fleet, folder):
    early = shutil.ignore_patterns("incidents-*", "snapshots-*")
    shutil.copytree(fleet / "during/host=sim-node0", folder / "host=sim-node0", ignore=early)

    findings = diagnose("--job=hang-1", folder / "host=sim-node0", *fleet.glob("during/host=sim-node[12]"))["findings"]

    assert outline(findings) == [("hang-1", "hang", [2], [1], [0])]


@pytest.mark.parametrize("stored", sorted(DATA.glob("incidents/*")), ids=lambda path: path.name)
def test_the_incidents_that_a_release_stored(stored):
    assert outline(diagnose(stored)["findings"]) == RIGHT
    assert outline(json.loads(ctl("history", "--format=json", stored).stdout)["incidents"]) == RIGHT
