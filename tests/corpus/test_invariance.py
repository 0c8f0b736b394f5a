# SPDX-License-Identifier: Apache-2.0
"""A verdict does not depend on the order of the inputs, on what models are called, or on how ranks are numbered."""

import random

import pytest
from cases import make
from files import View, save
from score import CTL, diagnose

# Each shape once, and each kind of verdict.
JOBS = [
    ("data", "several", 1),
    ("tensor", "other-graph", 1),
    ("graphs", "slow-host", 1),
    ("overlap", "nic", 1),
    ("gloo", "slow-device", 1),
    ("eager", "dies-and-rest-killed", 1),
    ("experts", "wandering", 1),
    ("lengths", "numerical-error", 1),
    ("pipeline", "long-stage", 1),
    ("mixed", "absent", 1),
    ("serving", "slow-device", 1),
    ("bursts", "none", 1),
]


def renumbering(job, rng):
    """The cores of a process keep consecutive numbers. Replicas that are worlds of their own are renumbered alike."""
    world = View().world(job)
    processes = list(range(0, world, job.cores))
    # Only its number tells a checkpoint that copies nothing from any other pause.
    kept = 1 if job.checkpoints == "once, unseen" else 0
    processes[kept:] = rng.sample(processes[kept:], len(processes) - kept)
    return [rank for process in processes for rank in job.process_of(process)] * (job.ranks // world)


def views(job, rng):
    yield View(order=rng.getrandbits(32))
    yield View(salt="renamed")
    yield View(numbers=renumbering(job, rng))
    # Where all ranks run the same graphs in the same order, their names add nothing to their behaviour.
    if job.stages == 1 and job.names not in ("one", "rank") and not getattr(job, "buckets", False):
        yield View(names="rank")


def verdict(case, view, folder):
    """What was found, with the ranks' usual numbers, and the cost of each."""
    job = case.captures[0].job
    usual = {view.gid(job, rank): View().gid(job, rank) for rank in range(job.ranks)}
    folder.mkdir()
    save(case, folder, view)
    paths = sorted(folder.iterdir())
    if view.order is not None:
        random.Random(view.order).shuffle(paths)
    report, found = diagnose(CTL, *paths), []
    assert "failure" not in report
    for it in report["findings"] + report["notes"]:
        ranks = [sorted(usual[rank] for rank in it.get(key) or []) for key in ("culprits", "bottleneck", "waiting")]
        found.append(([str(it.get(key)) for key in ("kind", "side", "cause")] + ranks, it["slowdown"] or 0))
    found.sort()
    return [what for what, _ in found], [cost for _, cost in found]


@pytest.mark.parametrize("shape, fault, seed", JOBS)
def test_the_verdict_is_the_same(shape, fault, seed, tmp_path):
    case = make(shape, fault, seed)
    expected, costs = verdict(case, View(), tmp_path / "usual")
    for index, view in enumerate(views(case.captures[0].job, random.Random(seed))):
        assert verdict(case, view, tmp_path / str(index)) == (expected, pytest.approx(costs, rel=0.02)), view
