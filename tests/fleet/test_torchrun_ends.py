# SPDX-License-Identifier: Apache-2.0
"""How ranks end under torchrun, for a daemon whose kernel has no PIDFD_GET_INFO."""

import json
import os
from signal import SIGKILL, SIGSEGV, SIGTERM

import pytest
from engines import conda
from harness import BUILD, CTL, Daemon, ctl, wait_for
from old_kernel import without_pidfd_info

# Each rank is a stand-in job, which the test gives its commands through a FIFO.
RANK = f'exec {BUILD}/tests/libnrt/job <"$NRT_TRACE_DIR/rank$RANK"'


def brief():
    return json.loads(ctl("snapshot", "--brief").stdout)


def ends():
    snapshot = brief()
    ranks = {each["producer"]: each["rank"] for each in snapshot["processes"]}
    facts = [fact for fact in snapshot.get("facts", []) if fact["kind"] in ("exit", "kill")]
    return {(ranks[fact["producer"]], fact.get("sender", fact["kind"]), fact.get("signal")) for fact in facts}


@pytest.mark.parametrize("number", [SIGKILL, SIGSEGV])
def test_the_rank_that_died_is_told_from_those_that_torchrun_killed(folder, cleanup, network, number):
    daemon = Daemon(folder)
    cleanup.callback(daemon.stop)
    daemon.start(preexec_fn=without_pidfd_info)
    for rank in range(3):
        os.mkfifo(folder / f"rank{rank}")
        cleanup.enter_context((folder / f"rank{rank}").open("r+b", buffering=0)).write(b"init\nexecute 1 0\n")
    torchrun = conda("torch", "pytorch-cpu") / "bin/torchrun"
    job = network.start(CTL, "run", "--", torchrun, "--nproc-per-node=3", "--no-python", "sh", "-c", RANK)
    network.callback(job.wait)
    network.callback(job.terminate)
    wait_for(lambda: len(daemon.fetch(peek=True)) == 12)

    (pid,) = [each["pid"] for each in brief()["processes"] if each["rank"] == 1]
    os.kill(pid, number)
    assert job.wait() != 0
    killed = {(rank, witness, SIGTERM) for rank in (0, 2) for witness in ("launcher", "exit")}
    wait_for(lambda: ends() == {(1, "exit", number), *killed})
