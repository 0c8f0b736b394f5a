# SPDX-License-Identifier: Apache-2.0
"""Windows with more cores than are kept at once. The histories are generated."""

import json

import pytest
from fleet_history import STEPS, write_fleet
from harness import ctl
from pages import page


def report(verb, *arguments):
    return json.loads(ctl(verb, "--format=json", *arguments).stdout)


def stragglers(found):
    return [(each["job_id"], each["culprits"]) for each in found["findings"]]


def test_jobs_that_are_over_are_judged_and_freed(folder):
    history = write_fleet(folder / "history", 4, 10, minutes=6, slow={"j1-0": 77, "j79-0": 3})

    found, jobs = report("diagnose", history), report("history", history)["jobs"]
    (slowest,) = report("executions", "--slowest=1", history)["executions"]

    assert (found["jobs"], found["ranks"]) == (80, 20480) and stragglers(found) == [("j1-0", [77]), ("j79-0", [3])]
    assert found["findings"][0] == report("diagnose", "--job=j1-0", history)["findings"][0]
    assert [(job["job_id"], job["cores"]) for job in jobs] == [(f"j{turn}-0", 256) for turn in range(80)]
    assert jobs[0]["executions"] == 256 * 6 * STEPS and (slowest["job_id"], slowest["host"]) == ("j1-0", "h0")
    assert [len(page(verb, history).all("section", "fault")) for verb in ("diagnose", "history")] == [2, 2]


def test_one_job_of_16384_ranks(folder):
    history = write_fleet(folder / "history", 256, 1, hosts_per_job=256, minutes=6, slow={"j0-0": 9001}, jobs=1)

    found = report("diagnose", history)

    assert found["ranks"] == 16384 and stragglers(found) == [("j0-0", [9001])]


def test_a_day_of_512_hosts(folder):
    history = write_fleet(folder / "history", 512, 1, cores=2, hosts_per_job=32, minutes=10, slow={"j3-1": 5})

    found = report("history", history)

    goodputs = {job["job_id"]: job["goodput"] for job in found["jobs"]}
    assert goodputs.pop("j3-1") == pytest.approx(10 / 1.2 / 50, rel=0.001)
    assert list(goodputs.values()) == [pytest.approx(10 / 50)] * 127
    assert [(host["host"], host["jobs"]) for host in found["hosts"][:2]] == [("h34", 8), ("h0", 8)]
    assert [host["hardware_ns"] for host in found["hosts"]] == [pytest.approx(100e9, rel=0.001)] + [0] * 511
