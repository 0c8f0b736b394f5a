# SPDX-License-Identifier: Apache-2.0
"""The spool: rotating zstd files that are whole, bounded and durable before the cursor moves."""

import json
import os
import resource
import subprocess
import time

import pytest
from harness import Daemon, ids, wait_for


@pytest.fixture
def spool(folder):
    return folder / "spool"


def read(path):
    return json.loads(subprocess.check_output(["zstdcat", path]))


def spooled(spool):
    return [event for path in sorted(spool.glob("trace-*")) for event in read(path)["events"]]


def test_files_rotate_and_hold_every_event_with_its_producer(start_daemon, start_producer, spool):
    daemon = start_daemon(SpoolDirectory=spool, SpoolFileSize="16K", SpoolFileAge="50ms")
    first, second = start_producer(events=16384), start_producer()
    first.emit(10000), second.emit(10)
    wait_for(lambda: daemon.cursor("@spool")["read"] == 10010)
    events = spooled(spool)
    assert len(list(spool.iterdir())) > 3
    assert ids(e for e in events if e["pid"] == first.pid) == list(range(1, 10001))
    assert {e["producer"] for e in events} == {p["id"] for p in daemon.status()["producers"]}
    counts = subprocess.check_output("zstdcat trace-* | jq '.events | length'", shell=True, cwd=spool)
    assert sum(map(int, counts.split())) == len(daemon.fetch()) == 10010


def test_the_cursor_waits_for_the_file_and_a_stop_finishes_it(start_daemon, start_producer, spool):
    daemon = start_daemon(SpoolDirectory=spool, SpoolFileAge="1h", DrainInterval="5ms")
    producer = start_producer(events=16384)
    producer.emit(10000)
    wait_for(lambda: list(spool.glob(".*.tmp")))
    assert daemon.cursor("@spool")["read"] == 0 and spooled(spool) == []
    producer.emit(5)
    daemon.stop()
    assert ids(spooled(spool)) == list(range(1, 10006)) and len(list(spool.iterdir())) == 1


def test_a_crash_leaves_no_broken_file_and_loses_nothing(start_daemon, start_producer, spool):
    daemon = start_daemon(SpoolDirectory=spool, SpoolFileAge="1h", DrainInterval="5ms")
    producer = start_producer(events=16384)
    producer.emit(10000)
    wait_for(lambda: list(spool.glob(".*.tmp")))
    daemon.kill()
    for _ in range(2):
        daemon.start()
        wait_for(lambda: daemon.states() == ["live"])
        daemon.stop()
    assert ids(spooled(spool)) == list(range(1, 10001)) and len(list(spool.iterdir())) == 1


def test_capture_goes_on_while_writes_fail(start_daemon, start_producer, spool):
    daemon = start_daemon(SpoolDirectory=spool, SpoolFileAge="20ms")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    producer = start_producer(events=16384)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, -1))
    producer.emit(10000)
    wait_for(lambda: daemon.counter("spool_failures"))
    assert daemon.cursor("@spool")["unread"] > 0 and len(daemon.fetch()) == 10000
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    wait_for(lambda: daemon.cursor("@spool")["read"] == 10000)
    assert ids(spooled(spool)) == list(range(1, 10001))


def test_size_is_bounded_and_other_files_are_left_alone(start_daemon, start_producer, spool):
    spool.mkdir()
    (spool / "trace-mine.json.zst").write_text("precious")
    daemon = start_daemon(SpoolDirectory=spool, SpoolMaxSize="1M", SpoolFileAge="50ms")
    start_producer(events=2**18).emit(250000)
    wait_for(lambda: daemon.cursor("@spool")["read"] == 250000)
    (spool / "trace-mine.json.zst").unlink()
    assert 2**19 < sum(path.stat().st_size for path in spool.iterdir()) <= 2**20
    kept = ids(spooled(spool))
    assert kept[0] > 1 and kept == list(range(kept[0], 250001))


def test_old_files_go_even_with_no_producer(start_daemon, spool):
    spool.mkdir()
    old, recent = (spool / f"trace-2020010{day}T000000.000000000Z.json.zst" for day in (1, 2))
    for path, age in (old, 3599.7), (recent, 0):
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
    start_daemon(SpoolDirectory=spool, SpoolMaxAge="1h")
    wait_for(lambda: list(spool.iterdir()) == [recent])


def test_a_folder_that_cannot_be_used_is_named(start_daemon, folder, spool):
    start_daemon(SpoolDirectory=spool)
    for path, words in (spool, b"another daemon spools"), (folder / "daemon.log", b"Not a directory"):
        result = subprocess.run(Daemon(folder / "other", SpoolDirectory=path).command, capture_output=True)
        assert result.returncode == 1 and words in result.stderr
