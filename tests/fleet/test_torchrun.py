# SPDX-License-Identifier: Apache-2.0
"""Four PyTorch ranks under torchrun and the relay, which really block on each other. See torchrun-rank.py."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from engines import conda
from harness import BUILD, CTL, PATIENCE, ctl, wait_for

RANK = [Path(__file__).with_name("torchrun-rank.py"), BUILD / "tests/libnrt/.libs/libnrt.so.1"]


@pytest.fixture
def torchrun(daemon, network):
    launcher = [CTL, "run", "--", conda("torch", "pytorch-cpu") / "bin/torchrun", "--nproc-per-node=4"]

    def start(fault, rank, *flags, **environment):
        environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", **environment}
        job = network.start(*launcher, *flags, *RANK, fault, rank, env=environment, stdout=subprocess.PIPE)
        # torchrun passes this signal on to its ranks, which a kill would leave behind.
        network.callback(job.wait, PATIENCE)
        network.callback(job.terminate)
        return job

    return start


def origins(daemon, *keys):
    return sorted(tuple(producer[key] for key in keys) for producer in daemon.status()["producers"])


def verdicts():
    findings = json.loads(ctl("diagnose", "--format=json", status=None).stdout)["findings"]
    return [(finding["kind"], finding["side"], finding["culprits"], finding["waiting"]) for finding in findings]


@pytest.mark.parametrize("flags, run_id", [("--master-port=29511", "none"), ("--rdzv-id=17 --master-port=29511", "17")])
def test_a_healthy_job_has_its_origin_and_no_culprit(daemon, torchrun, flags, run_id):
    job = torchrun("none", 0, *flags.split())
    variables = sorted(map(json.loads, job.stdout), key=lambda variables: variables["RANK"])
    assert job.wait() == 0

    keys = "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"
    assert [[each[key] for key in keys] for each in variables] == [[str(rank), "4", run_id, "0"] for rank in range(4)]
    job_id = daemon.status()["producers"][0]["job_id"]
    assert job_id.startswith("127.0.0.1:62182.") if run_id == "none" else job_id == run_id
    assert origins(daemon, "rank", "first_core", "world_size", "job_id") == [(n, n, 4, job_id) for n in range(4)]
    assert verdicts() == []


@pytest.mark.parametrize("side, rank, others", [("host", 2, [0, 1, 3]), ("device", 1, [0, 2, 3])])
def test_a_straggler_is_named(torchrun, side, rank, others):
    assert torchrun(f"slow-{side}", rank).wait() == 0
    assert verdicts() == [("straggler", side, [rank], others)]


def test_a_rank_that_never_arrives_is_named_before_the_timeout_and_after(daemon, torchrun):
    job = torchrun("absent", 2, NEURON_RT_EXEC_TIMEOUT="15")
    assert wait_for(verdicts) == [("hang", "host", [2], [0, 1, 3])]
    assert origins(daemon, "process_state") == [("live",)] * 4

    assert job.wait() != 0
    assert verdicts() == [("hang", "host", [2], [0, 1, 3])]


def assert_died_first(rank):
    """torchrun may kill the others at any moment after the death, and then the evidence may not decide."""
    (finding,) = json.loads(ctl("diagnose", "--format=json").stdout)["findings"]
    ends = sorted(each["ended_ns"] for each in json.loads(ctl("snapshot", "--brief").stdout)["processes"])
    assert finding["kind"] == "crash" and set(finding["waiting"]) >= {0, 1, 2, 3} - {rank}
    assert finding["culprits"] == [rank] or (finding["culprits"] == [] and ends[1] - ends[0] < 10**8)


@pytest.mark.parametrize("seconds", [0.1, 5])
def test_a_rank_that_dies_is_named_and_not_those_that_torchrun_kills(daemon, torchrun, seconds):
    assert torchrun("dies", 1, f"--monitor-interval={seconds}").wait() != 0
    wait_for(lambda: origins(daemon, "process_state") == [("died",)] * 4)
    assert_died_first(1)


def test_a_restart_is_judged_apart(daemon, torchrun):
    # With torchrun's own store, the second run's gloo would find the addresses of the first.
    assert torchrun("dies", 3, "--max-restarts=1", TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1").wait() == 0
    assert origins(daemon, "restart", "rank") == [(restart, rank) for restart in range(2) for rank in range(4)]
    assert len(set(origins(daemon, "job_id"))) == 1
    assert_died_first(3)


@pytest.mark.parametrize("attempt", range(3))
def test_a_cancelled_job_has_no_culprit(daemon, torchrun, attempt):
    job = torchrun("none", 0)
    wait_for(lambda: ctl("executions", "--format=csv", status=None).stdout.count(b"\n") > 40 + 4 * attempt)
    job.terminate()
    job.wait()
    wait_for(lambda: origins(daemon, "process_state") == [("died",)] * 4)
    assert [culprits for _, _, culprits, _ in verdicts()] in ([], [[]])
