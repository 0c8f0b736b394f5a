# SPDX-License-Identifier: Apache-2.0
"""Every scenario of `simulate` gets its verdict, from all events and from the group `steps` alone."""

import json

import pytest
from harness import ctl

FAULTS = {
    "straggler": ("straggler", "device"),
    "slow-host": ("straggler", "host"),
    "pauses": ("straggler", "host"),
    "hang": ("hang", "host"),
    "load-hang": ("hang", "host"),
    "timeout": ("hang", "host"),
    "crash": ("crash", "host"),
    "teardown": ("crash", "host"),
    "restart": ("crash", "host"),
}
NOBODY_TO_BLAME = {
    "wandering": ("imbalance", "host"),
    "pipeline": ("imbalance", "device"),
    "slow-network": ("slowdown", None),
    "slow-copies": ("slowdown", "host"),
}
HEALTHY = "steady checkpoint replicas long-load long-execution".split()


def summary(*arguments):
    return json.loads(ctl("summary", "--format=json", *arguments).stdout)


def expected(scenario, shape):
    if scenario in FAULTS:
        return [(*FAULTS[scenario], [3])]
    # vLLM's queue hides what the host loses.
    is_hidden = shape == "vllm" and scenario in ("wandering", "slow-copies")
    return [(*NOBODY_TO_BLAME[scenario], [])] if scenario in NOBODY_TO_BLAME and not is_hidden else []


@pytest.mark.parametrize("shape", ["sync", "host-barrier", "vllm"])
@pytest.mark.parametrize("scenario", [*FAULTS, *NOBODY_TO_BLAME, *HEALTHY])
def test_verdict(folder, scenario, shape):
    length = "--duration=40s" if scenario == "load-hang" else "--executions=80"
    flags = "--hosts=2", "--processes=2", "--few-events", f"--shape={shape}", f"--scenario={scenario}", length
    ctl("simulate", *flags, "--save", folder / "job")
    for types in "all", "steps":
        findings = summary("--types", types, folder / "job")["findings"]
        faults = [(f["kind"], f["side"], f["culprits"]) for f in findings if f["kind"] not in ("unfinished", "pause")]
        assert faults == expected(scenario, shape), findings


@pytest.mark.parametrize("stages", [2, 3, 8])
def test_stages_of_one_rank_are_not_stragglers(folder, stages):
    ctl("simulate", "--scenario=pipeline", f"--processes={stages}", "--few-events", "--save", folder / "job")
    assert {each["kind"] for each in summary(folder / "job")["findings"]} - {"undecided"} == {"imbalance"}


def test_each_replica_counts_as_a_rank(folder):
    ctl("simulate", "--scenario=replicas", "--hosts=2", "--processes=2", "--few-events", "--save", folder / "job")
    assert b"in 4 ranks of 1 job" in ctl("diagnose", folder / "job").stdout


def test_steps_are_about_a_tenth_of_the_events(folder):
    ctl("simulate", "--shape=vllm", "--executions=20", "--save", folder / "job")
    assert 0.07 < summary("--types=steps", folder / "job")["events"] / summary(folder / "job")["events"] < 0.12
