# SPDX-License-Identifier: Apache-2.0
"""The relay's stacks in each version of CPython, with py-spy as the oracle."""

import json
import subprocess

import pytest
from engines import conda
from stacks import LIBNRT, SCRIPT, Rank, place
from system.test_samples import test_a_rank_and_its_workers_are_measured_and_sampled  # noqa: F401
from system.test_stacks import *  # noqa: F401,F403
from system.test_stacks import main_thread, within


@pytest.fixture(params=["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def python(request):
    return conda(f"python{request.param}", f"python={request.param}") / "bin/python"


def test_what_is_written_is_measured(start):
    (thread,) = start("checkpoint").look(lambda look: look[0].get("written_bytes"))
    assert thread["written_bytes"] == thread["io_bytes"] and thread["written_bytes"] % 1000 == 0


def test_a_process_that_is_not_dumpable(start):
    rank = start("undumpable")
    threads = rank.settled(2)
    assert main_thread(threads, rank.pid)["stack"][0] == place("for_lock", "lock")
    assert [each["no_stack"] for each in threads if each["pid"] != rank.pid] == ["its memory may not be read"]


def test_the_last_worker_of_a_crowd_has_its_stack(start):
    rank = start("crowd")
    threads = rank.look(lambda look: within(look, "work"))
    assert within(threads, "work")[0]["stack"][0] == place("work", "worker")
    assert main_thread(threads, rank.pid)["stack"][0] == place("for_lock", "lock")


def spy_on(pid):
    command = [conda("py-spy", "py-spy") / "bin/py-spy", "dump", "--json", f"--pid={pid}"]
    threads = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    stacks = [[(frame["name"], frame["filename"], frame["line"]) for frame in each["frames"]] for each in threads]
    # In 3.13 py-spy shows a frame of the interpreter's own, which Python's tracebacks leave out.
    return [[frame for frame in stack if frame[:2] != ("__init__", "__init__")] for stack in stacks]


def with_gap_of(ours, whole):
    """The whole stack, with its middle left out as in ours."""
    for at, (_, file, _) in enumerate(ours):
        if not file:
            count = len(whole) - len(ours) + 1
            return whole[:at] + [(f"({count} more frames)", "", 0)] + whole[at + count :]
    return whole


@pytest.mark.parametrize("function, count", [("shapes", 7), ("waits", 10)])
def test_the_stacks_are_py_spys(start, function, count):
    rank = start(function)
    ours = [each["stack"] for each in rank.settled(count) if each["pid"] == rank.pid]
    theirs = spy_on(rank.pid)
    assert len(ours) == len(theirs)
    for stack in ours:
        assert stack in [with_gap_of(stack, each) for each in theirs]


@pytest.mark.parametrize("name, package", [("3.8", "python=3.8"), ("3.14t", "python-freethreading=3.14")])
def test_an_unknown_python_gives_no_stack_and_says_so(daemon, cleanup, name, package):
    rank = Rank(cleanup, conda(f"python{name}", package) / "bin/python", SCRIPT, LIBNRT, "for_lock")
    (thread,) = rank.look(lambda look: look[0].get("wait") == "lock")
    assert thread["no_stack"] == "this version or build of Python is not known"
