# SPDX-License-Identifier: Apache-2.0
"""--job chooses the same job in every report, from every kind of input. All jobs are simulated."""

import csv
import io
import json
import os
import re

import pytest
from harness import ctl, wait_for
from ranks import plain, snapshot
from server import Server

REPORTS = {
    "summary": ["summary", "--format=json"],
    "csv": ["export", "--format=csv"],
    "perfetto": ["export"],
    "tree": ["tree", "--format=folded"],
    "stalls": ["stalls", "--format=json"],
    "executions": ["executions", "--format=csv"],
}


def servers():
    ours = Server(0, job_id="47.0").serve(12, "ours.neff").call("nrt_tensor_read", 400)
    return ours, Server(1, job_id="4711").serve(9, "theirs.neff", load=2).call("nrt_tensor_free", 400)


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_job_of_a_snapshot_reads_as_if_it_were_alone(folder, report):
    ours, theirs = servers()
    (folder / "both.json").write_bytes(snapshot([ours, theirs], after=100))

    alone = ctl(*report, "-", input=snapshot([ours], after=100)).stdout

    assert ctl(*report, "--job=47", folder / "both.json").stdout == alone != ctl(*report, folder / "both.json").stdout
    assert ctl(*report, "--job=47", "-", input=(folder / "both.json").read_bytes()).stdout == alone
    assert b"no process belongs to the job 4" in ctl(*report, "--job=4", folder / "both.json").stderr


def test_the_daemon_and_its_spool(start_daemon, folder):
    def spans(*arguments):
        rows = csv.DictReader(io.StringIO(ctl("export", "--format=csv", *arguments).stdout.decode()))
        return sorted((row["pid"], row["name"], row["start_ns"]) for row in rows)

    daemon = start_daemon(SpoolDirectory=folder / "spool", SpoolFileSize="16K")
    for job in "a", "b":
        ctl("simulate", "--processes=1", "--executions=5", "--rate=1000", env=os.environ | {"NRT_TRACE_JOB": job})
    wait_for(lambda: daemon.states() == ["exited"] * 2)
    (pid,) = (each["pid"] for each in daemon.status()["producers"] if each["job_id"] == "b")
    live = spans("--job=b")
    assert live == spans(f"--pid={pid}") and len(live) == len(spans()) / 2
    daemon.stop()

    assert spans("--job=b", folder / "spool") == live


def test_a_spool_file_is_read_twice_which_a_pipe_does_not_allow(folder):
    parts = json.loads(snapshot(servers()))
    spool = {"spool": parts["snapshot"], "events": parts["events"], "processes": parts["processes"], "data_version": 2}
    (folder / "spool.json").write_text(json.dumps(spool))

    tree = ctl("tree", "--job=47", folder / "spool.json").stdout

    assert tree == ctl("tree", "--pid=9000", folder / "spool.json").stdout != ctl("tree", folder / "spool.json").stdout
    piped = ctl("tree", "--job=47", "-", input=json.dumps(spool).encode(), status=1)
    assert b"not through a pipe" in piped.stderr


def test_snapshots_with_sorted_keys_whose_hosts_have_the_same_pids(folder):
    for host, job in ("a", "47"), ("b", "48"):
        parts = json.loads(snapshot([Server(job_id=job).serve(5, f"{job}.neff", idle=int(job))], host=host))
        (folder / f"{host}.json").write_text(json.dumps(parts, sort_keys=True, indent=1))
    paths = folder / "a.json", folder / "b.json"

    for given in paths, paths[1:]:
        assert ctl("tree", "--job=48", *given).stdout == ctl("tree", paths[1]).stdout


def test_what_names_no_job_is_in_none():
    result = ctl("summary", "--format=json", "--job=47", "-", input=plain(servers()))

    assert json.loads(result.stdout)["cores"] == [] and b"events whose job no input names" in result.stderr
    assert b"cost events name no job" in ctl("tree", "--costs", "--job=47", status=2).stderr


def test_import_takes_one_job(daemon):
    ctl("import", "--job=4711", "-", input=snapshot(servers()))

    assert [each["job_id"] for each in daemon.status()["producers"]] == ["4711"]


def test_top_shows_the_job_that_status_does(daemon):
    def jobs(*arguments):
        return sorted(line.split()[-1] for line in ctl("top", "--interval=50ms", *arguments).stdout.splitlines()[3:])

    names = [b"llama-serving-7d9c5b-blue", b"llama-serving-7d9c5b-green"]
    for name in names:
        ctl("simulate", "--processes=1", "--executions=2", "--rate=1000", env=os.environb | {b"NRT_TRACE_JOB": name})

    wait_for(lambda: jobs() == names)
    assert all(name in ctl("status").stdout for name in names) and jobs(f"--job={names[1].decode()}") == names[1:]
    assert b"No process of the job llama has" in ctl("top", "--interval=50ms", "--job=llama").stdout


def test_top_is_in_the_order_of_ranks(daemon):
    ctl("simulate", "--processes=12", "--executions=2", "--rate=1000")

    def ranks():
        return [int(line.split()[0]) for line in ctl("top", "--interval=50ms").stdout.splitlines()[3:]]

    wait_for(lambda: len(ranks()) == 12)
    assert ranks() == list(range(12))


def test_status_and_metrics_take_one_job(daemon):
    ctl("import", "-", input=snapshot(servers()))
    wait_for(lambda: daemon.states() == ["exited"] * 2)

    for verb, key in ("status", "producers"), ("metrics", "processes"):
        assert [each["job_id"] for each in json.loads(ctl(verb, "--format=json", "--job=47").stdout)[key]] == ["47.0"]
    assert set(re.findall(rb'job_id="(.*?)"', ctl("metrics", "--job=4711").stdout)) == {b"4711"}
    assert set(re.findall(rb'job_id="(.*?)"', ctl("metrics").stdout)) == {b"47.0", b"4711"}
    assert b"no process belongs to the job 4" in ctl("status", "--job=4").stderr
