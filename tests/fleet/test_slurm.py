# SPDX-License-Identifier: Apache-2.0
"""The plugin, the epilog and nrt-slurm-diagnose on a real Slurm, set up as docs/how-to/slurm.md says."""

import json
import os
import re
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import SOURCE, wait_for
from network import Network
from slurm import NODES, Cluster

# Four ranks: 0 and 1 on n1, 2 and 3 on n2.
TRAIN = "srun --ntasks=4 --ntasks-per-node=2 python3 rank.py libnrt/libnrt.so.1 ranks-$SLURM_JOB_ID"
HANG = [("hang", [3], [0, 1, 2], [])]
RELAY = "/usr/local/lib/nrt-trace/libnrt-trace-relay.so"


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory(prefix="nrtt-") as folder, Network() as network:
        yield Cluster(network, Path(folder))


@pytest.fixture(autouse=True)
def leave_the_nodes_idle(slurm):
    yield
    slurm.run("scancel", "--partition=all")
    slurm.wait_until_idle()


def verdicts(result):
    findings = json.loads(result.stdout)["findings"]
    return [tuple(finding[key] for key in ("kind", "culprits", "waiting", "unseen")) for finding in findings]


def diagnose(slurm, job, *flags, user="olga", **options):
    return slurm.run("nrt-slurm-diagnose", "--format=json", *flags, job, user=user, **options)


def start_hang(slurm, user="alice"):
    job = slurm.submit(f"{TRAIN} 3", "--ntasks-per-node=2", user=user)
    wait_for(lambda: len(list(slurm.folder.glob(f"ranks-{job}/done-*"))) == 4, "the healthy steps")
    wait_for(lambda: verdicts(diagnose(slurm, job)) == HANG, "the hang to show")
    return job


def cancel(slurm, job):
    slurm.run("scancel", job)
    slurm.finish(job)


@contextmanager
def frozen(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


@contextmanager
def changed(slurm, file, command):
    """Runs a command on one of the cluster's files, and puts the file back afterwards."""
    slurm.run("cp", file, f"{file}.original")
    try:
        slurm.run("sh", "-ec", command, "sh", file)
        yield
    finally:
        slurm.run("mv", f"{file}.original", file)


@pytest.fixture(params=["the plugin", "the prolog of 1.1.0's page"])
def either_way(request, slurm):
    if request.param == "the plugin":
        yield
        return
    prolog = "echo TaskProlog=/usr/local/share/nrt-trace/slurm/task-prolog >>$1"

    def reconfigure(wanted):
        slurm.run("scontrol", "reconfigure")
        wait_for(lambda: all((RELAY in show_preload(slurm, f"-w{node}")) == wanted for node in NODES), "the nodes")

    with changed(slurm, "/etc/slurm/plugstack.conf", "sed -i /nrt-trace/d $1"):
        with changed(slurm, "/etc/slurm/slurm.conf", prolog):
            reconfigure(True)
            yield
        reconfigure(False)


def show_preload(slurm, *flags):
    return slurm.run("srun", *flags, "sh", "-c", "echo $LD_PRELOAD", user="alice").stdout.strip()


def test_a_container_job_is_traced_unchanged(slurm, either_way):
    train = TRAIN.replace("srun", "srun --container-image=plain")
    job = slurm.submit(f"srun --container-image=plain test ! -e /usr/local/bin && {train}", "--ntasks-per-node=2")

    assert slurm.finish(job) == ""
    assert "JobState=COMPLETED" in slurm.run("scontrol", "show", "job", job).stdout
    assert [ranks_saved(slurm, job, node) for node in NODES] == [{0, 1}, {2, 3}]


def test_a_container_keeps_its_own_preload_and_needs_no_mount(slurm):
    job = slurm.submit("srun -N1 -n1 --container-image=unmounted sh -c 'echo ran$LD_PRELOAD'")

    assert slurm.finish(job) == "ran\n"
    assert show_preload(slurm, "--container-image=preloading") == f"libm.so.6:{RELAY}"


@pytest.mark.parametrize(
    "damage",
    [
        "rm $1",
        "echo >$1.new; mv $1.new $1",
        """echo 'const char plugin_name[] = "nrt_trace", plugin_type[] = "spank"; int plugin_version = 0x150800;' |
           cc -shared -xc -o $1 -""",
    ],
    ids=["missing", "broken", "of another release"],
)
def test_a_task_runs_whatever_became_of_the_plugin(slurm, damage):
    with changed(slurm, "/run/slurm/opt/lib/nrt-trace.so", damage):
        assert show_preload(slurm) == show_preload(slurm, "--container-image=plain") == ""
    assert show_preload(slurm) == RELAY


def test_a_program_with_address_sanitizer_runs(slurm):
    slurm.run("cc", "-fsanitize=address", "-xc", "-o", "sanitized", "-", input="int main(void) { return 0; }")

    assert slurm.run("srun", "./sanitized", user="alice").stderr == ""


def ranks_saved(slurm, job, node):
    return set(map(int, re.findall(r'"joined_rank":(\d+)', (slurm.saved / job / f"{node}.json").read_text())))


def test_another_users_processes_are_not_saved_with_a_job(slurm):
    job = slurm.submit(f"{TRAIN}; until [ -e go-$SLURM_JOB_ID ]; do sleep 0.1; done", "--ntasks-per-node=2")
    for user, name in ("bob", job), ("bob", f"{job}.1"), ("root", f"{job}.2"):
        rank = "python3", "rank.py", "libnrt/libnrt.so.1", f"ranks-{user}-{name}"
        variables = f"NRT_TRACE_JOB={name}", "RANK=0", "WORLD_SIZE=1", f"LD_PRELOAD={RELAY}"
        slurm.nodes["n2"].run("env", *variables, *rank, user=user)
    assert f'"job_id":"{job}.1"' in slurm.nodes["n2"].run("nrt-tracectl", "snapshot", "--brief", "--job", job).stdout
    (slurm.folder / f"go-{job}").touch()
    slurm.finish(job)

    assert ranks_saved(slurm, job, "n2") == {2, 3}


def test_the_relay_is_added_once_and_a_job_or_a_step_can_opt_out(slurm, either_way):
    show = "srun -N1 -n1 sh -c 'echo $LD_PRELOAD,$NRT_TRACE_TYPES'"
    steps = f"{show}\nNRT_TRACE=off {show}\nLD_PRELOAD=libm.so.6 NRT_TRACE_TYPES=all {show}"
    traced, untraced = slurm.submit(steps), slurm.submit(show, "--export=ALL,NRT_TRACE=OFF")

    assert slurm.finish(traced).split() == [f"{RELAY},steps", ",steps", f"libm.so.6:{RELAY},all"]
    assert slurm.finish(untraced).split() == [","]


def test_a_hang_is_named_while_it_lasts_and_after_it_is_cancelled(slurm):
    job = start_hang(slurm)
    cancel(slurm, job)

    verdict = slurm.run("cat", f"saved/{job}/verdict.txt", user="alice").stdout
    assert re.search(r"(?i)rank 3\b", verdict) and "unseen" not in verdict
    with frozen(*slurm.daemons.values()):
        assert verdicts(diagnose(slurm, job, user="alice")) == HANG


def test_a_job_whose_rank_is_killed_fails_and_leaves_the_culprit(slurm):
    job = slurm.submit(TRAIN.replace("srun", "srun --wait=3") + " 1", "--ntasks-per-node=2")
    wait_for(lambda: len(list(slurm.folder.glob(f"ranks-{job}/done-*"))) == 4, "the healthy steps")
    producers = json.loads(slurm.nodes["n1"].run("nrt-tracectl", "status", "--format=json").stdout)["producers"]
    os.kill(next(each["pid"] for each in producers if (each["job_id"], each["rank"]) == (job, 1)), signal.SIGKILL)
    slurm.finish(job)

    assert "JobState=FAILED" in slurm.run("scontrol", "show", "job", job).stdout
    assert re.search(r"(?i)rank 1\b", (slurm.saved / job / "verdict.txt").read_text())
    assert [culprits for _, culprits, _, _ in verdicts(diagnose(slurm, job))] == [[1]]


def test_a_job_sees_itself_alone(slurm):
    hung = start_hang(slurm)
    healthy = slurm.submit(TRAIN, "--ntasks-per-node=2", user="bob")
    slurm.finish(healthy)

    assert verdicts(diagnose(slurm, healthy, user="bob")) == []
    assert set(re.findall(r'"job_id":"(\w+)"', (slurm.saved / healthy / "n1.json").read_text())) == {healthy}
    assert "Permission denied" in diagnose(slurm, healthy, user="alice", status=1).stderr
    assert "nrt-trace" in diagnose(slurm, hung, user="bob", status=1).stderr


@pytest.mark.parametrize(
    "owner, stuck, reason",
    [("olga", "slurmd", "it gave no answer within 3 s"), ("alice", "daemons", "nrt-tracectl: the daemon")],
    ids=["srun", "ssh"],
)
def test_a_node_that_does_not_answer_is_unseen(slurm, owner, stuck, reason):
    job = start_hang(slurm, owner)

    with frozen(getattr(slurm, stuck)["n2"]):
        result = diagnose(slurm, job, "--timeout=3")

    assert result.stderr.startswith(f"nrt-slurm-diagnose: n2 is unseen: {reason}")
    ((kind, culprits, waiting, unseen),) = verdicts(result)
    assert (kind, waiting, unseen) == ("hang", [0, 1], [2, 3]) and not {0, 1} & set(culprits)


def test_the_epilog_does_without_a_node_until_it_comes(slurm):
    job = start_hang(slurm)
    verdict = slurm.saved / job / "verdict.txt"

    with frozen(slurm.slurmd["n2"]):
        slurm.run("scancel", job)
        wait_for(verdict.exists, "the first verdict")
        assert "n2 is unseen: it has saved no snapshot" in verdict.read_text()

    slurm.finish(job)
    assert "unseen" not in verdict.read_text()


def test_a_job_that_never_used_neuron_leaves_no_verdict(slurm):
    slurm.finish(job := slurm.submit("exit 1"))
    assert {path.name for path in (slurm.saved / job).glob("[!.]*")} == {"n1.json", "n2.json", "nodes"}

    job = slurm.submit("touch began-$SLURM_JOB_ID; sleep 600")
    wait_for((slurm.folder / f"began-{job}").exists, "the job to begin")
    with frozen(slurm.slurmd["n2"]):
        slurm.run("scancel", job)
        wait_for((slurm.saved / job / "verdict.txt").exists, "the verdict that n2 is unseen")
    slurm.finish(job)
    assert not (slurm.saved / job / "verdict.txt").exists()


def test_a_frozen_daemon_or_a_missing_folder_drains_no_node(slurm):
    with frozen(slurm.daemons["n2"]):
        slurm.finish(job := slurm.submit("exit 1"))
    assert "n2 is unseen" in (slurm.saved / job / "verdict.txt").read_text()

    away = slurm.saved.rename(slurm.folder / "away")
    slurm.finish(slurm.submit("exit 1"))
    away.rename(slurm.saved)
    assert slurm.run("sinfo", "--list-reasons", "--noheader").stdout == ""


def test_each_run_of_a_requeued_job_is_kept(slurm):
    job = start_hang(slurm)
    slurm.run("scontrol", "requeue", job)
    wait_for((slurm.saved / job / "verdict.txt").exists)
    first = (slurm.saved / job / "verdict.txt").read_text()

    # Slurm waits two minutes before the second run, so its epilogs are called as it would call them.
    owner = f"SLURM_JOB_UID={slurm.run('id', '-u', 'alice').stdout.strip()}", "SLURM_JOB_GID=100"
    facts = f"SLURM_JOB_ID={job}", "SLURM_NODELIST=n1", "SLURMD_NODENAME=n1", *owner
    slurm.nodes["n1"].run("env", *facts, "/usr/local/share/nrt-trace/slurm/epilog")

    assert (slurm.saved / job / "verdict.txt").read_text() == first
    assert {"n1.json", "nodes", "verdict.txt"} <= set(os.listdir(slurm.saved / f"{job}.1"))


def test_old_runs_are_removed_and_nothing_else(slurm):
    slurm.finish(old := slurm.submit("true"))
    (slurm.saved / "2020").mkdir()
    for path in slurm.saved / old / "nodes", slurm.saved / "2020", slurm.saved / ".cleaned":
        os.utime(path, (0, 0), follow_symlinks=False)

    slurm.finish(new := slurm.submit("true"))

    assert [(slurm.saved / name).exists() for name in (old, "2020", new)] == [False, True, True]


def test_the_documented_forms_for_clush_and_ssh(slurm):
    job = start_hang(slurm)
    section = (SOURCE / "docs/how-to/slurm.md").read_text().split("## Without Slurm's commands")[1]
    clush, ssh = re.findall(r"(?m)(?:^    .*\n)+", section)

    for form, nodes in (clush, "n[1-2]"), (ssh, "n1 n2"):
        script = form.replace("diagnose", f"diagnose --format=json --job {job}")
        assert verdicts(slurm.run("env", f"nodes={nodes}", "bash", "-ec", script, user="olga")) == HANG


@pytest.mark.parametrize(
    "arguments, status, words",
    [(["999"], 1, "remembers"), (["../1"], 2, "job id"), ([], 2, "job id"), (["--timeout=x", "1"], 2, "seconds")],
)
def test_a_mistake_is_named(slurm, arguments, status, words):
    assert words in slurm.run("nrt-slurm-diagnose", *arguments, status=status).stderr
