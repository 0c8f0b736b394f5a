# SPDX-License-Identifier: Apache-2.0
"""A job that cannot be traced runs on, and says why."""

import ctypes
import errno
import os
import platform
import re
import resource
import shutil
import struct

import pytest
from harness import BUILD, ctl

JOB = BUILD / "tests/libnrt/job"
CALLS = {"socket": (41, 198), "connect": (42, 203), "sendmsg": (46, 211), "memfd": (319, 279), "reboot": (169, 142)}
FAIL, KILL_PROCESS, KILL_THREAD, TRAP = 0x50000, 0x80000000, 0, 0x30000


@pytest.fixture(autouse=True)
def sanitizer_after_the_relay(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0")


def refusing(call, action):
    """For preexec_fn: a seccomp filter against one system call."""
    number = CALLS[call][platform.machine() != "x86_64"]
    rules = (0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, action), (6, 0, 0, 0x7FFF0000)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))

    def install():
        prctl, (no_new_privileges, set_seccomp) = ctypes.CDLL(None).prctl, (38, 22)
        assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert prctl(set_seccomp, ctypes.c_ulong(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0

    return install


@pytest.mark.parametrize(
    "call, error",
    [("socket", errno.EPERM), ("socket", errno.EAFNOSUPPORT), ("connect", errno.EACCES), ("sendmsg", errno.ENOSYS)],
)
def test_a_job_that_may_not_reach_the_daemon_says_so_once(daemon, call, error):
    job = ctl("run", "--", JOB, input=b"init\nexecute 1 0\nclose\n", preexec_fn=refusing(call, FAIL | error))
    (line,) = job.stderr.decode().splitlines()
    assert os.strerror(error) in line and "seccomp" in line and line.endswith("runs on untraced")


@pytest.mark.skipif(tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 16), reason="see the limits")
@pytest.mark.parametrize(
    "call, action", [("socket", KILL_PROCESS), ("socket", TRAP), ("connect", KILL_THREAD), ("memfd", KILL_PROCESS)]
)
def test_a_filter_that_kills_spares_the_job(daemon, folder, call, action):
    def confine():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
        refusing(call, action)()

    job = ctl("run", "--", JOB, input=b"init\nexecute 1 0\nclose\n", preexec_fn=confine, cwd=folder)
    (line,) = job.stderr.decode().splitlines()
    assert "seccomp" in line and line.endswith("runs on untraced") and not list(folder.glob("core*"))


def test_a_filter_that_kills_for_other_calls_leaves_the_job_traced(daemon):
    job = ctl("run", "--", JOB, input=b"init\nexecute 1 0\nclose\n", preexec_fn=refusing("reboot", KILL_PROCESS))
    assert job.stderr == b"" and daemon.fetch()


def test_a_job_says_that_the_folder_is_none(folder, monkeypatch):
    monkeypatch.setenv("NRT_TRACE_DIR", os.devnull)
    assert b"Not a directory" in ctl("run", "--", JOB, input=b"init\n").stderr


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_run_says_when_the_loader_will_ignore_the_relay(daemon, folder, monkeypatch):
    monkeypatch.setenv("PATH", f"/nowhere:{folder}")
    os.chown(shutil.copy("/bin/true", folder), -1, 1)
    assert ctl("run", "true").stderr == b""
    (folder / "true").chmod(0o2755)
    assert b"true gains privileges" in ctl("run", "true").stderr
