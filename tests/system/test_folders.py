# SPDX-License-Identifier: Apache-2.0
"""The history and the spool in folders that are removed, read-only or on a small disk. All jobs are simulated."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import START, Daemon, ctl, record, wait_for
from ranks import job


class Disk:
    """A tmpfs in a mount namespace of its own, which lasts as long as one process."""

    def __init__(self, path, size, cleanup):
        path.mkdir()
        script = f'mount -t tmpfs -o size={size} tmpfs "$0" && echo && exec cat'
        command = ["unshare", "-rm", "sh", "-c", script, path]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        cleanup.enter_context(holder)
        if not holder.stdout.readline():
            pytest.skip("needs a mount namespace")
        self.path, self.cleanup = path, cleanup
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.outside = Path(f"/proc/{holder.pid}/root{path}")

    def remount(self, mode):
        command = ["mount", "--options-mode=ignore", "-o", f"remount,bind,{mode}", self.path]
        subprocess.run([*self.enter, *command], check=True)

    def start_daemon(self, **settings):
        daemon = Daemon(self.path.parent, SpoolDirectory=self.path, HistoryDirectory=self.path / "history", **settings)
        daemon.command[:0] = self.enter
        self.cleanup.callback(daemon.stop)
        return daemon.start()

    def fill(self):
        with pytest.raises(OSError), (self.outside / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))


@pytest.fixture
def disk(folder, cleanup):
    return Disk(folder / "disk", "1M", cleanup)


def failing(daemon):
    daemon.ask("history")
    status, metrics = daemon.status(), ctl("metrics").stdout.decode()
    return {name: status[name]["error"] for name in re.findall(r'folder_failing{folder="(\w+)"} 1', metrics)}


def run_job(daemon, start_producer, hours_ago, steps=20, **changes):
    """Returns the time at which it began."""
    (rank,) = job(1, steps, time.time_ns() - int(hours_ago * 3600e9), **changes)
    rank.write(start_producer(events=16384)).exit()
    wait_for(lambda: "live" not in daemon.states())
    daemon.ask("history")
    return rank.base


def crash(start_producer, job_id):
    producer = start_producer(env=os.environ | {"NRT_TRACE_JOB": job_id})
    producer.write(record("nrt_execute", START, time_ns=time.time_ns()))
    producer.kill()


def report(verb, history):
    """It is copied, since a path through /proc does not survive realpath()."""
    copy = Path(os.environ["NRT_TRACE_DIR"], f"copy-{time.monotonic_ns()}")
    subprocess.run(["cp", "-r", history, copy], stderr=sys.stdout, check=False)
    return json.loads(ctl(verb, "--format=json", copy).stdout)


def test_read_only_folders_stop_nothing_and_show(disk, start_producer):
    disk.remount("ro")
    daemon = disk.start_daemon(SpoolEvents="no")
    run_job(daemon, start_producer, 1)

    wait_for(lambda: failing(daemon) == {"history": "Read-only file system", "spool": "Read-only file system"})
    assert len(daemon.fetch()) == 240 and daemon.counter("history_failures") > 0
    assert f"HistoryDirectory={disk.path}/history: Read-only file system".encode() in ctl("status").stdout

    disk.remount("rw")
    wait_for(lambda: failing(daemon) == {})
    run_job(daemon, start_producer, 0.5), crash(start_producer, "a")
    wait_for(lambda: list(disk.outside.glob("evidence-*")))
    stored = report("history", disk.outside / "history")
    assert stored["jobs"][0]["executions"] == 20 and "Read-only" in stored["gaps"][0]["message"]


def test_removed_folders_are_made_again(folder, start_daemon, start_producer):
    spool = folder / "spool"
    daemon = start_daemon(SpoolDirectory=spool, HistoryDirectory=spool / "history", SpoolFileAge="50ms")
    run_job(daemon, start_producer, 2)
    wait_for(lambda: daemon.cursor("@spool")["read"] == 240)

    shutil.rmtree(spool)
    run_job(daemon, start_producer, 1), crash(start_producer, "a")

    wait_for(lambda: list(spool.glob("evidence-*")) and list(spool.glob("trace-*")) and failing(daemon) == {})
    stored = report("history", spool / "history")
    assert stored["jobs"][0]["executions"] == 20 and "removed" in stored["gaps"][0]["message"]
    second = subprocess.run(Daemon(folder / "other", HistoryDirectory=spool / "history").command, capture_output=True)
    assert b"another daemon" in second.stderr


def test_on_a_small_disk_the_oldest_go(disk, start_producer):
    daemon = disk.start_daemon(SpoolEvents="no")
    starts = [run_job(daemon, start_producer, 12 - 2 * n, 100, gap=lambda rank, step: 60000) for n in range(6)]

    stored = report("executions", disk.outside / "history")["executions"]
    assert sum(row["start_ns"] > starts[-1] for row in stored) == 100
    assert 100 < len(list(disk.outside.glob("history/*/*/executions-*"))) < 256
    whole = report("history", disk.outside / "history")
    assert sum(each["executions"] for each in whole["jobs"]) == 600 and whole["gaps"] == [] and failing(daemon) == {}
    crash(start_producer, "a")
    wait_for(lambda: list(disk.outside.glob("evidence-*")))


def test_a_disk_that_another_fills_costs_little_that_is_old(disk, start_producer):
    daemon = disk.start_daemon(SpoolEvents="no")
    for day in range(1, 10):
        (disk.outside / f"evidence-2026010{day}T000000.000000000Z.u0-hang.json.zst").write_bytes(bytes(20000))
    run_job(daemon, start_producer, 100, 60, gap=lambda rank, step: 3600000)
    for _ in range(5):
        disk.fill()
        daemon.ask("history")
    disk.fill()

    crash(start_producer, "a")

    wait_for(lambda: list(disk.outside.glob("evidence-*-crash.*")))
    assert len(list(disk.outside.glob("evidence-*-hang.*"))) >= 6
    assert len(list(disk.outside.glob("history/*/*/rollups-*"))) >= 30


def test_on_a_small_disk_the_spool_keeps_the_latest_events(folder, cleanup, start_producer):
    disk = Disk(folder / "disk", "256K", cleanup)
    daemon = disk.start_daemon(SpoolFileAge="50ms")
    start_producer(events=2**17).emit(80000)

    wait_for(lambda: daemon.cursor("@spool")["read"] == 80000)

    paths = sorted(disk.outside.glob("trace-*"))
    first, last = (json.loads(subprocess.check_output(["zstdcat", path]))["events"] for path in (paths[1], paths[-1]))
    assert first[0]["id"] > 10000 and last[-1]["id"] == 80000
