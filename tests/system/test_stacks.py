# SPDX-License-Identifier: Apache-2.0
"""What the relay sees of a job that has stopped or ended. tests/fleet runs this with every Python."""

import os
import signal
import subprocess
import sys

import pytest
from harness import BUILD, SANITIZED, ctl, wait_for
from stacks import LIBNRT, SCRIPT, Rank, place

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")
WAITS = "lock", "sleep", "open", "read", "write", "file_lock", "pipe", "child"


@pytest.fixture
def python():
    return sys.executable


@pytest.fixture
def start(daemon, cleanup, python):
    def start_rank(function, **options):
        return Rank(cleanup, python, SCRIPT, LIBNRT, function, **options)

    return start_rank


def main_thread(threads, pid):
    (thread,) = [each for each in threads if each["tid"] == pid]
    return thread


def wait_of(thread):
    return thread.get("wait")


def within(threads, function):
    return [each for each in threads if function in [frame[0] for frame in each["stack"]]]


def test_each_thread_has_its_line_and_its_wait(start):
    rank = start("waits")
    threads = rank.settled(len(WAITS) + 2)
    for wait in WAITS:
        (thread,) = within(threads, f"for_{wait}")
        assert (thread["stack"][0], thread["wait"]) == (place(f"for_{wait}", wait), wait)

    main = main_thread(threads, rank.pid)
    assert main["stack"][0] == place("waits", "waits") and main["stack"][1][0] == "<module>"
    assert [each for each in threads if each.get("executes")] == [main]
    (child,) = [each for each in threads if each.get("parent_pid") == rank.pid]
    assert (child["program"], child["wait"], child["no_stack"]) == ("sleep", "sleep", "it is not Python")
    assert b"a value of" not in ctl("snapshot").stdout


def test_the_shapes_of_a_stack(start):
    threads = start("shapes").look(lambda look: [wait_of(each) for each in look] == ["lock"] * 7)

    def below(function):
        (thread,) = within(threads, function)
        assert thread["stack"][0] == place("for_lock", "lock")
        return thread["stack"][1 : [frame[0] for frame in thread["stack"]].index(function)]

    assert [frame[0] for frame in below("in_generator")][:3] == ["inner", "outer", "<genexpr>"]
    assert [frame[0] for frame in below("in_coroutine")][:2] == ["items", "main"]
    names = [("𠮷", 3), ("模型", 2), ("größe", 1), ("<module>", 4)]
    assert below("in_names") == [(function, "/données/訓練 🙂.py", line) for function, line in names]
    assert below("in_long_function") == [("f", "generated.py", 3505), ("<module>", "generated.py", 3507)]
    assert [frame[0] for frame in below("in_specialised_code")].count("__init__") == 1

    deep = within(threads, "in_recursion")[0]["stack"]
    (gap,) = [function for function, file, _ in deep if not file]
    assert gap == f"({901 - [frame[0] for frame in deep].count('in_recursion')} more frames)"
    assert deep[-1][0] == "_bootstrap"


def test_a_thread_that_holds_the_gil(start):
    rank = start("gil")
    threads = rank.look(lambda look: any(each.get("cpu_ns") for each in look) and "gil" in map(wait_of, look))
    (holder,) = [each for each in threads if each.get("holds_gil")]
    assert place("backtrack", "gil") in holder["stack"] and holder["state"] == "running"
    assert wait_of(main_thread(threads, rank.pid)) == "gil"


def test_children_by_fork_spawn_and_server_and_a_compiler(start):
    rank = start("children")
    threads = rank.look(lambda look: len(within(look, "work")) == 3 and "neuronx-cc" in str(look))
    workers = within(threads, "work")
    assert [each["stack"][0] for each in workers] == [place("work", "worker")] * 3
    assert sorted(each["parent_pid"] == rank.pid for each in workers) == [False, True, True]
    assert b"secret" not in ctl("snapshot").stdout


def test_one_variable_turns_stacks_off(start):
    rank = start("for_lock", env={**os.environ, "NRT_TRACE_STACKS": "off"})
    (thread,) = rank.look(lambda look: wait_of(look[0]) == "lock")
    assert thread["no_stack"] == "NRT_TRACE_STACKS is off" and b"stopping.py" not in ctl("snapshot").stdout


def test_a_program_that_is_not_python_gets_the_kernels_part(daemon, cleanup):
    rank = Rank(cleanup, BUILD / "tests/libnrt/job", stdout=subprocess.DEVNULL, bufsize=0)
    rank.process.stdin.write(b"init\nexecute 1 0\n")
    (thread,) = rank.look(lambda look: wait_of(look[0]) == "pipe")
    assert (thread["program"], thread["no_stack"]) == ("job", "it is not Python")


@pytest.mark.parametrize(
    "function, status, occasion, frames",
    [
        ("exception", 1, "exception", [("fail", "raise"), ("exception", "fail")]),
        ("leaves", 4, "exit", [("leaves", "_exit")]),
        ("segfault", -signal.SIGSEGV, "fatal_error", [("segfault", "segfault")]),
    ],
)
def test_the_last_stack_of_an_end(start, folder, function, status, occasion, frames):
    rank = start(function, cwd=folder)
    rank.last_stack()
    rank.process.stdin.close()
    assert rank.process.wait() == status
    last = rank.last_stack()
    own = [frame for frame in last["stack"] if frame[1] == str(SCRIPT)]
    assert last["occasion"] == occasion and own[:-1] == [place(*frame) for frame in frames]


def test_an_exception_that_is_not_printed_is_found_while_the_exit_waits(start):
    rank = start("exception_with_a_silent_hook")
    wait_for(lambda: rank.last_stack().get("occasion") == "exception")
    assert rank.last_stack()["stack"][0] == place("fail", "raise")


def test_an_exception_that_the_program_survived_is_not_its_end(start):
    rank = start("survives")
    assert rank.process.wait() == 3
    assert [fact for fact in rank.facts("stack") if "occasion" in fact] == []


def test_a_killed_process_leaves_a_sample(start):
    rank = start("trains")
    wait_for(lambda: rank.last_stack()["stack"][0] == place("trains", "step"))
    rank.kill()
    rank.process.wait()
    assert "occasion" not in rank.last_stack() and "trains" in str(rank.last_stack()["stack"])
