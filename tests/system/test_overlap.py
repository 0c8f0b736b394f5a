# SPDX-License-Identifier: Apache-2.0
"""Inputs of every kind count each execution once, however they overlap and in any order. All jobs are simulated."""

import csv
import io
import json
import os
import random
import shutil
import subprocess
import time

import pytest
from harness import DATA, ctl, wait_for
from ranks import job, run

MINUTE = 60 * 10**9


def report(verb, *arguments, **options):
    return json.loads(ctl(verb, "--format=json", *arguments, **options).stdout)


def listed(*arguments, **options):
    rows = report("executions", *arguments, **options)["executions"]
    return [(row["start_ns"], row["rank"], row["exec_id"], row["device_ns"]) for row in rows]


def counted(*paths):
    return sum(each["executions"] for each in report("history", *paths)["jobs"])


def of_job(job_id):
    return os.environ | {"NRT_TRACE_JOB": job_id}


def unpacked(*paths):
    return subprocess.check_output(["zstd", "-qdcf", *paths])


def copy_without(history, copy, pattern):
    for path in shutil.copytree(history, copy).glob(f"*/*/{pattern}"):
        path.unlink()
    return copy


@pytest.fixture
def stages(folder, start_daemon, start_producer):
    """Snapshots and copies of the history from three moments of one job, in the middle of a roll-up each."""
    history, saved, done = folder / "history", {}, 0
    daemon = start_daemon(HistoryDirectory=history, SpoolDirectory=folder / "spool", StallThreshold=0)
    ranks = job(2, 0, (time.time_ns() // MINUTE - 5) * MINUTE)
    producers = [start_producer(events=16384, env=of_job("j")) for _ in ranks]
    written = 0
    for stage, steps in enumerate((130, 170, 333)):
        done += len(run(ranks, steps, work=lambda rank, step: 108)) * steps
        for rank, producer in zip(ranks, producers):
            events, rank.events = rank.events, rank.events[written:]
            rank.write(producer)
            rank.events = events
        written = len(ranks[0].events)
        wait_for(lambda done=done: len(listed("--since=1h")) == done and counted() == done)
        ctl("snapshot", "-o", saved.setdefault(f"whole{stage}", folder / f"whole{stage}.json"))
        ctl("snapshot", "--brief", "-o", saved.setdefault(f"brief{stage}", folder / f"brief{stage}.json"))
        saved[f"history{stage}"] = shutil.copytree(history, folder / f"history{stage}")
    daemon.stop()
    (host,) = history.glob("host=*")
    return saved | {
        "spool": folder / "spool",
        "renamed": shutil.copytree(host, host.parent.parent / "other" / (host.name + ".bak")),
        "aged": copy_without(history, folder / "aged", "executions-*"),
    }


def test_any_inputs_in_any_order(stages):
    alone = {name: set(listed(path)) for name, path in stages.items() if name != "aged"}
    assert len(alone["spool"]) == len(alone["history2"]) == 1266

    for seed in range(12):
        chance = random.Random(seed)
        names = chance.choices(sorted(alone), k=chance.randint(2, 5))
        paths, truth = [stages[name] for name in names], sorted(set().union(*(alone[name] for name in names)))

        assert listed(*paths) == truth, names
        assert counted(*chance.sample([*paths, stages["aged"]], len(paths) + 1)) == 1266, names
        if documents := [path for path in paths if path.is_file()]:
            assert listed("-", input=unpacked(*documents)) == listed(*documents), names

    # Each is a copy that was made in the middle of a minute, beside the roll-ups of all of it.
    assert b"1,006 executions were read as roll-ups" in ctl("diagnose", stages["history0"], stages["aged"]).stderr
    slowest = listed("--slowest=2000", stages["history0"], stages["aged"])
    assert len(slowest) == len(set(slowest)) > 260
    assert counted(stages["renamed"], stages["history2"]) == 1266


def test_a_later_snapshot_may_come_first():
    early, late = sorted((DATA / "order").iterdir())

    assert len(rows := listed("-", input=unpacked(late, early))) == 906
    assert rows == listed("-", input=unpacked(early, late))


def test_a_brief_snapshot_covers_ten_minutes(daemon, start_producer, folder):
    def work(rank, step):
        return 300 if rank == 2 and 800 <= step < 1400 else 198

    for rank in job(3, 3000, time.time_ns() - 12 * MINUTE, work=work):
        rank.write(start_producer(events=65536, env=of_job("j")))
    ctl("snapshot", "--brief", "-o", brief := folder / "brief.json")

    assert len(listed(brief)) <= 3 * 256
    assert [(each["kind"], each["culprits"]) for each in report("diagnose", brief)["findings"]] == [("straggler", [2])]


def test_details_outlive_the_events(folder, start_daemon, start_producer):
    daemon = start_daemon(HistoryDirectory=folder / "history")
    job(1, 20, time.time_ns() - MINUTE)[0].write(start_producer(events=4096))
    wait_for(lambda: len(listed("--since=1h")) == 20)
    ctl("snapshot", "--brief", "-o", folder / "brief.json")
    daemon.stop()

    for path in folder / "brief.json", folder / "history":
        *_, row = csv.DictReader(io.StringIO(ctl("executions", "--format=csv", path).stdout.decode()))
        assert (row["collective_count"], row["lead_ns"], row["last_collective_ns"]) == ("1", "8000000", "1000000")
    assert {row["lead_ns"] for row in report("executions", DATA / "histories/1.1.0")["executions"]} == {None}


@pytest.mark.parametrize("job_id", ["=1+2", "'@a", "x" * 200, "é" * 100], ids=["formula", "quoted", "long", "cut"])
def test_a_job_id_stays_text_and_can_be_chosen(job_id, folder, start_daemon, start_producer):
    daemon = start_daemon(HistoryDirectory=(history := folder / "history"))
    job(1, 5, time.time_ns() - MINUTE)[0].write(start_producer(events=4096, env=of_job(job_id)))
    wait_for(lambda: len(listed("--since=1h", "--job", job_id)) == 5)
    ctl("snapshot", "--job", job_id, "-o", snapshot := folder / "snapshot.json")
    daemon.stop()

    bare = copy_without(history, folder / "bare", "processes-*" if job_id.isascii() else "none")
    assert [len(listed("--job", job_id, path)) for path in (history, bare, snapshot)] == [5] * 3
    assert listed("--job", "y" + job_id, history) == []
    for text in unpacked(*history.glob("*/*/*.csv.zst")), ctl("executions", "--format=csv", history).stdout:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(io.StringIO(text.decode())) for cell in row)


@pytest.mark.parametrize("types", ["software", "hardware", "nrt_load", "nrt_load,nrt_execute"])
def test_a_fetch_of_some_types_shows_no_loss(types, daemon, folder):
    ctl("simulate", "--processes=1", "--executions=8", "--rate=1000")
    ctl("fetch", "--types", types, "--max-events-per-nc=9000", "-o", path := folder / "trace.json")

    found = report("summary", path)

    assert found["events"] > 0 and (found["lost"], found["earlier"]) == (0, 0)
