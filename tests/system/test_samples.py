# SPDX-License-Identifier: Apache-2.0
"""What the relay measures and samples of a job at work. tests/fleet runs the first with every Python."""

import os
import sys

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
