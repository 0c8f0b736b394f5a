# SPDX-License-Identifier: Apache-2.0
"""The daemon, its snapshots, its evidence and saved files all tell the same story."""

import json
import os
import random
import subprocess
import time

import pytest
from harness import DATA, START, STOP, ctl, record, wait_for
from ranks import diagnose, job, verdicts

SECOND = 10**9


def ago(seconds):
    return time.time_ns() - seconds * SECOND


def report(verb, *arguments):
    return json.loads(ctl(verb, "--format=json", *arguments).stdout)


def executions(*paths):
    """Without what only an origin can say."""
    rows = report("executions", *paths)["executions"]
    return sorted(tuple((key, row[key]) for key in row if key.endswith("_ns") or key == "rank") for row in rows)


def random_job(chance):
    size, fault = chance.randint(2, 5), chance.choice(["none", "host", "device", "timeout"])
    culprit = chance.randrange(size)
    ranks = job(
        size,
        chance.randint(12, 60),
        ago(100),
        gap=lambda rank, step: chance.uniform(1, 1.1) + 3 * (fault == "host" and rank == culprit),
        work=lambda rank, step: chance.uniform(8, 8.2) + 3 * (fault == "device" and rank == culprit),
    )
    for each in ranks:
        if fault == "timeout" and each.rank != culprit:
            each.wait(30000)
    return ranks, [] if fault == "none" else [[culprit]]


@pytest.mark.parametrize("seed", range(8))
def test_a_daemon_a_snapshot_and_a_saved_file_agree(daemon, start_producer, folder, seed):
    ranks, culprits = random_job(random.Random(seed))
    for each in ranks:
        each.write(start_producer(events=4096))
    ctl("fetch", "--peek", "-o", folder / "saved.json")
    expected = executions(folder / "saved.json"), verdicts(diagnose(folder / "saved.json"))
    assert [verdict[1] for verdict in expected[1]] == culprits and len(expected[0]) >= 24

    assert (executions(), verdicts(diagnose())) == expected
    ctl("snapshot", "-o", folder / "whole.json")
    assert (executions(folder / "whole.json"), verdicts(diagnose(folder / "whole.json"))) == expected

    # A brief one has a timeout only once the core has been silent for a moment.
    def brief_agrees():
        ctl("snapshot", "--brief", "-o", folder / "brief.json")
        return (executions(folder / "brief.json"), verdicts(diagnose(folder / "brief.json"))) == expected

    wait_for(brief_agrees)


def hang(start_producer, size=3, seconds=8, events=4096, **options):
    ranks = job(size, base=ago(seconds), **options)
    env = os.environ | {"NRT_TRACE_JOB": "17", "WORLD_SIZE": str(size)}
    producers = [start_producer(events=events, env=env) for _ in ranks]
    for each, producer in reversed(list(zip(ranks, producers))):
        (each if each is ranks[-1] else each.wait()).write(producer)
    return producers


def test_a_snapshot_keeps_its_moment_and_a_start_that_was_overwritten(start_daemon, start_producer, folder):
    daemon, producer = start_daemon(HostName="trn-1"), start_producer()
    producer.write(record("nrt_load_collectives", START, time_ns=ago(90)))
    for _ in range(3):
        daemon.ask("metrics"), producer.write(*[record(thread=2, time_ns=ago(80))] * 500)
    for flags in [], ["--brief"]:
        ctl("snapshot", *flags, "-o", path := folder / "host.json")
        (span,) = report("stalls", path)["spans"]
        taken_ns = json.loads(path.read_text())["snapshot"]["taken_ns"]
        assert (span["host"], span["start_ns"] + span["age_ns"]) == ("trn-1", taken_ns)
        assert [report("summary", path)[key] for key in ("events", "lost")] == [0 if flags else 1024, 477]
        assert [each["kind"] for each in diagnose(path)["findings"]] == ["hang"]
        (bar,) = [each for each in json.loads(ctl("export", path).stdout)["traceEvents"] if each["ph"] == "X"]
        assert bar["dur"] * 1000 == pytest.approx(span["age_ns"])


def test_a_hang_is_logged_and_saved_with_the_default_settings(start_daemon, start_producer, folder):
    daemon = start_daemon(SpoolDirectory=folder / "spool", SpoolEvents="no", HostName="trn-1")
    start_producer().write(record("nrt_async_sema_wait", START, time_ns=ago(3600)))
    hang(start_producer, seconds=4)
    wait_for(lambda: "job 17 hangs" in daemon.log())
    (path,) = wait_for(lambda: list(folder.glob("spool/evidence-*")))
    assert path.name.endswith("-hang.json.zst") and daemon.counter("stalls") == 0
    assert json.loads(subprocess.check_output(["zstdcat", path]))["snapshot"]["trigger"] == "hang"
    assert verdicts(diagnose(path)) == verdicts(diagnose()) == [("hang", [2], [0, 1], "host")]
    assert "Rank 2 (host trn-1, core 0) never began" in daemon.log()


def test_evidence_that_is_cut_keeps_the_last_moments_of_every_rank(start_daemon, start_producer, folder):
    daemon = start_daemon(SpoolDirectory=folder / "spool", SpoolEvents="no", SpoolMaxSize="1M", DrainInterval="1h")
    producers = hang(start_producer, 16, seconds=9, steps=100)
    (path,) = wait_for(lambda: daemon.ask("metrics") and list(folder.glob("spool/evidence-*")))
    evidence = json.loads(subprocess.check_output(["zstdcat", path]))
    assert evidence["snapshot"]["cut"] and path.stat().st_size <= 2**18
    last_ids = [max(event["id"] for event in evidence["events"] if event["pid"] == each.pid) for each in producers]
    assert last_ids == [1202] * 15 + [1200]
    assert verdicts(diagnose(path)) == [("hang", [15], list(range(15)), "host")]
    assert b"cut to size" in ctl("summary", path).stderr


def test_lesser_trouble_does_not_keep_a_hang_from_being_saved(start_daemon, start_producer, folder):
    start_daemon(SpoolDirectory=folder / "spool", SpoolEvents="no")
    start_producer().write(record("numerical_err"))
    wait_for(lambda: list(folder.glob("spool/evidence-*-numerical-error.*")))
    hang(start_producer)
    wait_for(lambda: list(folder.glob("spool/evidence-*-hang.*")))


def test_a_live_hang_shows_though_a_filter_makes_the_ids_skip(daemon, start_producer):
    then = ago(90)
    others = [record("nrt_load", START, id=9, time_ns=then)]
    others += [record("nrt_load", STOP, id=16, tracking_id=9, time_ns=then)]
    start_producer().write(record("kbl_exec_wait", START, time_ns=then), *others)
    assert [each["kind"] for each in report("summary")["findings"]] == ["hang"]


def test_a_brief_snapshot_tells_of_one_job_that_has_ended(start_daemon, start_producer, folder):
    daemon = start_daemon(MetricsLinger=0)
    start_producer().emit(1)
    for producer in hang(start_producer):
        producer.kill()
    wait_for(lambda: len(daemon.ask("metrics")["processes"]) == 1)
    ctl("snapshot", "--brief", "--job=17", "-o", path := folder / "job.json")
    assert {each["job_id"] for each in json.loads(path.read_text())["processes"]} == {"17"}
    assert verdicts(diagnose(path)) == [("hang", [2], [0, 1], "host")]
    assert b"no process belongs" in ctl("diagnose", "--job=1", path).stderr


def test_a_snapshot_can_keep_to_one_user(daemon, start_producer):
    start_producer().emit(1)

    def count(uid):
        return len(json.loads(ctl("snapshot", f"--uid={uid}").stdout)["processes"])

    assert (count(os.getuid()), count(os.getuid() + 1)) == (1, 0)
    assert b"a user's number" in ctl("snapshot", "--uid=alice", status=2).stderr


def test_a_brief_snapshot_of_128_cores_fits_in_a_mebibyte(daemon, folder):
    ctl("simulate", *"--processes=16 --cores=8 --few-events --executions=150 --rate=400 --scenario=straggler".split())
    ctl("snapshot", "--brief", "-o", path := folder / "host.json")
    assert 2**19 < path.stat().st_size <= 2**20
    assert verdicts(diagnose(path)) == [("straggler", list(range(120, 128)), list(range(120)), "device")]


def test_spool_files_have_origins(start_daemon, start_producer, folder):
    daemon = start_daemon(SpoolDirectory=folder / "spool", HostName="trn-1", StallThreshold=0)
    hang(start_producer)
    daemon.stop()
    (finding,) = diagnose(folder / "spool")["findings"]
    assert (finding["job_id"], finding["culprits"], finding["places"][0]["host"]) == ("17", [2], "trn-1")


def test_the_live_executions_are_all_that_the_rings_hold(daemon, start_producer):
    job(1, 700, ago(100))[0].write(start_producer(events=16384))
    assert len(executions()) == 700


@pytest.mark.parametrize("path", sorted((DATA / "snapshots").iterdir()), ids=lambda path: path.name)
def test_what_a_release_has_stored_still_opens(path):
    rows = report("executions", path)["executions"]
    assert (len(rows), sum(row["device_ns"] for row in rows)) == (18, 66068007)
    (finding,) = diagnose(path)["findings"]
    assert (finding["kind"], finding["job_id"], finding["culprits"], finding["waiting"]) == ("crash", "17", [2], [0, 1])
