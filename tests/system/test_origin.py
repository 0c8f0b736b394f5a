# SPDX-License-Identifier: Apache-2.0
"""What a producer says of its job, and what the daemon adds."""

import json
import os
import re
import shlex
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import programs
import pytest
import ranks
from harness import BUILD, DAEMON, START, ctl, record, wait_for

TORCHRUN = {"TORCHELASTIC_RUN_ID": "run", "NEURON_RT_ROOT_COMM_ID": "node:62182"}
CASES = [
    ({}, {"job_id": None, "rank": None, "world_size": None, "restart": 0, "pod": None, "first_core": None}),
    ({**TORCHRUN, "SLURM_JOB_ID": "17", "NRT_TRACE_JOB": "mine"}, {"job_id": "mine"}),
    ({**TORCHRUN, "SLURM_JOB_ID": "17", "SLURM_STEP_ID": "2", "NRT_TRACE_JOB": ""}, {"job_id": "17", "job_step": "2"}),
    (TORCHRUN, {"job_id": "run"}),
    ({**TORCHRUN, "TORCHELASTIC_RUN_ID": "none"}, {"job_id": "node:62182"}),
    ({"RANK": "0", "WORLD_SIZE": "8", "NEURON_RT_VISIBLE_CORES": "4-5"}, {"rank": 0, "world_size": 8, "first_core": 4}),
    ({"SLURM_PROCID": "1", "SLURM_NTASKS": "2"}, {"rank": None, "world_size": None}),
    ({"RANK": "-3", "WORLD_SIZE": "99999999999"}, {"rank": None, "world_size": None}),
    ({"NEURON_PJRT_PROCESSES_NUM_DEVICES": "32,32"}, {"world_size": 64}),
    ({"NEURON_PJRT_PROCESSES_NUM_DEVICES": "32,x", "WORLD_SIZE": "2"}, {"world_size": 2}),
    ({"TORCHELASTIC_RESTART_COUNT": "2", "SLURM_RESTART_COUNT": "1"}, {"restart": 3}),
    ({"POD_NAME": "worker-0", "POD_NAMESPACE": "ml"}, {"pod": "worker-0", "namespace": "ml"}),
    ({"KUBERNETES_SERVICE_HOST": "127.0.0.1", "POD_NAMESPACE": "ml"}, {"pod": socket.gethostname()}),
    ({"NRT_TRACE_JOB": "x" * 500}, {"job_id": "x" * 127}),
]


def only(daemon):
    (producer,) = daemon.status()["producers"]
    return producer


def test_the_environment_gives_the_identity(daemon, start_producer):
    for environment, expected in CASES:
        start_producer(env={**os.environ, **environment})
        found = daemon.status()["producers"][-1]
        assert {key: found[key] for key in expected} == expected, environment


SERVER = "import subprocess, sys; [subprocess.run(sys.argv[1], input=b'open 1 1024\\n') for _ in range(2)]"


def test_jobs_with_the_default_address_get_ids_of_their_own(daemon, monkeypatch):
    driver, seen = BUILD / "tests/system/driver", []

    def ids(script, **environment):
        """Those that the script's processes got, numbered by first appearance in the whole test."""
        before = len(daemon.states())
        subprocess.run(["sh", "-c", f"{script}; :"], env=os.environ | environment, check=True)
        found = [producer["job_id"] for producer in daemon.status()["producers"][before:]]
        seen.extend(each for each in dict.fromkeys(found) if each not in seen)
        return [seen.index(each) for each in found]

    monkeypatch.setenv("NEURON_RT_ROOT_COMM_ID", "localhost:61234")
    server, alone = shlex.join([sys.executable, "-c", SERVER, str(driver)]), f"echo open 1 1024 | {driver}"
    assert ids(f"{server}; {server}") == [0, 0, 1, 1]
    assert ids(f"{alone}; {alone}") == [2, 3]
    assert ids(f"{alone}; {alone}", WORLD_SIZE="2") == [4, 4]
    wrapped = f"sh -c '{alone}; :'; sh -c '{alone}; :'"
    for number, master in (5, "localhost"), (7, "node0"):
        for port in 0, 1:
            assert ids(wrapped, WORLD_SIZE="2", MASTER_ADDR=master, MASTER_PORT=f"2950{port}") == [number + port] * 2
    master = {"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": "29500"}
    rank = "TORCHELASTIC_ERROR_FILE=/attempt_x/none_{}/error.json sh -c '%s; :'" % alone
    runs = "; ".join(map(rank.format, ["a/attempt_0/0", "a/attempt_1/1", "b/attempt_0/0"]))
    assert ids(runs, **master, GROUP_WORLD_SIZE="1") == [9, 9, 10]
    assert ids(runs, **master, GROUP_WORLD_SIZE="2") == [5, 5, 5]
    assert all(re.fullmatch(r"localhost:61234\.[0-9a-f]{12}", each) for each in seen)
    assert len(json.loads(ctl("snapshot", "--brief", "--job=localhost:61234").stdout)["processes"]) == 22


@pytest.mark.parametrize("setting", ["", "trn-7"])
def test_the_daemon_adds_host_and_boot(start_daemon, start_producer, setting):
    daemon = start_daemon(HostName=setting)
    start_producer()
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
    assert (only(daemon)["host"], only(daemon)["boot"]) == (setting or socket.gethostname(), boot)


def test_the_origin_is_text_in_the_table_and_the_log(daemon, start_producer):
    producer = start_producer(env={**os.environ, "NRT_TRACE_JOB": "a\x1b[2J\nb", "RANK": "3"})
    assert only(daemon)["process_state"] == "live"
    producer.kill()
    wait_for(lambda: only(daemon)["process_state"] == "died")
    assert f"(pid {producer.pid}, rank 3, job a\\x1b[2J\\x0ab) has exited" in daemon.log()
    assert [rb"a\x1b[2J\x0ab", b"3"] == ctl("status").stdout.splitlines()[3].split()[-2:]


def test_the_world_size_outlives_the_ring(daemon, start_producer):
    producer = start_producer(env={**os.environ, "WORLD_SIZE": "2"})
    for count in 64, 8:
        producer.write(record("nrt_load_collectives", START, data=struct.pack("<II", 0, count)))
    producer.emit(5000)
    assert only(daemon)["world_size"] == 64


def test_the_relay_notes_when_its_capture_was_away(daemon, folder):
    def note(_):
        wait_for(daemon.states)
        files = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
        (rings,) = [fd for fd in files if fd.exists() and os.readlink(fd).startswith("/memfd:nrt-trace ")]
        with rings.open("rb") as file:
            seen.append((struct.unpack("<1288xQ", file.read(1296))[0], time.time_ns()))

    seen = []
    programs.run(folder, "load init pause inspect pause close pause", paused=note)
    (never, before), (profiled, after), (closed, _) = seen
    assert never == 0 and before < profiled < after and closed == 2**64 - 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can have a /run of its own")
def test_the_journal_has_the_origin_in_fields(folder, cleanup, start_producer):
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    (folder / "run/systemd/journal").mkdir(parents=True)
    journal = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    journal.bind(str(folder / "run/systemd/journal/socket")), journal.settimeout(60)
    script = 'mount --bind "$0/run" /run && JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr) exec "$1" --config /dev/null'
    daemon = subprocess.Popen(["unshare", "--mount", "sh", "-c", script, folder, DAEMON], stderr=subprocess.DEVNULL)
    cleanup.callback(daemon.wait), cleanup.callback(daemon.kill)
    assert b"NRT_TRACE_EVENT=started" in journal.recv(9999)
    start_producer(env={**os.environ, "SLURM_JOB_ID": "17", "RANK": "3", "POD_NAME": "p"})
    assert {b"NRT_TRACE_JOB_ID=17", b"NRT_TRACE_RANK=3", b"NRT_TRACE_POD=p"} < set(journal.recv(9999).split(b"\n"))


@pytest.mark.parametrize("other", [{"uid": 2}, {"namespace": "b"}, {"job_id": "k"}])
def test_an_execution_is_compared_with_its_own_job(other):
    origin = {"job_id": "j", "namespace": "a", "uid": 1}
    quick = ranks.run([ranks.Rank(0, **origin)], steps=60)
    slow = ranks.run([ranks.Rank(1, **origin | other)], steps=20, work=lambda rank, step: 80)

    rows = json.loads(ctl("executions", "--slowest=5", "--format=json", "-", input=ranks.snapshot(quick + slow)).stdout)
    assert [row["reason"] for row in rows["executions"]] == ["as usual"] * 5
