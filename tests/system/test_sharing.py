# SPDX-License-Identifier: Apache-2.0
"""One owner's trouble or volume costs the others nothing. All jobs are simulated."""

import json
import os
import shutil
import subprocess
import time

import pytest
from harness import BUILD, DATA, START, ctl, record, wait_for
from ranks import diagnose, job, verdicts

DAY = 86400


@pytest.fixture(params=["users", "namespaces"])
def start_as(request, folder, start_producer):
    """Starts a producer for owner 1 or 2: a user, or a namespace whose pods run as the same user as the other's."""
    if request.param == "users" and os.getuid() != 0:
        pytest.skip("needs root")
    folder.chmod(0o755)
    program = shutil.copy(BUILD / "tests/system/driver", folder)
    for library in BUILD.glob(".libs/libnrt-trace.so.?"):
        shutil.copy(library, folder)

    def start(owner, job_id, events=4096):
        env = os.environ | {"NRT_TRACE_JOB": job_id, "LD_LIBRARY_PATH": str(folder)}
        if request.param == "users":
            return start_producer(events=events, program=program, env=env, user=60000 + owner)
        return start_producer(events=events, env=env | {"POD_NAMESPACE": f"team-{owner}"})

    return start


def interrupt(daemon, producer):
    known = daemon.counter("crashes")
    producer.write(record("nrt_execute", START, time_ns=time.time_ns()))
    producer.kill()
    wait_for(lambda: daemon.counter("crashes") > known)


def hang(start_as, owner, job_id):
    ranks = job(2, 20, time.time_ns() - 10**10)
    ranks[0].wait()
    for rank in reversed(ranks):
        rank.write(start_as(owner, job_id))


def messages(spool, kind):
    documents = (json.loads(subprocess.check_output(["zstdcat", path])) for path in spool.glob(f"evidence-*-{kind}.*"))
    return [document["snapshot"]["message"] for document in documents]


def test_one_owner_s_ctrl_c_leaves_the_evidence_to_others(folder, start_daemon, start_as):
    daemon = start_daemon(SpoolDirectory=(spool := folder / "spool"), SpoolEvents="no")
    for number in range(6):
        interrupt(daemon, start_as(1, f"array-{number}"))
    wait_for(lambda: len(messages(spool, "crash")) == 4 and daemon.counter("evidence_suppressed") >= 2)

    interrupt(daemon, start_as(2, "array-0"))
    hang(start_as, 2, "other"), hang(start_as, 1, "own")

    wait_for(lambda: len(messages(spool, "crash")) == 5 and len(messages(spool, "hang")) == 2)
    assert ("hang", [1], [0], "host") in verdicts(diagnose(max(spool.glob("*-hang.*"))))


def test_evidence_that_waits_its_turn_is_saved_at_shutdown(folder, start_daemon, start_producer):
    daemon = start_daemon(SpoolDirectory=(spool := folder / "spool"), SpoolEvents="no")
    producers = [start_producer(events=2**16, env=os.environ | {"NRT_TRACE_JOB": str(n)}) for n in range(4)]
    calls = [record("nrt_execute", START, id=n, time_ns=time.time_ns()) for n in range(1, 30000)]
    for producer in producers:
        producer.write(*calls)
    for producer in producers:
        producer.kill()
    wait_for(lambda: daemon.counter("crashes") == 4)

    daemon.stop()

    assert len(messages(spool, "crash")) == 4


def test_one_owner_s_evidence_does_not_push_out_another_s(folder, start_daemon):
    (spool := folder / "spool").mkdir()
    names = [f"evidence-20260101T000000.000000000Z{owner}-hang.json.zst" for owner in ("", ".u7")]
    names += [f"evidence-202602{day:02}T000000.000000000Z.u8-crash.json.zst" for day in range(1, 21)]
    for name in names:
        (spool / name).write_bytes(bytes(100000))

    start_daemon(SpoolDirectory=spool, SpoolEvents="no", SpoolMaxSize="1M")

    wait_for(lambda: {path.name for path in spool.iterdir()} == {*names[:2], *names[-5:]})


def counts(history):
    jobs = json.loads(ctl("history", "--format=json", history).stdout)["jobs"]
    return {each["job_id"]: each["executions"] for each in jobs}


def test_one_owner_s_volume_leaves_the_history_of_others(folder, start_daemon, start_as):
    daemon = start_daemon(HistoryDirectory=(history := folder / "history"), HistoryMaxSize="128K")
    (quiet,) = job(1, 20, time.time_ns() - 9 * DAY * 10**9)
    quiet.write(producer := start_as(1, "quiet"))
    interrupt(daemon, producer)
    wait_for(lambda: daemon.ask("history") and list(history.glob("*/*/incidents-*")))
    before = set(history.glob("*/*/*"))

    (loud,) = job(1, 60, time.time_ns() - 3 * DAY * 10**9, gap=lambda rank, step: 3600000)
    loud.write(producer := start_as(2, "loud")).exit()
    wait_for(lambda: daemon.ask("history") and 0 < counts(history).get("loud", 0) < 60)

    assert counts(history)["quiet"] == 20 and before <= set(history.glob("*/*/*"))
    assert sum(path.stat().st_blocks * 512 for path in history.glob("*/*/*")) <= 128 * 1024


def test_what_1_1_0_stored_is_kept_beside_new_files_and_ages_out(folder, start_daemon, start_producer):
    history = shutil.copytree(DATA / "histories/1.1.0", folder / "history", copy_function=shutil.copy)
    (day,), old = history.glob("*/*"), counts(history)
    daemon = start_daemon(HistoryDirectory=history)
    job(1, 20, time.time_ns() - 10**10)[0].write(start_producer(events=4096)).exit()
    wait_for(lambda: daemon.ask("history") and counts(history) == old | {None: 20})
    daemon.stop()
    for path in day.iterdir():
        os.utime(path, (time.time() - 40 * DAY,) * 2)
    (day / ".packing").touch()

    daemon.start().ask("history")

    assert not day.parent.exists() and counts(history) == {None: 20}
