# SPDX-License-Identifier: Apache-2.0
"""On user.sock, a user sees their own jobs and nothing of anybody else's. All jobs are simulated."""

import json
import os
import re
import select
import shutil
import subprocess
import time

import pytest
from harness import BUILD, PATIENCE, SOURCE, Client, Daemon, wait_for
from ranks import job, verdicts

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
ALICE, BOB = 60001, 60002
FOR_USERS = {"records", "snapshot", "status", "watch"}


@pytest.fixture
def hang(folder, start_producer):
    folder.chmod(0o755)
    program = shutil.copy(BUILD / "tests/system/driver", folder)
    for library in BUILD.glob(".libs/libnrt-trace.so.?"):
        shutil.copy(library, folder)

    def start(uid, job_id, absent=1, tag=""):
        env = os.environ | {"NRT_TRACE_JOB": job_id, "LD_LIBRARY_PATH": str(folder), "NEURON_PROCESS_TAG": tag}
        ranks = job(2, 20, time.time_ns() - 10**10)
        ranks[1 - absent].wait()
        order = ranks[absent], ranks[1 - absent]
        return [rank.write(start_producer(program=program, env=env, user=uid)) for rank in order]

    return start


@pytest.fixture
def connect(folder, cleanup):
    folder.chmod(0o755)

    def as_user(uid):
        os.seteuid(uid)
        try:
            return cleanup.enter_context(Client(folder, "user.sock"))
        finally:
            os.seteuid(0)

    return as_user


@pytest.fixture
def run_as(copy_of_ctl):
    def run(uid, *arguments, prefix=(), status=0):
        options = {"user": uid, "group": uid, "extra_groups": [], "timeout": PATIENCE, "text": True}
        result = subprocess.run([*prefix, copy_of_ctl, *map(str, arguments)], capture_output=True, **options)
        assert result.returncode == status, result.stderr
        return result

    return run


def test_two_users_with_one_job_id_each_get_their_own_verdict(daemon, hang, run_as):
    hang(ALICE, "7", absent=0), hang(BOB, "7", absent=1)

    for uid, culprit in (ALICE, 0), (BOB, 1):
        report = json.loads(run_as(uid, "diagnose", "--format=json", "--exit-code", status=3).stdout)
        assert [each[:2] for each in verdicts(report)] == [("hang", [culprit])]
        assert (report["jobs"], report["ranks"]) == (1, 2)


def test_no_report_or_error_tells_of_another_user(start_daemon, folder, hang, run_as):
    start_daemon(HistoryDirectory=folder / "secret-history", SpoolDirectory=folder / "secret-spool")
    own, others = hang(ALICE, "mine"), hang(BOB, "secret-job", tag="secret-tag")
    run_as(BOB, "diagnose", "--exit-code", status=3)

    snapshot = json.loads(run_as(ALICE, "snapshot").stdout)
    for key in "processes", "cores", "events":
        assert {each["pid"] for each in snapshot[key]} == {each.pid for each in own}
    status = json.loads(run_as(ALICE, "status", "--format=json").stdout)
    assert status.keys() == {"version", "layout_version", "data_version", "pid", "uptime_ns", "uid", "producers"}
    assert {each["pid"] for each in status["producers"]} == {each.pid for each in own}
    for verb in "status", "summary", "stalls", "diagnose", "executions", "history", "export", "tree":
        result = run_as(ALICE, verb)
        assert result.stdout and "secret" not in result.stdout + result.stderr

    # What is another's reads exactly as what does not exist.
    for flag, hidden, missing in ("--job", "secret-job", "absent-job"), ("--pid", others[0].pid, 2**31 - 1):
        one, other = (run_as(ALICE, "executions" if flag == "--job" else "summary", flag, v) for v in (hidden, missing))
        assert (one.stdout, one.stderr.replace(str(hidden), str(missing))) == (other.stdout, other.stderr)
    assert "another uid" in run_as(ALICE, "snapshot", "--uid", BOB, status=1).stderr
    assert "no process of yours" in run_as(60003, "diagnose").stderr


def test_every_other_command_is_denied_even_to_root(daemon, connect, run_as):
    sources = "".join(path.read_text() for path in (SOURCE / "daemon/commands").glob("*.c"))
    commands = set(re.findall(r'\.name = "(\w+)"', sources))

    assert {"fetch", "metrics", "history"} | FOR_USERS < commands
    for client in connect(ALICE), connect(0):
        assert {name: client.ask(name)["error"]["code"] for name in commands - FOR_USERS} == dict.fromkeys(
            commands - FOR_USERS, "denied"
        )
    assert "usermod -aG nrt-trace" in run_as(ALICE, "fetch", status=1).stderr


def test_root_in_a_container_is_only_its_own_user(daemon, hang, connect, run_as):
    hang(ALICE, "mine"), hang(BOB, "secret")
    assert connect(0).ask("snapshot")["processes"] == []
    assert connect(65534).receive()["error"]["code"] == "denied"

    unshare = "unshare", "--user", "--map-root-user"
    if subprocess.run([*unshare, "true"], user=ALICE, capture_output=True).returncode != 0:
        pytest.skip("users may not make namespaces here")
    snapshot = json.loads(run_as(ALICE, "snapshot", prefix=unshare).stdout)
    assert {each["job_id"] for each in snapshot["processes"]} == {"mine"}


def test_a_watcher_hears_only_of_its_own(daemon, hang, connect):
    hang(BOB, "secret-before")
    wait_for(lambda: daemon.counter("hangs") == 1)
    assert (watcher := connect(ALICE)).ask("watch") == {"event": "listed"}
    hang(BOB, "secret-after")
    wait_for(lambda: daemon.counter("hangs") == 2)
    hang(ALICE, "mine")

    message = watcher.receive()
    assert (message["event"], message["job_id"], message["uid"]) == ("open", "mine", ALICE)
    assert connect(ALICE).ask("watch", uid=BOB)["error"]["code"] == "denied"


def test_no_number_of_connections_keeps_another_out(start_daemon, connect):
    daemon = start_daemon(ClientsMax=2)
    modest, greedy = connect(ALICE), [connect(BOB) for _ in range(192)]
    assert connect(BOB).receive()["error"]["code"] == "limit"

    for uid in range(100000, 100000 + 256 - 193):
        connect(uid)
    assert connect(60003).ask("status")["uid"] == 60003
    assert greedy[0].socket.recv(1) == b"" and "uid" in greedy[1].ask("status") and "uid" in modest.ask("status")
    assert "counters" in daemon.status()


def test_a_user_s_unread_snapshots_hold_up_only_their_own(daemon, connect, run_as):
    run_as(ALICE, "simulate", "--processes=1", "--cores=64", "--few-events", "--rate=1000", "--executions=130")
    readers = {client.socket: client for client in (connect(ALICE) for _ in range(20))}
    for reader in readers:
        reader.sendall(b'{"command":"snapshot","brief":true}\n')

    def answered():
        return select.select(readers, [], [], 0)[0]

    wait_for(lambda: len(answered()) >= 8)
    bob = connect(BOB)
    assert all(bob.ask("snapshot")["cores"] == [] for _ in range(100))
    assert len(answered()) < 16
    while readers:
        assert len(readers.pop(wait_for(answered)[0]).receive()["cores"]) == 64


def test_the_socket_is_not_in_the_folder_that_pods_mount(folder, cleanup):
    daemon = Daemon(folder)
    daemon.command += ["--producer-dir", folder / "pods"]
    cleanup.callback(daemon.stop)
    daemon.start()

    assert os.listdir(folder / "pods") == ["producer.sock"] and (folder / "user.sock").exists()
