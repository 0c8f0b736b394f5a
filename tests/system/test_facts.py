# SPDX-License-Identifier: Apache-2.0
"""Facts from real processes under the relay: how they end, what libnrt returns, memory and declared pauses."""

import json
import os
import platform
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from signal import SIGKILL, SIGSEGV, SIGTERM

import pytest
from harness import BUILD, CTL, PATIENCE, SANITIZED, SOURCE, Daemon, ctl, wait_for
from old_kernel import without_pidfd_info

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")
JOB = str(BUILD / "tests/libnrt/job")
HAS_PIDFD_INFO = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 15)
GIB = 2**30
RANK = f"""
import ctypes, os, signal, sys
from ctypes import byref, c_size_t, c_void_p
libnrt = ctypes.CDLL({str(BUILD / "tests/libnrt/.libs/libnrt.so.1")!r}, use_errno=True)
def begin():
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    libnrt.standin_execute(0, 1)
def pause():
    print("paused", flush=True)
    sys.stdin.readline()
"""
LAUNCHER = f"""
import os, signal, subprocess, sys
def launch(command={[JOB]}, **options):
    rank = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **options)
    rank.stdin.write(b"init\\nexecute 1 0\\nclose\\ninit\\nexecute 1 0\\nstop\\npid\\n")
    return rank, [int(rank.stdout.readline()) for _ in range(7)][-1]
def pause(pid):
    print(pid, flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def start_old_daemon(folder, cleanup):
    def start(prefix=(), **settings):
        daemon = Daemon(folder, **{"DrainInterval": "20ms", **settings})
        daemon.command[:0] = prefix
        cleanup.callback(daemon.stop)
        return daemon.start(preexec_fn=without_pidfd_info)

    return start


@pytest.fixture
def old_daemon(start_old_daemon):
    return start_old_daemon()


@pytest.fixture
def start(cleanup):
    def start(head, script, *flags, **environment):
        command = [CTL, "run", *flags, "--", sys.executable, "-S", "-c", head + textwrap.dedent(script)]
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        environment = os.environ | {"PYTHONPATH": str(SOURCE / "client/python"), **environment}
        process = cleanup.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))
        cleanup.callback(process.kill)
        return process

    return start


def paused(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.strip()


def finish(process, status=0):
    printed, errors = process.communicate("\n", PATIENCE)
    assert process.returncode == status, errors
    return printed, errors


def facts(*kinds, snapshot=None):
    """In order of time, and without it."""
    snapshot = snapshot or json.loads(ctl("snapshot", "--brief").stdout)
    found = sorted((fact for fact in snapshot.get("facts", []) if fact["kind"] in kinds), key=lambda f: f["start_ns"])
    return [{key: fact[key] for key in fact.keys() - {"producer", "start_ns", "duration_ns"}} for fact in found]


def ends():
    return wait_for(lambda: facts("exit")) and facts("kill", "exit")


def exit_fact(**keys):
    return {"kind": "exit", **keys}


def kill_fact(number, **keys):
    return {"kind": "kill", "signal": number, **keys}


ENDS = {
    "pass": 0,
    "sys.exit(3)": 3,
    "os._exit(256 + 4)": 4,
    "raise ValueError": 1,
    "libnrt.nrt_close(); sys.exit(5)": 5,
    "libnrt.nrt_close(); begin(); os._exit(6)": 6,
    "libnrt.nrt_close(); libnrt.nrt_init(1, b'framework', b'fal'); sys.exit(8)": 8,
    "os.wait() if os.fork() else os._exit(9); sys.exit(7)": 7,
}


@pytest.mark.parametrize("end", ENDS)
def test_a_process_tells_its_own_status(old_daemon, start, end):
    finish(start(RANK, f"begin(); {end}"), ENDS[end])
    assert ends() == [exit_fact(status=ENDS[end]) if ENDS[end] else exit_fact()]


WAITS = {
    "waitpid": "os.waitpid(pid, 0)[1]",
    "wait": "os.wait()[1]",
    "wait3": "os.wait3(0)[1]",
    "wait4": "os.wait4(pid, 0)[1]",
    "waitid": "os.waitid(os.P_PID, pid, os.WEXITED).si_status",
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_parent_tells_the_signal_however_late_it_waits(old_daemon, start, wait):
    launcher = start(LAUNCHER, f"rank, pid = launch(); pause(pid); print({WAITS[wait]} & 127)")
    os.kill(int(paused(launcher)), SIGSEGV)
    wait_for(lambda: old_daemon.states() == ["exited"] * 2)
    assert facts("exit", "kill") == []

    assert finish(launcher) == (f"{SIGSEGV:d}\n", "")
    assert ends() == [exit_fact(signal=SIGSEGV)]


def test_the_launchers_signals_are_known_for_its_own(old_daemon, start):
    script = """
        rank, pid = launch(preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN))
        os.kill(pid, 0), os.kill(pid, signal.SIGCONT), rank.terminate(), rank.kill(), rank.wait()
    """
    finish(start(LAUNCHER, script))
    sent = [kill_fact(SIGTERM, sender="launcher"), kill_fact(SIGKILL, sender="launcher")]
    assert ends() == [*sent, exit_fact(signal=SIGKILL)]


def test_a_rank_behind_a_script_is_killed_with_its_group(old_daemon, start):
    script = f"""
        rank, pid = launch(["sh", "-c", {shlex.quote(JOB) + "; :"!r}], start_new_session=True)
        os.killpg(rank.pid, signal.SIGTERM), rank.wait()
    """
    finish(start(LAUNCHER, script))
    assert wait_for(lambda: facts("kill")) == [kill_fact(SIGTERM, sender="launcher")]


def test_a_signal_from_another_process_is_not_the_launchers(old_daemon, start):
    launcher = start(LAUNCHER, "rank, pid = launch(); pause(pid); rank.wait()")
    finish(start(LAUNCHER, f"os.kill({paused(launcher)}, signal.SIGKILL)"))
    finish(launcher)
    assert ends() == [kill_fact(SIGKILL), exit_fact(signal=SIGKILL)]


def test_a_stopped_daemon_hears_it_later(old_daemon, start):
    launcher = start(LAUNCHER, "rank, pid = launch(); pause(pid); rank.terminate(); rank.wait()")
    paused(launcher)
    old_daemon.process.send_signal(signal.SIGSTOP)
    finish(launcher)
    old_daemon.process.send_signal(signal.SIGCONT)
    assert ends() == [kill_fact(SIGTERM, sender="launcher"), exit_fact(signal=SIGTERM)]


@pytest.mark.skipif(not HAS_PIDFD_INFO, reason="it needs Linux 6.15")
def test_the_pidfd_tells_when_the_parent_is_not_traced(daemon, start):
    rank = start(RANK, "begin(); pause()")
    paused(rank)
    wait_for(lambda: facts("timeout"))
    rank.send_signal(SIGSEGV)
    assert rank.wait() == -SIGSEGV and ends() == [exit_fact(signal=SIGSEGV)]
    files = subprocess.run(["ls", "-l", f"/proc/{daemon.process.pid}/fd"], check=False, capture_output=True).stdout
    assert b"memfd" in files and b"pidfd" not in files


def test_without_a_witness_nothing_is_claimed(old_daemon, start):
    finish(start(RANK, "begin(); libnrt.nrt_sys_trace_stop(); os.kill(os.getpid(), signal.SIGKILL)"), -SIGKILL)
    wait_for(lambda: old_daemon.states() == ["exited"])
    assert facts("timeout") and facts("exit", "kill") == []


def start_with_vmstat(folder, start_old_daemon):
    """The daemon has a made-up /proc/vmstat, in a mount namespace of its own."""
    (vmstat := folder / "vmstat").write_text("pgfault 9\noom_kill 3\n")
    prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /proc/vmstat && exec "$@"', vmstat]
    if subprocess.run([*prefix, "true"], check=False, capture_output=True).returncode != 0:
        pytest.skip("it needs a mount namespace")
    start_old_daemon(prefix)
    return vmstat


def test_an_oom_kill_of_a_worker_is_not_charged_to_a_rank_that_is_killed_for_it(folder, start_old_daemon, start):
    vmstat = start_with_vmstat(folder, start_old_daemon)
    failing, other = start(RANK, "begin(); pause(); sys.exit(1)"), start(RANK, "begin(); pause()")
    paused(failing), paused(other), wait_for(lambda: len(facts("timeout")) == 2)

    with vmstat.open("r+") as file:
        file.write("pgfault 9\noom_kill 4\n")
    finish(failing, 1), wait_for(lambda: facts("exit"))
    other.kill(), other.wait()
    wait_for(lambda: b'"died"' in ctl("snapshot", "--brief").stdout)
    assert facts("kill") == []


@pytest.mark.parametrize(
    "rise, number, expected",
    [(1, SIGKILL, True), (0, SIGKILL, False), (1, SIGSEGV, False)],
)
def test_the_oom_killer_is_known_by_its_count(folder, start_old_daemon, start, rise, number, expected):
    vmstat = start_with_vmstat(folder, start_old_daemon)
    script = "(a, pid), (b, _) = launch(), launch(); pause(pid); a.wait(); b.kill(); b.wait()"
    pid = int(paused(launcher := start(LAUNCHER, script)))
    wait_for(lambda: len(facts("timeout")) == 4)

    with vmstat.open("r+") as file:
        file.write(f"pgfault 9\noom_kill {3 + rise}\n")
    os.kill(pid, number)
    finish(launcher)
    wait_for(lambda: len(facts("exit")) == 2)
    assert sorted(fact["sender"] for fact in facts("kill")) == ["launcher"] + ["oom_killer"] * expected


def test_failures_are_recorded_once_each_and_returned_as_they_were(old_daemon, start):
    script = """
        begin()
        out, huge = byref(model := c_void_p()), c_size_t(17 << 30)
        print(libnrt.nrt_execute(8, 8, 8), libnrt.nrt_load_collectives(77, c_size_t(5), 1, -1, 2, 3, out), model.value)
        print(libnrt.nrt_load_collectives(77, huge, 1, -1, 2, 3, out), libnrt.nrt_load(77, huge, 1, 2, out))
        print(libnrt.nrt_tensor_allocate(0, 2, huge, None, out), ctypes.get_errno())
        print(libnrt.nrt_tensor_allocate(1, 2, huge, None, out), libnrt.nrt_tensor_allocate(0, 9, huge, None, None))
        libnrt.standin_fail(1003)
        print({libnrt.nrt_execute(8, 8, 8) for _ in range(20000)}, libnrt.nrt_execute_repeat(8, 8, 8, 2))
    """
    assert finish(start(RANK, script, "--types=steps")) == ("0 0 77\n4 2\n4 12\n11 2\n{1003} 1003\n", "")
    wait_for(lambda: facts("exit"))
    assert facts("failure", "loss") == [
        {"kind": "failure", "count": 1, **keys}
        for keys in (
            dict(call="load", status=4),
            dict(call="load", status=2),
            dict(call="allocation", status=4, bytes=17 * GIB, nc_idx=2),
            dict(status=11, bytes=17 * GIB),
            dict(call="allocation", status=2, bytes=17 * GIB),
            dict(call="execution", status=1003, count=20001),
        )
    ]
    assert b'"kind"' not in ctl("fetch", "--with-marks").stdout


def test_a_failure_outlives_a_job_that_dies_of_it(folder, start_old_daemon, start):
    (history := folder / "history").mkdir()
    daemon = start_old_daemon(HistoryDirectory=history)
    script = "begin(); libnrt.nrt_sys_trace_stop(); libnrt.standin_fail(1202); libnrt.nrt_execute(8, 8, 8); os.abort()"
    finish(start(LAUNCHER, f"subprocess.run([sys.executable, '-c', {RANK + script!r}])"))
    expected = [{"kind": "failure", "call": "execution", "status": 1202, "count": 1}, exit_fact(signal=signal.SIGABRT)]
    assert ends() and facts("failure", "exit") == expected

    daemon.stop()
    rows = subprocess.run(["zstdcat", *sorted(history.rglob("snapshots-*"))], check=True, capture_output=True).stdout
    assert facts("failure", "exit", snapshot=json.loads(rows.splitlines()[-1])) == expected


@pytest.mark.parametrize(
    "value, keys",
    [(None, {"timeout_ns": 30 * 10**9, "is_default": True}), ("600", {"timeout_ns": 600 * 10**9}), ("soon", None)],
)
def test_the_timeout(old_daemon, start, value, keys):
    finish(start(RANK, "begin()", **({"NEURON_RT_EXEC_TIMEOUT": value} if value else {})))
    assert ends() and facts("timeout") == ([{"kind": "timeout", **keys}] if keys else [])


def test_the_timeout_is_read_again_at_a_load(old_daemon, start):
    script = """
        begin()
        os.environ["NEURON_RT_EXEC_TIMEOUT"] = "7"
        libnrt.nrt_load(1, c_size_t(0), 0, -1, byref(c_void_p()))
    """
    finish(start(RANK, script))
    assert ends() and facts("timeout") == [{"kind": "timeout", "timeout_ns": 7 * 10**9}]


def test_memory_is_followed_with_only_the_types_of_steps(old_daemon, start):
    script = """
        begin()
        for _ in range(2):
            libnrt.nrt_tensor_allocate(0, 1, c_size_t(3 << 30), None, byref(c_void_p()))
            pause()
    """
    rank, readings = start(RANK, script, "--types=steps"), []
    for used in 3, 6:
        readings.append({"kind": "memory", "nc_idx": 1, "used_bytes": used * GIB, "limit_bytes": 16 * GIB})
        assert paused(rank) and wait_for(lambda: facts("memory") == readings)
        print(file=rank.stdin, flush=True)


def test_a_libnrt_that_refuses_is_asked_once(old_daemon, start):
    script = "begin(); libnrt.standin_fail(5); libnrt.nrt_execute(8, 8, 8)"
    assert finish(start(RANK, script, STANDIN="no-memory-stats")) == ("", "no memory stats\n")


def test_a_declared_pause_is_open_until_its_span_ends(old_daemon, start):
    script = """
        from nrt_trace import span
        with span("compile", expected=0.5):
            begin()
        with span("plain"), span("no estimate", expected=float("nan")), span("checkpoint", expected=90):
            span("shard", expected=float("inf"))(lambda: None)()
            pause()
    """
    paused(rank := start(RANK, script))
    compiling, saving, shard = [
        {"kind": "pause", "name": name, "expected_ns": int(seconds * 10**9)}
        for name, seconds in (("compile", 0.5), ("checkpoint", 90), ("shard", 10**9))
    ]
    ended = {"ended": True}
    wait_for(lambda: facts("pause") == [compiling | ended, saving, shard | ended])
    finish(rank)
    assert ends() and facts("pause") == [compiling | ended, saving | ended, shard | ended]
