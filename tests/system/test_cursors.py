# SPDX-License-Identifier: Apache-2.0
"""Readers: cursors, commits, filters and followers."""

import json
import random
import resource
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import CTL, INSTANT, START, STOP, ctl, ids, record, wait_for

MANY = 20000  # far more than a socket or a pipe holds


@pytest.fixture
def producer(daemon, start_producer):
    return start_producer(events=65536)


def test_named_cursors_are_independent_listed_and_removed(daemon, producer):
    producer.emit(3)
    assert ids(daemon.fetch()) == ids(daemon.fetch(cursor="a")) == [1, 2, 3]
    producer.emit(1)
    assert ids(daemon.fetch(cursor="a")) == [4]
    assert b"\na " in ctl("cursors").stdout
    ctl("cursors", "remove", "a")
    assert b"no cursor 'a'" in ctl("cursors", "remove", "a", status=1).stderr
    assert ids(daemon.fetch(cursor="a")) == [1, 2, 3, 4]
    assert daemon.ask("remove_cursor", cursor="default")["error"]["code"] == "denied"


def test_a_cursor_that_nobody_uses_expires(start_daemon):
    daemon = start_daemon(CursorExpiry="50ms")
    daemon.fetch(cursor="a")
    wait_for(lambda: "a" not in [cursor["name"] for cursor in daemon.status()["cursors"]])
    assert daemon.counter("cursors_expired") == 1


def test_only_a_commit_moves_a_confirmed_fetch(daemon, producer):
    producer.emit(3)
    for _ in range(2):
        with daemon.connect() as client:
            assert ids(client.ask("fetch", confirm=True)["events"]) == [1, 2, 3]
            assert client.receive_bytes() == b'{"sent":3,"lost":0}'
    with daemon.connect() as client:
        client.ask("fetch", confirm=True), client.receive()
        producer.emit(1)
        assert client.ask("commit") == {}
        assert client.ask("commit")["error"]["code"] == "nothing_to_commit"
    assert ids(daemon.fetch()) == [4]


@pytest.mark.parametrize("count", [3, MANY])
def test_a_fetch_that_is_cut_off_moves_nothing(daemon, producer, count):
    producer.emit(count)
    with daemon.connect() as client:
        client.send("fetch")
        client.socket.recv(10)
    assert len(daemon.fetch()) == count


@pytest.mark.parametrize("count", [3, MANY])
def test_events_come_again_after_a_full_disk_or_a_closed_pipe(daemon, producer, count):
    producer.emit(count)
    with open("/dev/full", "wb") as full:
        assert b"No space left" in ctl("fetch", stdout=full, status=1).stderr
    with subprocess.Popen([CTL, "fetch"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as fetch:
        fetch.stdout.read(10)
        fetch.stdout.close()
        assert fetch.stderr.read() == b""
    assert len(daemon.fetch()) == count


def test_events_come_again_after_ctrl_c(daemon, producer):
    producer.emit(MANY)
    with subprocess.Popen(
        [CTL, "fetch"], stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as fetch:
        fetch.stdout.read(10)
        fetch.send_signal(signal.SIGINT)
        assert fetch.wait() == -signal.SIGINT
    assert len(daemon.fetch()) == MANY


def test_a_file_is_replaced_whole_or_not_at_all(daemon, producer, tmp_path):
    path = tmp_path / "trace.json"
    path.write_text("old")
    producer.emit(MANY)
    failed = ctl(
        "fetch", "-o", path, status=None, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert failed.returncode != 0 and path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    ctl("fetch", "-o", path)
    assert len(json.loads(path.read_text())["events"]) == MANY


def test_fetches_on_one_cursor_share_its_events_exactly(daemon, producer):
    def fetch_until_empty(_):
        taken = []
        while events := daemon.fetch(max_events_per_nc=700):
            taken += ids(events)
        return taken

    producer.emit(MANY)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(sum(pool.map(fetch_until_empty, range(6)), [])) == list(range(1, MANY + 1))


def test_a_stalled_holder_is_taken_over_and_cannot_commit(daemon, producer):
    producer.emit(3)
    with daemon.connect() as slow:
        slow.ask("fetch", confirm=True), slow.receive()
        assert ids(daemon.fetch()) == [1, 2, 3]
        assert "too late" in slow.ask("commit")["error"]["message"]
    assert daemon.cursor()["read"] == 3 and daemon.counter("cursors_taken_over") == 1


def test_a_filter_takes_nothing_from_other_readers(daemon, producer):
    now = time.time_ns()
    producer.write(record(id=1), record("hw_notify", id=2, time_ns=now), record(id=3, time_ns=now))
    assert ids(daemon.fetch(types="hardware")) == [2]
    assert ids(json.loads(ctl("fetch", "--since", "1h", "--types", "^hw_notify").stdout)["events"]) == [3]
    assert ids(daemon.fetch(types="software", cursor="own")) == [1, 3]
    assert daemon.fetch(cursor="own") == []
    assert ids(daemon.fetch()) == [1, 2, 3]


def span_half(phase, id, tracking_id, type_name="nrt_execute"):
    return record(type_name, phase, id=id, tracking_id=tracking_id)


def test_a_span_is_served_whole_with_the_fetch_in_which_it_stops(daemon, producer):
    producer.write(span_half(STOP, 1, 99), span_half(START, 2, 2), span_half(START, 3, 3), record(id=4))
    producer.write(span_half(STOP, 5, 3), span_half(STOP, 6, 2, "nrt_load"))
    result = ctl("fetch", "--whole-spans", "--cursor", "a")
    assert ids(json.loads(result.stdout)["events"]) == [3, 4, 5] and b"2 stops were left out" in result.stderr
    producer.write(span_half(STOP, 7, 2))
    assert ids(daemon.fetch(whole_spans=True, cursor="a")) == [2, 7]
    assert ids(daemon.fetch(whole_spans=True)) == [2, 3, 4, 5, 7]
    assert len(daemon.fetch()) == 7


def test_stops_that_were_served_early_are_not_called_unpaired(daemon, producer):
    starts = [span_half(START, n, n) for n in range(1, 2001)]
    producer.write(*starts, span_half(STOP, 2001, 9999), *(span_half(STOP, 2001 + n, n) for n in range(1, 2001)))
    result = ctl("fetch", "--whole-spans")
    assert len(json.loads(result.stdout)["events"]) == 4000 and b": 1 stops were left out" in result.stderr


def test_a_peek_takes_no_cursor(daemon):
    assert "does not go with 'cursor'" in json.dumps(daemon.ask("fetch", peek=True, cursor="a"))


def assert_whole(events):
    open_spans = set()
    for event in events:
        if event["phase"] == "start":
            open_spans.add(event["tracking_id"])
        elif event["phase"] == "stop":
            open_spans.remove(event["tracking_id"])
    assert not open_spans


@pytest.mark.parametrize("seed", range(4))
def test_whole_spans_serves_each_span_once_however_it_is_cut(daemon, producer, seed):
    chance, open_spans, served, last = random.Random(seed), [], [], 0
    for _ in range(30):
        for last in range(last + 1, last + chance.randrange(2, 40)):
            phase = chance.choice([START, INSTANT] + [STOP] * bool(open_spans))
            tracking_id = open_spans.pop(chance.randrange(len(open_spans))) if phase == STOP else last
            open_spans += [last] * (phase == START)
            producer.write(span_half(phase, last, tracking_id, "generic"))
        limit = chance.choice([0, 2, 5, 20])
        events = daemon.fetch(whole_spans=True, cursor="a", max_events_per_nc=limit)
        assert_whole(events)
        assert len(events) <= (limit or len(events))
        served += events
    served += daemon.fetch(whole_spans=True, cursor="a")
    assert sorted(ids(served)) == sorted(set(range(1, last + 1)) - set(open_spans))


def test_whole_spans_holds_when_the_ring_is_lapped_during_the_fetch(daemon, producer):
    inner = [span_half(phase, 2 * n + phase, 2 * n) for n in range(1, MANY) for phase in (START, STOP)]
    producer.write(span_half(START, 1, 1), *inner, span_half(STOP, 2 * MANY, 1))
    with daemon.connect() as client:
        client.send("fetch", whole_spans=True)
        client.pending = client.socket.recv(100)
        producer.emit(70000)
        events = client.receive()["events"]
    assert_whole(events)
    assert events[-1]["id"] == 2 * MANY and len(events) < 2 * MANY


def test_the_host_clock_goes_by_the_sync_point_that_follows(daemon, producer):
    def sync(id, exec_id, device_ns, host_ns):
        return record("timestamp_sync_point", id=id, data=struct.pack("<3Q", exec_id, device_ns, host_ns))

    producer.write(
        sync(1, 6, 990, 70000),
        record("nc_exec_running", START, id=2, data=struct.pack("<IIQ", 0, 7, 1000)),
        record("nc_exec_running", STOP, id=3, tracking_id=2, data=struct.pack("<Q", 1010)),
        sync(4, 7, 2000, 90000),
        record("hw_notify", id=5, data=struct.pack("<16xQQ", 8, 2100)),
    )
    expected = [70000, 89000, 89010, 90000, 90100]
    assert [event["timestamp_ns"] for event in daemon.fetch(peek=True)] == [990, 1000, 1010, 2000, 2100]
    assert [event["timestamp_ns"] for event in daemon.fetch(peek=True, clock="host")] == expected
    one_by_one = [daemon.fetch(clock="host", max_events_per_nc=1)[0] for _ in expected]
    assert [event["timestamp_ns"] for event in one_by_one] == expected


def test_follow_prints_new_events_a_line_each_and_takes_nothing(daemon, producer):
    producer.emit(2)
    model = producer.intern('a "}],{ \\')
    with subprocess.Popen([CTL, "follow"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follow:
        wait_for(lambda: "@connection" in [cursor["name"] for cursor in daemon.status()["cursors"]])
        producer.write(record("nrt_execute", START, id=77, data=struct.pack("<Q", model)))
        producer.emit(MANY)
        events = [json.loads(follow.stdout.readline()) for _ in range(MANY + 1)]
        follow.stdout.close()
        assert follow.stderr.read() == b""
    assert events == daemon.fetch()[2:] and events[0]["data"]["model_name"] == 'a "}],{ \\'


def test_a_follower_that_falls_behind_is_told_what_it_lost(daemon, start_producer):
    producer = start_producer()
    with daemon.connect() as client:
        assert client.ask("open_cursor") == {}
        producer.emit(5000)
        assert len(client.ask("follow", report=True)["events"]) == 1024
        assert client.receive()["lost"] == 5000 - 1024
