# SPDX-License-Identifier: Apache-2.0
"""The main job: a workload emits, the daemon serves, and nrt-tracectl fetch prints."""

import json
import os
import socket
import subprocess

import pytest
from harness import DAEMON, DATA, EMPTY, SANITIZED, TYPES, Daemon, ctl, ids, record, wait_for


def test_golden_records_give_the_expected_bytes(daemon, start_producer):
    setup = json.loads((DATA / "golden/setup.json").read_text())
    expected = (DATA / "golden/expected.json").read_bytes()
    producer = start_producer(setup["core_count"])
    for core, gid in enumerate(setup["worker_gids"]):
        assert producer.call("gid", core, gid) == 0
    for name in setup["interned"]:
        assert producer.intern(name["name"]) == name["id"]
    assert producer.write((DATA / "golden/records.bin").read_bytes()) == 0

    with daemon.connect() as client:
        client.send("fetch", peek=True)
        assert client.receive_bytes() == expected
    assert ctl("fetch").stdout == expected + b"\n"
    assert ctl("fetch").stdout == EMPTY + b"\n"


def test_order_is_by_producer_then_core_then_ring(daemon, start_producer):
    first, second = start_producer(2), start_producer(2)
    for producer, core in (second, 1), (first, 1), (second, 0), (first, 0):
        producer.emit(2, core)
    served = [(event["pid"], event["nc_idx"], event["nc_local_id"]) for event in daemon.fetch(with_pid=True)]
    assert served == [(p.pid, core, n) for p in (first, second) for core in (0, 1) for n in (1, 2)]


def test_what_a_fetch_leaves_out_stays_unread(daemon, start_producer):
    first, second = start_producer(2), start_producer()
    first.emit(5, 0), first.emit(5, 1), second.emit(3)
    assert ids(daemon.fetch(nc_idx=1, max_events_per_nc=2)) == [2**50 + 1, 2**50 + 2]
    assert ids(daemon.fetch(pid=second.pid)) == [1, 2, 3]
    assert ids(daemon.fetch(nc_idx=-1, max_events_per_nc=0)) == [1, 2, 3, 4, 5, 2**50 + 3, 2**50 + 4, 2**50 + 5]
    assert len(daemon.fetch(peek=True)) == 13
    assert daemon.fetch() == []


def test_the_flags_choose_the_same(daemon, start_producer):
    producer = start_producer(3)
    for core in range(3):
        producer.emit(3, core)
    result = ctl("fetch", "--nc", "0,2", "--max-events-per-nc", 1, "--pid", producer.pid, "--with-pid")
    assert [(e["id"], e["pid"]) for e in json.loads(result.stdout)["events"]] == [
        (1, producer.pid),
        (2**51 + 1, producer.pid),
    ]
    assert len(json.loads(ctl("fetch", "--peek").stdout)["events"]) == 9
    assert daemon.cursor()["unread"] == 7


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_events_outlive_their_producer(daemon, start_producer, end):
    producer = start_producer()
    producer.emit(7)
    getattr(producer, end)()
    wait_for(lambda: daemon.states() == ["exited"])
    assert ids(daemon.fetch()) == list(range(1, 8))


def test_loss_is_reported_once(daemon, start_producer):
    start_producer().emit(3000)
    result = ctl("fetch")
    assert ids(json.loads(result.stdout)["events"]) == list(range(1977, 3001))
    assert b"1,976 events were lost" in result.stderr
    assert b"lost" not in ctl("fetch").stderr
    assert daemon.cursor()["lost"] == 1976


def test_a_wrong_phase_is_served_and_counted_once_and_a_wrong_type_is_invalid(daemon, start_producer):
    start_producer().write(record("nrt_execute", id=1), record(len(TYPES), id=2), record(id=3))
    daemon.fetch(peek=True)
    result = ctl("fetch")
    assert [(event["id"], event["data"]) for event in json.loads(result.stdout)["events"]] == [(1, {}), (3, {})]
    assert b"1 records were invalid" in result.stderr
    assert daemon.counter("phase_mismatches") == 1


def test_a_fetch_ends_where_the_rings_were_when_it_began(daemon, start_producer):
    producer = start_producer(events=65536)
    producer.emit(20000)
    with daemon.connect() as client:
        client.send("fetch")
        client.pending = client.socket.recv(100)
        producer.emit(5)
        assert daemon.status()["producers"][0]["rings"][0]["written"] == 20005
        assert len(client.receive()["events"]) == 20000
        assert len(client.ask("fetch")["events"]) == 5


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory would count")
def test_a_large_fetch_takes_little_memory(daemon, start_producer):
    start_producer(events=2**20).emit(2**20)
    ctl("fetch", stdout=subprocess.DEVNULL)
    assert daemon.cursor()["read"] == 2**20
    assert daemon.proc_status("VmHWM") - daemon.proc_status("RssShmem") < 16 * 1024


def test_requests_in_one_write_are_answered_in_order_after_a_half_close(daemon, start_producer):
    start_producer().emit(2)
    with daemon.connect() as client:
        client.socket.sendall(b'{"command":"fetch"}\r\n\n{"command":"nonsense"}\0{"command":"fetch"}')
        client.socket.shutdown(socket.SHUT_WR)
        assert ids(client.receive()["events"]) == [1, 2]
        assert client.receive()["error"]["code"] == "unknown_command"
        assert client.receive_bytes() == EMPTY
        assert client.socket.recv(1) == b""


@pytest.mark.parametrize(
    "text, code, words",
    [
        (b"fetch", "bad_request", "not one JSON object"),
        (b"[]", "bad_request", "a JSON object"),
        (b"{}", "bad_request", "command"),
        (b'{"command":"fetch"} 1', "bad_request", "trailing"),
        (b'{"command":"fetch","pid":1,"pid":1}', "bad_request", "twice"),
        (b'{"command":"\xff"}', "bad_request", "UTF8"),
        (b'{"command":"\\u001b[2J"}', "unknown_command", r"\x1b[2J"),
        (b'{"command":"fetch","peak":true}', "unknown_key", "peak"),
        (b'{"command":"status","pid":1}', "unknown_key", "pid"),
        (b'{"command":"fetch","nc_idx":-2}', "invalid_value", "nc_idx"),
        (b'{"command":"fetch","nc_idx":"0"}', "invalid_value", '"0"'),
        (b'{"command":"fetch","max_events_per_nc":1.5}', "invalid_value", "whole number"),
        (b'{"command":"fetch","max_events_per_nc":18446744073709551616}', "invalid_value", "whole number"),
        (b'{"command":"fetch","peek":1}', "invalid_value", "true or false"),
        (b'{"command":"fetch","cores":"3-1"}', "invalid_value", "cores"),
        (b'{"command":"fetch","clock":"wall"}', "invalid_value", "host"),
        (b'{"command":"fetch","cursor":"@spool"}', "invalid_value", "@"),
        (b'{"command":"commit"}', "nothing_to_commit", "confirm"),
        pytest.param(b'{"command":"fetch","pid":' + b"[" * 10000, "too_deep", "pid", id="deep"),
        pytest.param(b'{"command":"' + b"x" * 300000 + b'"}', "too_large", "65536", id="large"),
    ],
)
def test_a_bad_request_names_its_cause_and_the_connection_lives(daemon, text, code, words):
    with daemon.connect() as client:
        client.socket.sendall(text + b"\0")
        error = client.receive()["error"]
        assert error["code"] == code and words in error["message"], error
        assert client.ask("fetch") == json.loads(EMPTY)


def test_a_second_daemon_refuses_and_a_stale_socket_is_replaced(daemon, folder):
    second = subprocess.run(daemon.command, capture_output=True)
    assert second.returncode == 1 and b"already running" in second.stderr
    assert daemon.status()["pid"] == daemon.process.pid
    daemon.kill()
    assert (folder / "client.sock").exists()
    assert daemon.start().fetch() == []


def test_a_folder_that_is_too_long_or_holds_a_file_is_refused(folder):
    (folder / "client.sock").write_text("precious")
    assert b"File exists" in subprocess.run(Daemon(folder).command, capture_output=True).stderr
    assert (folder / "client.sock").read_text() == "precious"
    assert b"too long" in subprocess.run([DAEMON, "--runtime-dir", folder / ("x" * 100)], capture_output=True).stderr


def test_no_daemon_and_no_producer_are_told_apart(start_daemon):
    assert b"no daemon is listening" in ctl("fetch", status=1).stderr
    start_daemon()
    result = ctl("fetch")
    assert result.stdout == EMPTY + b"\n" and b"no producer has connected" in result.stderr
    assert b"no producer has pid 1" in ctl("fetch", "--pid", 1).stderr


def test_no_permission_says_what_to_do(daemon, folder, copy_of_ctl):
    (folder / "client.sock").chmod(0)
    user = {"user": 65534} if os.geteuid() == 0 else {}
    assert b"usermod -aG nrt-trace" in subprocess.run([copy_of_ctl, "status"], capture_output=True, **user).stderr


@pytest.mark.parametrize(
    "arguments", [["fetch", "--nc", "x"], ["fetch", "extra"], ["fetch", "--peek", "--cursor=a"], ["x"]]
)
def test_a_usage_error_exits_with_2(arguments):
    result = ctl(*arguments, status=2)
    assert result.stdout == b"" and b"--help" in result.stderr
