# SPDX-License-Identifier: Apache-2.0
"""nrt-slurm-watch and the epilog's drain, on a real Slurm. alice is not in the group nrt-trace."""

import json
import os
import re
import signal
import time

import pytest
from harness import SOURCE, wait_for
from slurm import NODES
from test_driver import Tree
from test_slurm import RELAY, frozen, leave_the_nodes_idle, slurm  # noqa: F401

# One rank on each node. Rank 0 is on n1, with the batch script.
TRAIN = "srun python3 rank.py libnrt/libnrt.so.1 ranks-$SLURM_JOB_ID-$SLURM_RESTART_COUNT"
ALL_WAIT = -1


class Job:
    def __init__(self, cluster, script, *flags, user="alice"):
        self.slurm, self.id = cluster, cluster.submit(script, "--open-mode=append", *flags, user=user)

    def output(self):
        path = self.slurm.folder / f"slurm-{self.id}.out"
        return path.read_text() if path.exists() else ""

    def says(self, words):
        wait_for(lambda: words in self.output(), f"{words!r} in {self.slurm.folder}/slurm-{self.id}.out")
        return self.output()

    def stopped_at(self):
        """When its healthy steps ended."""
        wait_for(lambda: len(list(self.slurm.folder.glob(f"ranks-{self.id}-*/done-*"))) >= 2, "the healthy steps")
        return max(path.stat().st_mtime for path in self.slurm.folder.glob(f"ranks-{self.id}-*/done-*"))

    def __getitem__(self, field):
        return self.slurm.run("squeue", "-h", "--states=all", "-j", self.id, "-O", f"{field}:").stdout.strip()

    def finish(self):
        return self.slurm.finish(self.id)


@pytest.fixture
def submit(slurm):  # noqa: F811
    return lambda *arguments, **keys: Job(slurm, *arguments, **keys)


def drained(cluster):
    return cluster.run("sinfo", "--list-reasons", "--noheader", "--format=%N %E").stdout.strip()


def test_a_healthy_command_is_left_as_it_is(submit):
    show = "sh -c 'cat; echo $job $name $PATH; exit 5'"
    job = submit(f"export job=a name=b PATH=/usr/bin:/usr/local/bin\nnrt-slurm-watch --then cancel {TRAIN}\n"
                 f"echo in | nrt-slurm-watch --then cancel {show}; echo $?")  # fmt: skip

    assert job.finish() == "in\na b /usr/bin:/usr/local/bin\n5\n" and job["State"] == "COMPLETED"


def test_it_says_when_the_ranks_have_another_id(submit):
    job = submit("for id in $SLURM_JOB_ID.a ${SLURM_JOB_ID}0 a; do NRT_TRACE_JOB=$id nrt-slurm-watch echo; done")

    assert ["not watched" in line for line in job.finish().splitlines()] == [False, True, False, True, False]


def test_signals_reach_the_command(submit):
    trap = "trap 'echo saved; exit' USR1; touch ready-$SLURM_JOB_ID; while sleep 0.1; do :; done"
    job = submit(f'exec nrt-slurm-watch sh -c "{trap}"')
    wait_for((job.slurm.folder / f"ready-{job.id}").exists)
    job.slurm.run("scancel", "--batch", "--signal=USR1", job.id)

    assert job.finish() == "saved\n"


@pytest.mark.parametrize("culprit", [0, 1], ids=["on the batch script's node", "on the other"])
def test_a_hang_is_named_and_nothing_is_done_unless_asked(submit, culprit):
    job = submit(f"nrt-slurm-watch --grace 0 --keep kept-$SLURM_JOB_ID {TRAIN} {culprit}")
    stopped = job.stopped_at()
    output = job.says("Next:")
    print(f"The verdict came {time.time() - stopped:.1f} s after the stop:\n{output}")

    assert re.search(rf"(?im)^Hang in job {job.id}\b.*\n  Rank {culprit}\b.*{NODES[culprit]}", output)
    wait_for(lambda: sorted(path.name for path in job.slurm.folder.glob(f"kept-{job.id}/*")) == ["n1.json", "n2.json"])
    time.sleep(2)
    assert job["State"] == "RUNNING" and job.output() == output


def test_on_request_the_job_is_cancelled_and_not_its_array(submit):
    script = f"((SLURM_ARRAY_TASK_ID == 1)) || exec sleep 600; nrt-slurm-watch --then cancel --grace 2 {TRAIN} 1"
    job = submit(script, "--array=0-1", "--output=slurm-%j.out")
    job.says(f"cancelling job {job.id}")

    wait_for(lambda: job.slurm.run("squeue", "-ho", "%i %T").stdout == f"{job.id}_0 RUNNING\n", "one task to be left")


def excluded_once_requeued(job):
    job.says(f"requeueing job {job.id}")
    wait_for(lambda: job["State"] == "PENDING" and "Held" not in job["Reason"], "the requeue")
    return job.slurm.run("squeue", "-hj", job.id, "--format=%x").stdout.strip()


def test_only_the_guilty_node_is_excluded(submit):
    job = submit(f"nrt-slurm-watch --then requeue --grace 0 {TRAIN} 1")

    assert excluded_once_requeued(job) == "n2" and drained(job.slurm) == ""


def test_the_job_runs_again_without_the_guilty_node(submit):
    script = f"echo on $SLURM_JOB_NODELIST; nrt-slurm-watch --then requeue --grace 0 {TRAIN}"
    job = submit(f"{script} $((SLURM_RESTART_COUNT ? 9 : 0))", "--nodes=1", "--ntasks-per-node=2")
    assert excluded_once_requeued(job) == "n1"

    # Slurm would wait for two minutes.
    job.slurm.run("scontrol", "update", f"JobId={job.id}", "StartTime=now")
    output = job.finish()
    assert re.findall(r"(?m)^on (.*)", output) == ["n1", "n2"] and output.count("Hang in job") == 1
    assert job["State"] == "COMPLETED"


@pytest.mark.parametrize("flag, words", [("--no-requeue", "sbatch --requeue"), ("--requeue", "--restarts allows")])
def test_a_job_that_may_not_be_requeued_is_cancelled(submit, flag, words):
    job = submit(f"nrt-slurm-watch --then requeue --grace 0 --restarts {int(flag != '--requeue')} {TRAIN} 1", flag)

    assert words in job.finish() and job["State"] == "CANCELLED"


def test_a_crash_is_named_before_the_script_goes_on_and_only_once(submit):
    crash = TRAIN.replace("srun", "srun --kill-on-bad-exit")
    job = submit(f"nrt-slurm-watch {crash} 1; echo went on; nrt-slurm-watch --then cancel false; echo to the end")
    job.stopped_at()
    producers = json.loads(job.slurm.nodes["n2"].run("nrt-tracectl", "status", "--format=json").stdout)["producers"]
    os.kill(next(each["pid"] for each in producers if each["job_id"] == job.id), signal.SIGSEGV)

    before, after = job.finish().split("went on\n")
    assert re.search(r"(?im)^Crash in job.*\n  Rank 1\b", before) and after == "to the end\n"


def test_nothing_is_done_without_a_culprit(submit):
    job = submit(f"nrt-slurm-watch --then cancel --grace 0 {TRAIN} {ALL_WAIT}")
    job.says("Hang in job")
    time.sleep(3)

    assert job["State"] == "RUNNING"


def test_nothing_is_done_while_another_node_compiles(submit):
    """n1's daemon finds a hang, and only n2's knows the reason."""
    compiler = "ln -s /usr/bin/md5sum neuronx-cc; AWAY='./neuronx-cc /dev/zero'"
    job = submit(f"{compiler} nrt-slurm-watch --then cancel --grace 0 {TRAIN} 1")
    job.says("Pause in job")
    time.sleep(3)

    assert job["State"] == "RUNNING"


def test_a_node_that_does_not_answer_delays_no_verdict_and_gets_no_blame(submit):
    job = submit(f"nrt-slurm-watch --then cancel --grace 0 {TRAIN} 1")
    stopped = job.stopped_at()
    with frozen(job.slurm.slurmd["n2"]):
        assert "n2 is unseen" in job.says("Hang in job")
        print(f"The verdict came {time.time() - stopped:.1f} s after the stop")
        assert job["State"] == "RUNNING"


def test_another_user_s_hang_under_the_job_s_id_does_not_end_it(submit):
    command = "sh -c 'until [ -e go-$SLURM_JOB_ID ]; do sleep 0.1; done; false'"
    job = submit(f"nrt-slurm-watch --then cancel --grace 0 {command}", user="olga")
    node, rank = job.slurm.nodes["n1"], ("python3", "rank.py", "libnrt/libnrt.so.1", f"bob-{job.id}", "1")
    bob = "setpriv", "--reuid=bob", "env", f"NRT_TRACE_JOB={job.id}", "WORLD_SIZE=2", f"LD_PRELOAD={RELAY}"
    ranks = [node.start(*bob, f"RANK={number}", *rank) for number in range(2)]
    wait_for(lambda: node.run("nrt-tracectl", "diagnose", "--exit-code", "--job", job.id, status=None).returncode == 3)
    (job.slurm.folder / f"go-{job.id}").touch()

    assert job.finish() == "" and job["State"] == "FAILED"
    for each in ranks:
        each.kill()


# Draining


@pytest.fixture
def driver(slurm, folder):  # noqa: F811
    """Made-up counters for n2, and an operator who has asked for drains."""
    settings = slurm.folder / "stage/usr/local/etc/nrt-trace/slurm.conf"
    before, tree = settings.read_text(), Tree(folder / "sysfs")
    (line,) = re.findall(r"echo (drain=\w+)", (SOURCE / "docs/how-to/act-on-a-verdict.md").read_text())
    settings.write_text(f"{before}{line}\n")
    slurm.daemons["n2"].terminate(), slurm.daemons["n2"].wait()
    slurm.daemons["n2"] = slurm.nodes["n2"].start("nrt-traced", f"--set=DriverDirectory={tree.root}")
    wait_for(lambda: slurm.nodes["n2"].run("nrt-tracectl", "status", status=None).returncode == 0)
    tree.forbid_drains = lambda: settings.write_text(before)
    yield tree
    settings.write_text(before)
    slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME", status=None)


def hardware_of(job):
    taken = job.slurm.nodes["n2"].run("nrt-tracectl", "snapshot", "--brief", "--job", job.id)
    return next((core.get("hardware", {}) for core in json.loads(taken.stdout)["cores"]), {})


def break_hardware(driver):
    driver.ecc(0, 6)


def abort_a_dma(driver):
    for core in 0, 1:
        driver.status(core, "hw_error", 6)


def break_hardware_unasked(driver):
    driver.forbid_drains(), driver.ecc(0, 6)


@pytest.mark.parametrize(
    "absent, change, blames_hardware, drains",
    [
        (ALL_WAIT, break_hardware, True, True),
        (ALL_WAIT, break_hardware_unasked, True, False),
        (ALL_WAIT, abort_a_dma, True, False),
        (1, break_hardware, False, False),
    ],
    ids=["hardware", "not asked", "what a job can cause", "the job's own code, on a failing device"],
)
def test_only_hardware_drains_a_node(driver, submit, absent, change, blames_hardware, drains):
    job = submit(f"NEURON_RT_VISIBLE_CORES=0 {TRAIN} {absent}")
    job.stopped_at(), wait_for(lambda: hardware_of(job), "the first reading")
    change(driver)
    wait_for(lambda: hardware_of(job).get("rose_ns"), "the second reading")

    def findings():
        return json.loads(job.slurm.run("nrt-slurm-diagnose", "--format=json", job.id, user="alice").stdout)["findings"]

    (finding,) = wait_for(findings, "the hang")
    assert finding["culprits"] == [1] and (finding["cause"] == "hardware") == blames_hardware
    job.slurm.run("scancel", job.id), job.finish()
    assert drained(job.slurm) == (f"n2 nrt-trace: Neuron hardware errors stopped job {job.id}" if drains else "")
