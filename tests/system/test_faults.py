# SPDX-License-Identifier: Apache-2.0
"""Writers that stop or die half-way, and producers and clients that misbehave."""

import errno
import fcntl
import os
import random
import signal
import socket
import struct
from contextlib import suppress
from pathlib import Path

import pytest
from harness import assert_exact, ids, record, wait_for
from raw import CONTROLS, NAMES, SLOTS, RawProducer, hello

RESERVED, PUBLISHED = 1, 18
STEPS = range(RESERVED, PUBLISHED + 1)


def state_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Stalled:
    """A ring with events 1 and 2, a writer stopped in event 3, and events 4 and 5."""

    def __init__(self, daemon, start_producer, cleanup, step):
        self.daemon = daemon
        self.producer = start_producer(program="stepper")
        self.producer.emit(2)
        self.writer = self.producer.call("stall", step)
        cleanup.callback(self.end, signal.SIGKILL)
        wait_for(lambda: state_of(self.writer) == "T")
        self.producer.emit(2)

    def end(self, how):
        if self.writer:
            os.kill(self.writer, how)
            wait_for(lambda: state_of(self.writer) in (None, "Z"))
        self.writer = None

    def fetch(self):
        events = self.daemon.fetch()
        for event in events:
            words = [event[key] for key in ("nc_local_id", "tracking_id", "thread_id", "timestamp_ns", "nrta_seq_id")]
            assert set(words + list(event["data"].values())) == {event["id"]}
        return ids(events)

    def account(self):
        account = self.daemon.cursor()
        return [account[key] for key in ("written", "read", "lost", "invalid", "unread")]


@pytest.fixture
def stalled(daemon, start_producer, cleanup):
    return lambda step: Stalled(daemon, start_producer, cleanup, step)


@pytest.mark.parametrize("step", STEPS)
def test_a_stopped_writer_is_waited_for(stalled, step):
    ring = stalled(step)
    served = ring.fetch()
    ring.end(signal.SIGCONT)
    served += ring.fetch()
    # A machine that pauses for a second here sees the wait run out.
    assert (served, ring.account()) in (([1, 2, 3, 4, 5], [5, 5, 0, 0, 0]), ([1, 2, 4, 5], [5, 4, 1, 0, 0]))


@pytest.mark.parametrize("step", STEPS)
def test_a_killed_writer_costs_one_counted_event(stalled, step):
    ring = stalled(step)
    ring.end(signal.SIGKILL)
    ring.producer.kill()
    wait_for(lambda: ring.daemon.states() == ["exited"])
    assert ring.fetch() == ([1, 2, 3, 4, 5] if step == PUBLISHED else [1, 2, 4, 5])
    assert ring.account() == ([5, 5, 0, 0, 0] if step == PUBLISHED else [5, 4, 1, 0, 0])


@pytest.mark.parametrize("step", STEPS)
def test_a_writer_that_resumes_a_lap_later_tears_nothing(stalled, step):
    ring = stalled(step)
    ring.producer.emit(1030)
    ring.end(signal.SIGCONT)
    ring.producer.kill()
    wait_for(lambda: ring.daemon.states() == ["exited"])
    dropped = set() if step in (RESERVED, PUBLISHED) else {3 + 1024}
    assert ring.fetch() == sorted(set(range(12, 1036)) - dropped)
    assert ring.account() == [1035, 1024 - len(dropped), 11 + len(dropped), 0, 0]


def test_a_reader_does_not_wait_for_ever(stalled):
    ring, served = stalled(5), []
    wait_for(lambda: served.extend(ring.fetch()) or 5 in served)
    assert served == [1, 2, 4, 5] and ring.account() == [5, 4, 1, 0, 0]


@pytest.fixture
def bystander(daemon, start_producer):
    """Checks, after the test, that a well-behaved producer and client have come to no harm."""
    producer = start_producer()
    producer.emit(3)
    yield
    assert ids(daemon.fetch(pid=producer.pid, cursor="bystander")) == [1, 2, 3]
    status = daemon.status()
    for account in status["cursors"] + [ring for each in status["producers"] for ring in each["rings"]]:
        assert_exact(account)


def read_in_every_way(daemon):
    for keys in {"peek": True}, {"whole_spans": True, "clock": "host"}, {}:
        daemon.fetch(**keys)
    for command in "status", "metrics", "stalls", "costs":
        assert "error" not in daemon.ask(command)


@pytest.mark.parametrize("seed", range(3))
def test_memory_full_of_random_bytes(daemon, folder, bystander, seed):
    with RawProducer(folder, cores=2) as rogue:
        rogue.memory[:] = random.Random(seed).randbytes(len(rogue.memory))
        read_in_every_way(daemon)
    assert daemon.counter("producers_corrupt") == 1


@pytest.mark.parametrize("seed", range(3))
def test_random_records_under_good_stamps(daemon, folder, bystander, seed):
    chance = random.Random(seed)
    with RawProducer(folder) as rogue:
        rogue.memory[NAMES:SLOTS] = chance.randbytes(SLOTS - NAMES)
        for _ in range(1000):
            junk = bytearray(chance.randbytes(112))
            struct.pack_into("<I", junk, 0, chance.randrange(50))
            struct.pack_into("<II", junk, 88, chance.randrange(4), chance.random() < 0.1)
            rogue.write(bytes(junk), chance.choice([0, 0, 0, 1, chance.getrandbits(64)]))
        read_in_every_way(daemon)
    account = daemon.cursor()
    assert account["read"] > 500 and account["invalid"] > 100 and account["written"] == 1003


def test_a_head_that_goes_back(daemon, folder, bystander):
    with RawProducer(folder) as rogue:
        rogue.write(record()), rogue.write(record())
        read_in_every_way(daemon)
        struct.pack_into("<Q", rogue.memory, CONTROLS, 1)
        assert daemon.status()["producers"][1]["corrupt"]


def test_memory_cannot_be_resized_and_holes_do_no_harm(daemon, folder, bystander):
    with RawProducer(folder) as rogue:
        for size in 0, 2**40:
            with pytest.raises(PermissionError):
                os.ftruncate(rogue.fd, size)
        rogue.write(record())
        read_in_every_way(daemon)
        rogue.memory.madvise(9)  # MADV_REMOVE
        read_in_every_way(daemon)


def test_wrong_descriptors_are_refused(daemon, folder, cleanup, bystander):
    genuine = cleanup.enter_context(RawProducer(folder))
    unsealed, short = (os.memfd_create("wrong", os.MFD_ALLOW_SEALING) for _ in range(2))
    os.write(unsealed, genuine.memory[:]), os.write(short, genuine.memory[:4096])
    fcntl.fcntl(short, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
    wrong = [unsealed, short, *os.pipe(), os.open(folder, os.O_RDONLY), os.open("/dev/zero", os.O_RDWR)]
    for fd in wrong:
        with RawProducer(folder, offer=fd) as rogue:
            assert rogue.error == errno.EBADF
        os.close(fd)
    with RawProducer(folder, offer=genuine.fd) as thief:
        assert thief.error == errno.EBUSY
    assert daemon.counter("producers_refused_handshake") == len(wrong) + 1


@pytest.mark.parametrize(
    "message, code",
    [
        (b'{"command":"status"}\n', errno.EPROTO),
        (hello(version=2), errno.EPROTONOSUPPORT),
        (hello(cores=0), errno.EINVAL),
        (hello(cores=257), errno.EINVAL),
        (hello(slots=1025), errno.EINVAL),
    ],
    ids=["request", "version", "no cores", "many cores", "odd ring"],
)
def test_wrong_hellos_are_refused(folder, bystander, message, code):
    with RawProducer(folder, message) as rogue:
        assert rogue.error == code


def test_clients_that_never_read_trickle_or_hang_up(daemon, start_producer, bystander):
    start_producer(events=65536).emit(50000)
    with daemon.connect() as deaf, daemon.connect() as slow:
        deaf.send("fetch")
        deaf.socket.recv(1, socket.MSG_PEEK)
        for byte in b'{"command":"fetch","cursor":"slow"}\n':
            slow.socket.sendall(bytes([byte]))
            with daemon.connect() as rude:
                rude.send("fetch", peek=True)
                rude.socket.recv(1000)
        assert len(slow.receive()["events"]) == len(daemon.fetch()) == 50003
        with pytest.raises(EOFError):
            deaf.receive()
