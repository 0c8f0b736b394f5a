# SPDX-License-Identifier: Apache-2.0
"""Usage and samples in brief snapshots and in history, with real Python processes. With -s, it prints the sizes."""

import json
import os
import sys
import time
from pathlib import Path

import pytest
from harness import ctl, wait_for
from slowing import SlowJob
from stacks import LIBNRT, Rank
from usage import slices_of

SCRIPT = Path(__file__).with_name("wandering.py")
SECONDS = int(os.environ.get("NRT_TRACE_SECONDS", 20))
RANKS = int(os.environ.get("NRT_TRACE_RANKS", 128))


@pytest.mark.parametrize("fault", ["augment", "cpu_quota"])
def test_a_history_and_a_brief_snapshot_say_why(fault, tmp_path):
    for version in "", "cpu":
        (tmp_path / version).mkdir(exist_ok=True)
    (tmp_path / "cpu.stat").write_text("nr_periods 1\nnr_throttled 0\nthrottled_usec 0\n")
    (tmp_path / "cpu/cpu.stat").symlink_to(tmp_path / "cpu.stat")
    variables = {"CPU_STAT": tmp_path / "cpu.stat", "NRT_TRACE_CGROUP_DIR": tmp_path, "HEALTHY": 150, "SLOW": 120}
    culprit = "all" if fault == "cpu_quota" else 1
    settings = {"HistoryDirectory": tmp_path / "history"}
    with SlowJob(fault, 1 if culprit == "all" else 2, culprit, 0.8, settings, **variables) as job:
        job.run()
        ctl("snapshot", "--brief", "-o", tmp_path / "brief.json", env=job.environment)
        job.daemon.stop()
        for name in "history", "brief.json":
            mark, said = job.grade(job.diagnose(tmp_path / name))
            print(name, mark, said)
            assert mark in ("right", "seems right"), said


def test_a_full_host_keeps_to_its_sizes(start_daemon, cleanup, folder):
    daemon = start_daemon(HistoryDirectory=folder / "history", DrainInterval="1s")
    variables = {"NRT_TRACE_JOB": "full", "NRT_TRACE_RING_SIZE": "4096"}
    variables |= {"NRT_TRACE_LIBNRT_RING_SIZE": "1024", "NRT_TRACE_POLL_INTERVAL": "1s"}
    Rank(cleanup, sys.executable, SCRIPT, LIBNRT, str(RANKS), env=os.environ | variables)
    wait_for(lambda: len(daemon.status()["producers"]) == RANKS)
    time.sleep(SECONDS)
    brief = ctl("snapshot", "--brief").stdout
    daemon.stop()

    document = json.loads(brief)
    stored = sum(path.stat().st_size for path in folder.glob("history/*/*/usage-*"))
    minutes = sum(each.ms for each in slices_of(document)) / RANKS / 60_000
    print(f"brief: {len(brief)} bytes, {len(slices_of(document))} slices")
    print(f"history: {stored / RANKS / minutes:.0f} bytes a process and minute")
    assert len(brief) <= 2**20 and 0 < stored <= 1024 * RANKS * (minutes + 1)
    for process in document["processes"]:
        slices = slices_of(document, producer=process["producer"])
        assert any(sample.stack for each in slices for sample in each.samples)
