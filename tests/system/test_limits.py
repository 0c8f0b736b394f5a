# SPDX-License-Identifier: Apache-2.0
"""Each limit refuses clearly and counts, and no user can push out another."""

import errno
import os
import resource
import socket
from contextlib import contextmanager

import pytest
from harness import SANITIZED, ids, record, wait_for
from raw import RawProducer

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")


@contextmanager
def user(uid, folder):
    folder.chmod(0o755)
    (folder / "client.sock").chmod(0o666)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.mark.parametrize(
    "setting, value, code, counter",
    [
        ("MemoryMax", "3M", errno.ENOSPC, "producers_refused_memory"),
        ("MemoryMaxPerUser", "3M", errno.EDQUOT, "producers_refused_memory"),
        ("ProducersMax", 2, errno.EUSERS, "producers_refused_count"),
        ("ProducersMaxPerUser", 2, errno.EUSERS, "producers_refused_count"),
    ],
)
def test_the_live_are_refused_and_the_dead_evicted(start_daemon, start_producer, setting, value, code, counter):
    daemon = start_daemon(**{setting: value})
    first, second = start_producer(), start_producer()
    first.emit(3), second.emit(2)
    assert start_producer().opened == -code
    assert daemon.counter(counter) == 1 and setting in daemon.log()

    first.emit(3000), first.exit()
    wait_for(lambda: daemon.states() == ["exited", "live"])
    assert start_producer(events=2048 if "Memory" in setting else 1024).opened == 0
    with daemon.connect() as client:
        assert ids(client.ask("fetch", confirm=True)["events"]) == [1, 2]
        assert client.receive() == {"sent": 2, "lost": 3003}
    assert daemon.counter("producers_evicted") == 1


@pytest.mark.parametrize("processes, cores", [(128, 1), (1, 128)])
def test_the_defaults_fit_the_largest_host(daemon, folder, cleanup, processes, cores):
    producers = [cleanup.enter_context(RawProducer(folder, cores=cores, slots=2**20)) for _ in range(processes)]
    assert {producer.error for producer in producers} == {0}


@as_root
def test_one_user_neither_evicts_nor_starves_another(start_daemon, folder, cleanup):
    daemon = start_daemon(ProducersMax=6, ProducersMaxPerUser=4)
    with user(1001, folder), RawProducer(folder) as crashed:
        crashed.write(record(id=7))
    with user(1002, folder):
        for _ in range(20):
            with RawProducer(folder) as churn:
                assert churn.error == 0
        assert [cleanup.enter_context(RawProducer(folder)).error for _ in range(5)] == [0] * 4 + [errno.EUSERS]
    with user(1001, folder), RawProducer(folder) as later:
        assert later.error == 0
    assert ids(daemon.fetch()) == [7]


@as_root
def test_a_named_cursor_is_its_makers(daemon, folder):
    with user(1001, folder):
        daemon.fetch(cursor="mine")
    with user(1002, folder):
        assert daemon.ask("fetch", cursor="mine")["error"]["code"] == "denied"
        assert daemon.ask("remove_cursor", cursor="mine")["error"]["code"] == "denied"


@pytest.mark.parametrize("setting", ["ClientsMax", "ClientsMaxPerUser"])
def test_too_many_clients(start_daemon, setting):
    daemon = start_daemon(**{setting: 2})
    with daemon.connect() as first:
        wait_for(lambda: first.ask("status")["clients"] == 1)
        with daemon.connect(), daemon.connect() as third:
            error = third.receive()["error"]
            assert error["code"] == "limit" and f"{setting}=2" in error["message"]
            assert first.ask("status")["counters"]["clients_refused"] == 1


def test_too_many_cursors(start_daemon):
    daemon = start_daemon(CursorsMax=1)
    daemon.fetch(cursor="a")
    assert "CursorsMax=1" in daemon.ask("fetch", cursor="b")["error"]["message"]
    assert daemon.counter("cursors_refused") == 1


def test_a_name_past_the_limit_is_counted(daemon, start_producer):
    producer = start_producer()
    assert producer.intern("x" * 4096) != 0 and producer.intern("x" * 4097) == 0
    assert daemon.status()["dropped"]["names"] == 1


def test_no_progress_ends_a_connection_but_idleness_does_not(start_daemon, start_producer, folder):
    daemon = start_daemon(ProgressTimeout="300ms")
    start_producer(events=65536).emit(50000)
    with daemon.connect() as idle, daemon.connect() as deaf, daemon.connect() as mute:
        deaf.send("fetch")
        mute.socket.sendall(b'{"comm')
        assert mute.receive()["error"]["code"] == "timeout"
        wait_for(lambda: daemon.counter("clients_timed_out") == 2)
        assert len(idle.ask("fetch")["events"]) == 50000
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(folder / "producer.sock"))
        assert silent.recv(16)[12] == errno.ETIMEDOUT


def test_running_out_of_descriptors_is_survived(daemon, start_producer):
    start_producer().emit(3)
    with daemon.connect() as first:
        wait_for(lambda: first.ask("status")["clients"] == 1)
        limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (daemon.descriptors() + 2, limits[1]))
        crowd = [daemon.connect() for _ in range(20)]
        assert crowd[-1].receive()["error"]["code"] == "out_of_resources"
        assert start_producer().opened == -errno.EMFILE
        assert ids(first.ask("fetch")["events"]) == [1, 2, 3]
    for client in crowd:
        client.socket.close()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    assert start_producer().opened == 0 and daemon.counter("out_of_resources") > 0


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its address space")
def test_running_out_of_memory_is_survived(daemon, start_producer):
    start_producer(events=65536).emit(50000)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (daemon.proc_status("VmSize") * 1024 + 2**20, -1))
    assert start_producer(events=2**20).opened == -errno.ENOMEM
    crowd = [daemon.connect() for _ in range(20)]
    for client in crowd:
        client.send("fetch", peek=True)
    wait_for(lambda: "out of memory" in daemon.log())
    for client in crowd:
        client.socket.close()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (-1, -1))
    assert len(daemon.fetch()) == 50000


def test_2000_short_lives_leave_descriptors_and_memory_bounded(start_daemon, folder):
    daemon = start_daemon(ProducersMax=50, DrainInterval="5ms", MetricsCoresMax=64)
    sizes = []
    for _ in range(4):
        for _ in range(500):
            with RawProducer(folder) as producer:
                producer.write(record())
        wait_for(lambda: daemon.states() == ["exited"] * 50 and daemon.status()["clients"] == 1)
        sizes.append((daemon.descriptors(), daemon.proc_status("VmRSS")))
    assert sizes[-1][0] <= sizes[0][0] + 1 and (SANITIZED or sizes[-1][1] < sizes[0][1] + 2048), sizes
    assert (daemon.cursor()["lost"], daemon.cursor()["unread"]) == (1950, 50)
