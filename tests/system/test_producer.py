# SPDX-License-Identifier: Apache-2.0
"""The producer library, as a workload meets it."""

import errno
import signal
import struct
import subprocess
import time

import pytest
from harness import BUILD, SANITIZED, START, ids, record, wait_for

RELAY_EXPORTS = ("nrt_", "nrtt_", "dlsym", "_exit", "_Exit", "exec", "fexecve", "mlockall", "kill", "wait", "write")


def test_emit_stamps_ids_thread_and_time(daemon, start_producer):
    producer, before = start_producer(3), time.time_ns()
    assert producer.emit(2, 2) == 2**51 + 2
    event = daemon.fetch()[1]
    assert [event[key] for key in ("id", "tracking_id", "nc_local_id", "thread_id")] == [
        2**51 + 2,
        2**51 + 2,
        2,
        producer.pid,
    ]
    assert before <= event["timestamp_ns"] <= time.time_ns()


def test_capture_begins_when_a_daemon_appears_with_earlier_names(start_daemon, start_producer):
    producer = start_producer(stderr=subprocess.PIPE)
    assert (producer.opened, producer.call("enabled"), producer.emit(5)) == (0, 0, 0)
    assert producer.intern("file.neff") == 605291374318702 and producer.intern(b"\xff") == 0
    producer.call("gid", 0, 9)
    daemon = start_daemon()
    wait_for(lambda: producer.call("enabled"))
    producer.write(record("nrt_execute", START, data=struct.pack("<Q", 605291374318702)))
    (event,) = daemon.fetch()
    assert (event["data"]["model_name"], event["worker_gid"]) == ("file.neff", 9)
    daemon.kill()
    assert producer.emit(5) != 0 and producer.process.communicate()[1] == b""


def test_a_daemon_that_hangs_holds_up_nobody(daemon, start_producer):
    early = start_producer()
    daemon.process.send_signal(signal.SIGSTOP)
    assert start_producer().opened == 0 and early.emit(5000) == 5000
    early.exit()


@pytest.mark.parametrize("cores, events", [(257, 1024), (1, 1023), (1, 2**24 + 1)])
def test_bad_options(start_producer, cores, events):
    assert start_producer(cores, events).opened == -errno.EINVAL


def test_a_core_that_was_not_asked_for_is_counted(daemon, start_producer):
    producer = start_producer()
    assert producer.emit(2, 1) == 0 and producer.write(record(nc=1), record(id=5)) == -errno.ERANGE
    assert ids(daemon.fetch()) == [5] and daemon.status()["dropped"]["bad_core"] == 3


@pytest.mark.skipif(SANITIZED, reason="the sanitizer makes system calls of its own")
def test_emit_makes_no_system_call(daemon, start_producer):
    assert start_producer().call("fork", 1) == 0
    assert daemon.cursor()["written"] == 3000


def test_a_forked_child_is_counted_until_it_attaches(daemon, start_producer):
    producer = start_producer()
    producer.emit(1)
    assert producer.call("fork") == 0 and producer.emit(4) == 0
    assert producer.call("attach") == 0 and producer.emit(2) == 2
    assert producer.call("exit") == 0 and producer.emit(1) == 2
    assert [(event["pid"] == producer.pid, event["id"]) for event in daemon.fetch(with_pid=True)] == [
        (True, 1),
        (True, 2),
        (False, 1),
        (False, 2),
    ]
    assert daemon.status()["dropped"]["after_fork"] == 4


def test_exec_ends_the_producer_and_leaks_no_descriptor(daemon, start_producer):
    producer = start_producer()
    producer.emit(1)
    # The three streams, and the shell's pipe.
    assert producer.call("exec") <= 5
    wait_for(lambda: daemon.states() == ["exited"])
    assert ids(daemon.fetch()) == [1]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer is a library too")
@pytest.mark.parametrize(
    "library, prefix",
    [
        ("nrt-trace", "nrtt_"),
        ("nrt-sys-trace", ("nrt_sys_trace_", "nrt_get_status_as_str")),
        ("nrt-trace-hooks", RELAY_EXPORTS),
    ],
)
def test_libraries_need_libc_alone_and_export_only_their_own(library, prefix):
    path = BUILD / f".libs/lib{library}.so"
    needed = [
        row.split()[1]
        for row in subprocess.check_output(["objdump", "-p", path], text=True).splitlines()
        if "NEEDED" in row
    ]
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]
    symbols = [
        row.split()[1:] for row in subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).splitlines()
    ]
    assert symbols and all(name.startswith(prefix) for kind, name in symbols if kind != "A")
