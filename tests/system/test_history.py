# SPDX-License-Identifier: Apache-2.0
"""The daemon's history, and executions, history and compare. All jobs are simulated."""

import csv
import html
import io
import itertools
import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import time

import pytest
from harness import DATA, Daemon, ctl, wait_for
from ranks import job, run

NIGHT = 1798156800  # 2026-12-25 00:00 UTC
EXACT = ("rank", "start_ns", "device_ns", "total_ns", "exec_id", "model", "job_id")


@pytest.fixture
def history(folder):
    return folder / "history"


def report(verb, *arguments):
    return json.loads(ctl(verb, "--format=json", *arguments).stdout)


def executions(*arguments):
    return report("executions", *arguments)["executions"]


def save(path, *arguments):
    ctl("simulate", "--few-events", "--save", path, *arguments)
    return path


def store(daemon, *traces):
    ctl("import", *traces)
    wait_for(lambda: set(daemon.states()) == {"exited"})
    daemon.ask("history")


def drop_executions(history):
    for path in history.glob("*/*/executions-*"):
        path.unlink()


def write_night(history, copies_us):
    """Eight hours of roll-ups in the documented format, with 10 ms steps."""
    noise, day = random.Random(1), history / "host=h/date=2026-12-25"
    day.mkdir(parents=True)
    for hour in range(8):
        rows = []
        for start in range(NIGHT + 3600 * hour, NIGHT + 3600 * (hour + 1), 10):
            parts = [round(us * noise.uniform(0.98, 1.02)) for us in (2000, 0, 7000, copies_us(start), 0, 0, 0, 0, 900)]
            slowest = f'"",0,{start * 10**9},1,9000000,9100000,50,0,1000,{",".join(map(str, parts))}'
            sums = ",".join(str(1000 * us) for us in parts)
            rows.append(f'1,"<j>",0,0,0,"m",1,{start},10,1000,0,9000000,9100000,9100000,{sums},369*1000,{slowest}\n')
        path = day / f"rollups-v1-{hour:02}00.csv.zst"
        subprocess.run(["zstd", "-qo", path], input="".join(rows).encode(), check=True)


def test_history_gives_what_the_trace_does(folder, history, start_daemon):
    trace = save(folder / "trace", "--scenario=straggler", "--processes=4", "--executions=700")
    store(start_daemon(HistoryDirectory=history), *trace.iterdir())

    stored, traced = executions(history), executions(trace)

    assert len(stored) == 2800 and [path.name for path in history.glob("*/*")] == ["date=2026-01-01"]
    for ours, theirs in zip(stored, traced):
        assert [ours[key] for key in EXACT] == [theirs[key] for key in EXACT]
        assert abs(ours["step_ns"] - theirs["step_ns"]) <= 4500
    assert executions("--since=@1") == stored == executions(history, history)
    window = f"--since=@{stored[0]['start_ns'] // 10**9 + 2}", f"--until=@{stored[0]['start_ns'] // 10**9 + 5}"
    assert [row["start_ns"] for row in executions(*window)] == [row["start_ns"] for row in executions(*window, trace)]
    for arguments in [history], [*window], [*window, *history.glob("host=*")]:
        assert [each["culprits"] for each in report("diagnose", *arguments)["findings"]] == [[3]]


def test_rollups_answer_once_executions_have_gone(folder, history, start_daemon):
    trace = save(folder / "trace", "--scenario=straggler", "--processes=3", "--executions=400", "--rate=5")
    store(start_daemon(HistoryDirectory=history), *trace.iterdir())
    drop_executions(history)

    assert [each["culprits"] for each in report("diagnose", history)["findings"]] == [[2]]
    assert b"1,200 executions were read as roll-ups" in ctl("diagnose", history).stderr
    assert executions("--slowest=1", history)[0]["start_ns"] == executions("--slowest=1", trace)[0]["start_ns"]
    (model,) = report("compare", trace, history)["models"]
    assert model["before"]["executions"] == model["after"]["executions"] == 1200 and abs(model["change_ns"]) < 100


def test_the_slowest_requests_and_why(folder):
    trace = save(folder / "trace", "--scenario=slow-requests", "--processes=1", "--executions=600")
    slow = {row["start_ns"] for row in executions(trace) if row["copies_ns"] > 10**7}

    rows = executions(f"--slowest={len(slow) + 1}", trace)

    assert len(slow) > 5 and {row["start_ns"] for row in rows[:-1]} == slow and rows[-1]["reason"] == "as usual"
    assert all(row["reason"].endswith("more in copies (nrt_tensor_write)") for row in rows[:-1])
    table = csv.DictReader(io.StringIO(ctl("executions", "--format=csv", "--by=device_ns", trace).stdout.decode()))
    assert [int(row["device_ns"]) for row in table] == sorted((row["device_ns"] for row in executions(trace)))[::-1]


def test_ten_minutes_of_slow_copies_stand_out(history):
    slow = range(NIGHT + 11400, NIGHT + 12000)
    write_night(history, lambda start: 500 if start in slow else 100)

    (change,) = report("history", history)["jobs"][0]["changes"]

    assert (change["start_ns"], change["stop_ns"]) == (slow.start * 10**9, slow.stop * 10**9)
    assert change["part"] == "copies_ns"
    assert "^" in ctl("history", history).stdout.decode()
    page = ctl("history", "--format=html", history).stdout.decode()
    assert "a step that has changed" in page and "<j>" not in page and "<j>" in html.unescape(page)
    windows = f"--baseline-until=@{slow.start}", f"--since=@{slow.start}", f"--until=@{slow.stop}"
    assert report("compare", *windows, history)["models"][0]["parts"][0]["part"] == "copies_ns"


def test_a_steady_night_and_an_empty_window(history, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    write_night(history, lambda start: 100)

    assert report("history", history)["jobs"][0]["changes"] == []
    notice = ctl("executions", "--until=@5", history).stderr
    assert b"covers 2026-12-25 00:00:00.000 to 2026-12-25 08:00:00.000" in notice


def test_a_kill_repeats_nothing_and_is_a_gap(folder, history, start_daemon):
    daemon = start_daemon(HistoryDirectory=history)
    ctl("simulate", "--few-events", "--executions=20", "--rate=1000")
    wait_for(lambda: len(executions("--since=1h")) == 40)
    daemon.kill()
    path = max(history.glob("*/*/executions-*"))
    whole = path.read_bytes()
    path.write_bytes(whole + whole[:40])
    assert b"ends in the middle of a write" in ctl("executions", history).stderr

    daemon.start()

    assert "killed" in report("history")["gaps"][0]["message"]
    assert path.read_bytes() == whole and len(executions("--since=1h")) == 40


def test_rings_that_outlive_a_daemon_are_stored_once(history, start_daemon, start_producer):
    daemon = start_daemon(HistoryDirectory=history)
    (rank,) = job(1, 20, time.time_ns() - 10**10)
    rank.write(start_producer(events=4096))
    wait_for(lambda: len(executions("--since=1h")) == 20)
    daemon.kill()

    daemon.start()
    wait_for(lambda: len(executions()) == 20)

    assert report("history")["jobs"][0]["executions"] == len(executions(history)) == 20


def test_a_kill_in_the_middle_of_a_batch_repeats_nothing(history, start_daemon, start_producer):
    def counted():
        return report("history", history)["jobs"][0]["executions"]

    daemon, producer = start_daemon(HistoryDirectory=history), start_producer(events=4096)
    (rank,) = job(1, 20, (time.time_ns() // (60 * 10**9) - 1) * 60 * 10**9)
    rank.write(producer)
    wait_for(lambda: len(executions("--since=1h")) == 20)
    # The roll-ups are written first, and then a pipe in place of the executions holds the batch up.
    (path,) = history.glob("*/*/executions-*")
    path.unlink()
    os.mkfifo(path)
    known, written_ns = len(rank.events), time.time_ns()
    del run([rank], 20)[0].events[:known]
    rank.write(producer)
    wait_for(lambda: counted() == 40)
    daemon.kill()
    path.unlink()

    daemon.start()
    wait_for(lambda: len(executions()) == 40)
    daemon.stop()

    drop_executions(history)
    assert counted() == 40 and report("history", history)["gaps"][0]["start_ns"] < written_ns


def test_a_crash_outlives_the_daemon(history, start_daemon):
    daemon = start_daemon(HistoryDirectory=history)
    ctl("simulate", "--scenario=crash", "--few-events", "--processes=3", "--duration=1500ms", status=None)
    wait_for(lambda: "has crashed" in daemon.log())
    (live,) = report("diagnose")["findings"]
    daemon.stop()

    (stored,) = report("diagnose", history)["findings"]

    assert (stored["kind"], stored["culprits"], stored["job_id"]) == ("crash", live["culprits"], live["job_id"])
    assert report("history", history)["incidents"] == [stored]


def test_a_full_disk_harms_nothing(folder, history, cleanup):
    daemon = Daemon(folder, HistoryDirectory=history)
    cleanup.callback(daemon.stop)
    daemon.start(preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN))
    store(daemon, *save(folder / "small", "--executions=20").iterdir())
    (path,) = history.glob("*/*/executions-*")
    # The limit on a file's size holds for rings too, so a sparse frame that readers skip makes this the largest file.
    with path.open("ab") as file:
        file.write(struct.pack("<II", 0x184D2A50, 2**28))
        size = file.truncate(file.tell() + 2**28)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size + 100, resource.RLIM_INFINITY))

    store(daemon, *save(folder / "large", "--executions=100", "--seed=2").iterdir())

    assert path.stat().st_size == size and "could not be written" in daemon.log()
    assert report("history")["jobs"][-1]["executions"] >= 200
    subprocess.run(["zstd", "-qt", *history.glob("*/*/*.zst")], check=True)
    assert any("File too large" in gap["message"] for gap in report("history")["gaps"])


def test_executions_age_out_first(folder, history, start_daemon):
    daemon = start_daemon(HistoryDirectory=history, HistoryMaxSize="64K")
    store(daemon, *save(folder / "trace", "--processes=1", "--executions=1500", "--rate=1").iterdir())

    assert sum(path.stat().st_size for path in history.glob("*/*/*")) <= 65536
    assert 0 < len(list(history.glob("*/*/executions-*"))) < 20
    assert report("history", history)["jobs"][0]["executions"] == 1500


def test_what_is_not_read(history):
    write_night(history, lambda start: 100)
    assert b"has no events" in ctl("summary", history, status=1).stderr
    first = min(history.glob("*/*/*"))
    first.write_bytes(b"no zstd at all")
    assert b"is damaged" in ctl("history", history).stderr
    first.rename(first.with_name("rollups-v2-0000.csv.zst"))
    assert b"its version is 2" in ctl("history", history, status=1).stderr


@pytest.mark.parametrize("stored", sorted(DATA.glob("histories/*")), ids=lambda path: path.name)
def test_what_a_release_stored(stored):
    rows = executions(stored)

    assert len(rows) == 60 and {row["rank"] for row in rows} == {0, 1, 2} and rows[0]["host"] == "sim-node0"
    assert [each["culprits"] for each in report("diagnose", stored)["findings"]] == [[2]]


def test_parts_of_a_history_in_any_order(folder, history):
    write_night(history, lambda start: 100)
    parts = [folder / name / "host=h/date=2026-12-25" for name in "abc"]
    for part, hours in zip(parts, ("[67]", "[012]", "[2-6]")):
        part.mkdir(parents=True)
        for path in history.glob(f"*/*/rollups-v1-0{hours}00.*"):
            shutil.copy(path, part)

    for order in itertools.permutations(parts):
        assert report("history", *order)["jobs"] == report("history", history)["jobs"]


def test_a_gap_names_its_host_once_from_any_path(folder):
    day = folder / "vhost=other/host=trn%201/date=2026-12-25"
    day.mkdir(parents=True)
    gap = {"kind": "gap", "since_ns": NIGHT * 10**9, "noticed_ns": (NIGHT + 1) * 10**9, "message": "stopped"}
    line = json.dumps(gap, separators=(",", ":")) + "\n"
    subprocess.run(["zstd", "-qo", day / "incidents-v1-0000.jsonl.zst"], input=line.encode(), check=True)

    for paths in [day], ["."], [".."], ["../.."], ["../date=2026-12-25"], [day, day.parent]:
        (found,) = json.loads(ctl("history", "--format=json", *paths, cwd=day).stdout)["gaps"]
        assert found["message"].startswith("Possible gap on trn 1 from")


def tally(*paths):
    """How many executions `history` counts, and what `diagnose` takes the straggler to have cost."""
    (found,), (straggler,) = report("history", *paths)["jobs"], report("diagnose", *paths)["findings"]
    return found["executions"], straggler["duration_ns"]


def test_spool_files_and_snapshots_beside_a_history_count_once(folder, start_daemon):
    spool = folder / "spool"
    daemon = start_daemon(SpoolDirectory=spool, HistoryDirectory=spool / "history")
    ctl("simulate", "--scenario=straggler", "--few-events", "--processes=3", "--executions=700", "--rate=500")
    ctl("snapshot", "-o", snapshot := folder / "snapshot.json")
    daemon.stop()
    count, cost = tally(spool / "history")

    assert count == 2100
    assert [tally(spool), tally(spool, snapshot)] == [(count, pytest.approx(cost, rel=0.05))] * 2
    drop_executions(spool / "history")
    assert [tally(spool), tally(spool, snapshot)] == [(count, pytest.approx(cost, rel=0.05))] * 2


def test_copies_of_different_ages_count_once(folder, history, start_daemon):
    trace = save(folder / "trace", "--scenario=straggler", "--processes=3", "--executions=1630", "--rate=5")
    daemon = start_daemon(HistoryDirectory=history)
    store(daemon, *trace.iterdir())
    daemon.stop()
    aged = shutil.copytree(history, folder / "aged")
    drop_executions(aged)
    coarse = shutil.copytree(aged, folder / "coarse")
    (rollups,) = coarse.glob("*/*/rollups-*")
    os.utime(rollups, (time.time() - 600,) * 2)
    start_daemon(HistoryDirectory=coarse).ask("history")
    assert b"roll-ups of 1.00 min" in ctl("diagnose", coarse).stderr
    count, cost = tally(history)

    for copies in itertools.permutations([history, aged, coarse], 2):
        assert tally(*copies) == (count, pytest.approx(cost, rel=0.05))
    assert executions(aged, history) == executions(history, coarse) == executions(history)


def test_a_single_file_of_a_history_says_what_to_give(folder):
    for path in DATA.glob("histories/1.1.0/*/*/*"):
        (loose := folder / path.name.split("-")[0]).mkdir()
        shutil.copy(path, loose)

        for given in path, loose:
            assert b"one file of a history" in ctl("diagnose", given, status=1).stderr


def test_an_empty_report_after_a_restart_points_to_the_history(folder, history, start_daemon):
    daemon = start_daemon(HistoryDirectory=history)
    assert b"--since" not in ctl("diagnose").stderr
    store(daemon, *save(folder / "trace", "--executions=20").iterdir())
    assert b"--since" not in ctl("diagnose").stderr
    daemon.stop()

    daemon.start()

    for arguments in ["diagnose"], ["executions"], ["summary"], ["diagnose", "--job=simulated-1"]:
        assert b"--since yesterday" in ctl(*arguments).stderr
    assert len(executions("--since=@1")) == 40
