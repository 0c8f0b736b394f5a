# SPDX-License-Identifier: Apache-2.0
"""A crashed job's events are the last to go, and exited producers never keep a new one out."""

import errno
import os
import resource
import struct
import time

import pytest
from harness import SANITIZED, START, STOP, ids, record, wait_for
from raw import NAMES, RawProducer, hello

NAMES_BYTES, CLOSED = 64, 68
HELLO_MARKS = 2


def come_and_go(folder, *records, closed=False, **keys):
    with RawProducer(folder, **keys) as producer:
        assert producer.error == 0
        for each in records:
            producer.write(each)
        struct.pack_into("<I", producer.memory, CLOSED, closed)


def import_hello():
    return hello(source=2, flags=1)


@pytest.mark.parametrize("records, closed", [(0, False), (2, True), (2, False)], ids=["empty", "closed", "_exit"])
def test_short_workers_do_not_evict_a_crash(start_daemon, folder, records, closed):
    daemon = start_daemon(ProducersMax=8)
    come_and_go(folder, record("nrt_execute", START, id=7))
    for _ in range(40):
        come_and_go(folder, *[record("nrt_execute", START), record("nrt_execute", STOP)][:records], closed=closed)
    assert ids(daemon.fetch())[0] == 7 and daemon.counter("producers_evicted") == 33


def test_a_worker_s_marks_do_not_evict_a_crash_that_fills_the_room(start_daemon, folder):
    daemon = start_daemon(ExitedMemoryMax="4K")
    come_and_go(folder, record("nrt_execute", START, id=7))
    wait_for(lambda: daemon.states() == ["exited"])

    come_and_go(folder, flags=HELLO_MARKS)
    come_and_go(folder, flags=HELLO_MARKS)

    wait_for(lambda: daemon.states() == ["exited"] * 2 and daemon.counter("producers_evicted") == 1)
    assert ids(daemon.fetch()) == [7]


def test_the_empty_go_before_the_closed(start_daemon, folder):
    daemon = start_daemon(ProducersMax=2)
    come_and_go(folder, record(id=7), closed=True)
    come_and_go(folder), come_and_go(folder)
    assert ids(daemon.fetch()) == [7]


def test_a_daemon_short_of_descriptors_evicts(daemon, folder):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (daemon.descriptors() + 20,) * 2)
    come_and_go(folder, record("nrt_execute", START, id=7))
    for _ in range(60):
        come_and_go(folder, record(), closed=True)
    assert ids(daemon.fetch())[0] == 7 and daemon.counter("producers_evicted") > 0


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its address space")
def test_a_daemon_short_of_address_space_evicts_but_not_in_vain(daemon, folder):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (daemon.proc_status("VmSize") * 1024 + 2**29, -1))
    for _ in range(10):
        come_and_go(folder, record(), slots=2**20)
    evicted = daemon.counter("producers_evicted")
    with RawProducer(folder, slots=2**24) as giant:
        assert giant.error == errno.ENOMEM and daemon.counter("producers_evicted") == evicted > 0


@pytest.mark.parametrize("closed, left", [(False, [7, 8]), (True, [8, 9])])
def test_only_an_import_that_finishes_stays_and_evicts(start_daemon, folder, closed, left):
    daemon = start_daemon(ProducersMax=2)
    come_and_go(folder, record(id=7), closed=True), come_and_go(folder, record(id=8), closed=True)
    come_and_go(folder, record(id=9), closed=closed, message=import_hello())
    wait_for(lambda: daemon.states() == ["exited"] * 2)
    assert ids(daemon.fetch()) == left


def test_names_count_against_the_limits(start_daemon, folder):
    daemon = start_daemon(ExitedMemoryMax="16M")
    names = b"".join(struct.pack("<I60s", 60, b"%060d" % n) for n in range(16384))
    for _ in range(20):
        with RawProducer(folder) as producer:
            os.pwrite(producer.fd, names, NAMES)
            struct.pack_into("<I", producer.memory, NAMES_BYTES, len(names))
            producer.write(record())
    wait_for(lambda: set(daemon.states()) == {"exited"})
    # Each has 1 MiB of names in its rings, and takes over 2 MiB of the daemon's heap for them.
    assert len(daemon.states()) == 4 and daemon.status()["memory_bytes"] <= 16 << 20


def test_an_idle_daemon_removes_old_spool_files_in_batches(start_daemon, folder):
    (spool := folder / "spool").mkdir()
    for n in range(-1, 200):
        (path := spool / f"trace-20260101T000000.{n + 1:09}Z.json.zst").touch()
        os.utime(path, (time.time() - 7 * 86400 + (-60 if n < 0 else 1 + n / 1000),) * 2)
    start_daemon(SpoolDirectory=spool)
    wait_for(lambda: len(os.listdir(spool)) <= 200)
    left = len(os.listdir(spool))
    time.sleep(1.3)
    # A slow start may have found some or all of them too old already.
    assert len(os.listdir(spool)) == left or left < 200
