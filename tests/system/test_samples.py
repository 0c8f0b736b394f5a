# SPDX-License-Identifier: Apache-2.0
"""What the relay measures and samples of a job at work. tests/fleet runs the first with every Python."""

import json
import os
import signal
import sys
import time

import pytest
from harness import SANITIZED, ctl, wait_for
from stacks import LIBNRT, Rank, line_of
from usage import WORKING, live_slices

pytestmark = pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")


@pytest.fixture
def python():
    return sys.executable


def start_working(cleanup, python=sys.executable, **variables):
    return Rank(cleanup, python, WORKING, LIBNRT, env={**os.environ, **variables})


def at(function):
    return function, str(WORKING), line_of(function, WORKING)


def places():
    samples = [sample for each in live_slices() for sample in each.samples]
    return {(each.stack[0], bool(each.is_worker), bool(each.is_collecting)) for each in samples if each.stack}


def test_a_rank_and_its_workers_are_measured_and_sampled(daemon, cleanup, python):
    start_working(cleanup, python)
    wanted = {(at("augment"), False, False), (at("collect"), False, True), (at("decode"), True, False)}
    wait_for(lambda: wanted <= places())

    first = live_slices()[0]
    assert (first.figures["count"], first.figures["workers_count"]) == (1, 2)
    assert 0 < first.figures["cpu"] <= 1000 and first.figures["resident"] > 1 and "throttled" not in first.figures
    for is_worker, threads in (0, 1), (1, 2):
        sampled_ms = sum(each.ms for each in first.samples if each.is_worker == is_worker)
        assert sampled_ms == pytest.approx(first.ms * threads, rel=0.02)


def test_without_stacks_there_are_figures_and_no_samples(daemon, cleanup, folder):
    start_working(cleanup, NRT_TRACE_STACKS="off", NRT_TRACE_CGROUP_DIR=str(folder / "none"))
    first = wait_for(live_slices)[0]
    assert first.figures["cpu"] > 0 and first.figures["workers_count"] == 2 and not first.samples
    assert not {"quota", "collecting", "blocked"} & set(first.figures)
    assert b"working.py" not in ctl("snapshot").stdout


def folded(*arguments):
    lines = ctl("tree", "--samples", "--format=folded", *arguments).stdout.decode().splitlines()
    return {path: int(ns) for path, ns in (line.rsplit(" ", 1) for line in lines)}


def seconds(paths, part=""):
    return sum(ns for path, ns in paths.items() if part in path) / 1e9


DEEP = """
import ctypes, multiprocessing, random, sys, time
library = {"__name__": "library"}
source = "def enter(depth, then):\\n inner(depth, then)\\n"
source += "def inner(depth, then):\\n inner(depth - 1, then) if depth else then()\\n"
exec(compile(source, "/usr/lib/python3/site-packages/a/rather/long/path/into/a/framework.py", "exec"), library)
libnrt = ctypes.CDLL(sys.argv[1])

def forward():
    library["enter"](random.randrange(50, 150), lambda: time.sleep(0.02))

def train():
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    libnrt.standin_load_begin(0, 1), libnrt.standin_load_end()
    while True:
        library["enter"](100, forward)
        libnrt.standin_execution_begin(), libnrt.standin_execution_end()

multiprocessing.get_context("fork").Process(target=train).start()
"""


def test_deep_samples_line_up_and_keep_the_own_code(daemon, cleanup):
    Rank(cleanup, sys.executable, "-c", DEEP, LIBNRT)
    wait_for(lambda: seconds(folded(), "<lambda> (<string>) sleeps") > 1)
    (path,) = [path for path in folded() if path.endswith("<lambda> (<string>) sleeps")]
    functions = [frame.removesuffix(" (framework.py)").removesuffix(" (<string>)") for frame in path.split(";")]
    assert functions[:4] == ["_bootstrap (process.py)", "run (process.py)", "train", "enter"]
    assert functions[-7:-1] == ["inner", "(more frames)", "forward", "enter", "(more frames)", "<lambda>"]


LATE_FEEDER = """
import ctypes, sys, threading, time
libnrt = ctypes.CDLL(sys.argv[1])
assert libnrt.nrt_init(1, b"framework", b"fal") == 0
libnrt.standin_load_begin(0, 1), libnrt.standin_load_end()
libnrt.standin_execution_begin(), libnrt.standin_execution_end()
time.sleep(0.4)

def feed():
    while True:
        libnrt.standin_execution_begin(), time.sleep(0.01), libnrt.standin_execution_end()

threading.Thread(target=feed).start()
"""


def test_a_new_feeder_is_sampled_at_once(daemon, cleanup):
    Rank(cleanup, sys.executable, "-c", LATE_FEEDER, LIBNRT)
    assert wait_for(live_slices)[0].figures["count"] == 2


def test_the_time_of_a_stop_is_not_charged_to_the_code(daemon, cleanup):
    rank = start_working(cleanup)
    wait_for(folded)
    assert seconds(folded(), "is stopped") == 0
    for _ in range(3):
        os.kill(rank.pid, signal.SIGSTOP), time.sleep(1)
        os.kill(rank.pid, signal.SIGCONT), time.sleep(0.3)
    wait_for(lambda: seconds(folded(), "is stopped") > 0.9)


def test_tree_shows_the_same_from_the_daemon_a_snapshot_and_the_history(start_daemon, cleanup, folder):
    daemon = start_daemon(HistoryDirectory=folder / "history")
    ranks = [start_working(cleanup, RANK=rank, WORLD_SIZE="2", NRT_TRACE_JOB="llama") for rank in "01"]
    wait_for(lambda: all("augment (working.py) sleeps" in "".join(folded("--rank", rank)) for rank in "01"))
    for rank in ranks:
        rank.process.stdin.close(), rank.process.wait()
    wait_for(lambda: all(each["process_state"] != "live" for each in daemon.status()["producers"]))
    live = folded()
    ctl("snapshot", "--brief", "-o", folder / "brief.json")
    daemon.stop()

    assert seconds(live, "(workers)") == pytest.approx(seconds(live) * 2 / 3, rel=0.02)
    assert seconds(live, "(workers)") == seconds(live, ";load (working.py);") > 0
    brief = json.loads((folder / "brief.json").read_text())
    (folder / "pretty.json").write_text(json.dumps(brief, indent=1, sort_keys=True))
    for inputs in ["brief.json"], ["pretty.json"], ["history"], ["history", "brief.json"]:
        paths = folded(*(folder / name for name in inputs))
        assert seconds(paths) == pytest.approx(seconds(live), rel=0.01)
        assert seconds(paths, "augment") == pytest.approx(seconds(live, "augment"), rel=0.02)

    history = folder / "history"
    parts = [seconds(folded(history, "--job=llama", "--rank", rank)) for rank in "01"]
    assert min(parts) > 0 and sum(parts) == pytest.approx(seconds(live), rel=0.01)
    start_ms = max(each["start_ms"] for each in brief["usage"])
    window = [f"--since=@{start_ms / 1000:.3f}", f"--until=@{start_ms / 1000 + 0.5:.3f}"]
    assert seconds(folded(history, "--rank=0", *window)) <= 3 * 0.5 * 1.02 < parts[0] and folded(history, *window)
    assert b"no stacks were sampled" in ctl("tree", "--samples", history, "--job=other").stderr
    assert b"augment (working.py)" in ctl("tree", "--samples", "--format=svg", history).stdout


@pytest.mark.parametrize("flags", [["--rank=1"], ["--samples", "--costs"], ["--samples", "--metric=mem"]])
def test_flags_that_do_not_go_with_samples(flags):
    assert b"--samples" in ctl("tree", *flags, status=2).stderr
