# SPDX-License-Identifier: Apache-2.0
"""The package under real systemd. Only the guest of tests/vm/run runs these, in order."""

import csv
import json
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/test/test_guest.py").exists(), reason="these change the machine")

SETTINGS = Path("/etc/nrt-trace/nrt-traced.conf")
SPOOL = Path("/var/lib/nrt-trace")
SIMULATE = "nrt-tracectl simulate --processes 1 --executions 5"
CRASH = "nrt-tracectl simulate --processes 1 --scenario crash --rate 10 --executions 6 || true"


def bash(command, user=None):
    prefix = ["setpriv", f"--reuid={user}", "--regid=users", "--init-groups"] if user else []
    return [*prefix, "bash", "-c", command]


def shell(command, user=None, status=0):
    result = subprocess.run(bash(command, user), capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stdout + result.stderr
    return (result.stderr if status else result.stdout).strip()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, shell("journalctl -n 30 -u nrt-traced")
        time.sleep(0.5)
    return result


def unit(name):
    return shell(f"systemctl show --value --property={name} nrt-traced.service")


def status():
    return json.loads(shell("nrt-tracectl status --format json"))


def fetch(flags=""):
    return json.loads(shell(f"nrt-tracectl fetch {flags}"))["events"]


def report(arguments, user=None):
    return json.loads(shell(f"nrt-tracectl {arguments} --format json", user))


def doctor(arguments="", user=None):
    checks = report(f"doctor {arguments}", user)["checks"]
    print(*(f"{user}: {check['name']}, {check['outcome']}: {check['detail']}" for check in checks), sep="\n")
    return {check["name"]: check["outcome"] for check in checks}


def journal(event):
    lines = shell(f"journalctl -o json NRT_TRACE_EVENT={event}").splitlines()
    return [json.loads(line) for line in lines]


def replace_daemon(command):
    before = unit("MainPID")
    shell(command)
    wait_for(lambda: unit("MainPID") not in (before, "0") and unit("ActiveState") == "active")


class Job:
    """A workload under the relay, with the stand-in libnrt."""

    def __init__(self):
        command = "setpriv --reuid=nobody env LD_LIBRARY_PATH=/test nrt-tracectl run -- /test/job".split()
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.ask("init") == 0

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def end(self):
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0


def what_is_stored(job):
    """Read from the files alone, in terms that both releases have."""
    (evidence,) = SPOOL.glob("evidence-*Z-crash.json.zst")
    rows = csv.DictReader(shell(f"nrt-tracectl executions --job {job} --format csv {SPOOL}/history").splitlines())
    return {
        "executions": [(row["pid"], row["exec_id"], row["start_ns"], row["total_ns"]) for row in rows],
        "incidents": [each["kind"] for each in report(f"history --job {job} {SPOOL}/history")["incidents"]],
        "findings": [(it["kind"], it["culprits"]) for it in report(f"diagnose --job {job} {evidence}")["findings"]],
        "open spans": report(f"summary {evidence}")["unpaired_starts"],
    }


stored = {}


def test_the_last_release_stores_history_and_evidence():
    shell("dpkg -i /test/release/*.deb")
    shell(f"NRT_TRACE_JOB=old {CRASH}")
    wait_for(lambda: journal("evidence-saved"))
    shell("systemctl restart nrt-traced.service")

    stored.update(what_is_stored("old"))
    assert all(stored.values()), stored


def test_a_job_runs_through_the_upgrade_from_the_last_release():
    shell(SIMULATE)
    simulated = status()["producers"][-1]["pid"]
    ended = fetch(f"--peek --pid {simulated}")
    old, job = status()["version"], Job()
    made = job.ask("execute 20")
    wait_for(lambda: len(fetch(f"--peek --pid {job.process.pid}")) == made)
    before = fetch(f"--cursor reader --pid {job.process.pid} --max-events-per-nc 10")

    with subprocess.Popen("dpkg -i /test/*.deb 2>/tmp/complaints", shell=True) as upgrade:
        while upgrade.poll() is None:
            made += job.ask("execute 1")
            time.sleep(0.1)
    made += job.ask("execute 20")
    assert upgrade.returncode == 0 and status()["version"] != old
    assert "libnrt-trace-relay.so (deleted)" in Path(f"/proc/{job.process.pid}/maps").read_text()
    job.end()

    ids = [event["id"] for event in before + fetch(f"--cursor reader --pid {job.process.pid}")]
    assert len(ids) == len(set(ids)) == made
    assert fetch(f"--peek --pid {simulated}") == ended
    assert not any(status()["dropped"].values())
    assert status()["settings"]["SpoolDirectory"] == str(SPOOL)
    print(f"{made} events of the job came through the upgrade from {old}")


def test_what_the_last_release_stored_still_opens():
    assert what_is_stored("old") == stored


def test_the_upgrade_opens_the_users_socket_with_no_complaint():
    shell("useradd -N worker")
    shell(SIMULATE, user="worker")

    assert len(report("status", user="worker")["producers"]) == 1
    assert shell("systemctl is-enabled nrt-traced-user.socket") == "enabled"
    assert "fail" not in Path("/tmp/complaints").read_text().lower()
    assert "refusing" not in shell("journalctl -u nrt-traced-user.socket")


def test_installing_starts_the_service():
    shell("dpkg --purge nrt-trace libnrt-trace-dev libnrt-trace1 libnrt-sys-trace1")
    shell("userdel nrt-traced && groupdel nrt-trace && rm -rf /var/lib/nrt-trace /run/nrt-trace")

    shell("dpkg -i /test/*.deb")
    shell("useradd -N other && useradd -N -G nrt-trace watcher")

    assert unit("ActiveState") == "active"
    assert shell("stat -c '%n %G %a' /run/nrt-trace/*").splitlines() == [
        "/run/nrt-trace/client.sock nrt-trace 660",
        "/run/nrt-trace/producer.sock root 666",
        "/run/nrt-trace/user.sock root 666",
    ]
    assert shell(f"stat -c %U /proc/{unit('MainPID')}") == "nrt-traced"


@pytest.mark.parametrize(
    "command, user",
    [("nrt-tracectl status", None), ("nrt-tracectl status", "worker"), (SIMULATE, None)],
    ids=["client", "user", "producer"],
)
def test_each_socket_activates_it(command, user):
    shell("systemctl stop nrt-traced.service")
    assert unit("ActiveState") == "inactive"

    shell(command, user)
    wait_for(lambda: unit("ActiveState") == "active")


def test_any_user_produces_and_only_the_group_reads():
    fetch()
    shell(SIMULATE, user="worker")

    assert "nrt-trace" in shell("nrt-tracectl fetch", user="worker", status=1)
    assert json.loads(shell("nrt-tracectl snapshot --brief", user="worker"))["processes"]
    events = json.loads(shell("nrt-tracectl fetch", user="watcher"))["events"]
    producer = status()["producers"][-1]
    assert producer["uid"] == int(shell("id -u worker"))
    assert len(events) == producer["rings"][0]["written"] > 0
    assert journal("producer-attached")[-1]["NRT_TRACE_PID"] == str(producer["pid"])


@pytest.mark.parametrize(
    "command",
    [
        "systemctl kill --signal=KILL nrt-traced.service",
        "systemctl restart nrt-traced.service",
        "dpkg -i /test/nrt-trace_*.deb",
    ],
    ids=["kill", "restart", "upgrade"],
)
def test_dead_producers_and_cursors_survive(command):
    fetch(), fetch("--cursor archive")
    shell(SIMULATE, user="worker")
    events = fetch(f"--peek --pid {status()['producers'][-1]['pid']}")
    assert fetch("--max-events-per-nc 100") == events[:100]
    assert fetch("--cursor archive --max-events-per-nc 7") == events[:7]
    sockets = shell("stat -c '%i %z' /run/nrt-trace/*")

    replace_daemon(command)

    assert shell("stat -c '%i %z' /run/nrt-trace/*") == sockets
    assert fetch() == events[100:]
    assert fetch("--cursor archive") == events[7:]


def test_the_watchdog_replaces_a_frozen_daemon():
    held = fetch("--peek")

    replace_daemon("systemctl kill --signal=STOP nrt-traced.service")

    assert "Watchdog timeout" in shell("journalctl -u nrt-traced")
    assert fetch("--peek") == held


def test_a_crash_leaves_evidence_with_the_settings_as_shipped():
    shell(CRASH, user="worker")

    (path,) = wait_for(lambda: list(SPOOL.glob("evidence-*-crash.json.zst")))
    assert journal("crash") and not list(SPOOL.glob("trace-*"))
    assert json.loads(shell(f"nrt-tracectl summary --format json {path}", user="watcher"))["unpaired_starts"] > 0


def test_a_user_learns_where_their_python_job_hangs_and_no_other_user_does():
    command = "nrt-tracectl run -- python3 /test/demo-job.py /test/libnrt.so.1"
    script = f"cd $(mktemp -d) && NRT_TRACE_JOB=train exec {command}"
    with subprocess.Popen(bash(script, "worker"), start_new_session=True) as job:
        try:
            wait_for(lambda: "read_shard" in shell("nrt-tracectl diagnose --job train || true", user="worker"))
            (finding,) = report("diagnose --job train", user="worker")["findings"]
            print(finding["message"])
            assert (finding["kind"], finding["culprits"]) == ("hang", [2])
            assert "demo-job.py:" in finding["message"]
            assert "hang in job train" in shell("timeout 10 nrt-tracectl watch || true", user="worker")
            assert shell("timeout 5 nrt-tracectl watch || true", user="other") == ""
            assert "train" not in shell("nrt-tracectl snapshot && nrt-tracectl status", user="other")
            assert "denied" in shell(f"ls {SPOOL}", user="worker", status=2)
            assert doctor("--job train", user="worker")["pairs"] == "confirmed"
        finally:
            shell(f"kill -KILL -- -{job.pid}")


def test_the_doctor_finds_only_the_driver_missing():
    expected = dict.fromkeys(["daemon", "access", "relay", "history", "spool", "threads", "python"], "ok")

    for user in None, "watcher":
        assert doctor(user=user).items() >= (expected | {"driver": "limited"}).items()
    assert doctor(user="other").items() >= {"daemon": "ok", "access": "limited", "relay": "ok"}.items()


def test_masking_the_users_socket_keeps_reading_to_the_group():
    replace_daemon("systemctl mask --now nrt-traced-user.socket && systemctl restart nrt-traced.service")

    assert "nrt-trace" in shell("nrt-tracectl status", user="worker", status=1)
    assert report("status", user="watcher")["producers"]
    replace_daemon("systemctl unmask nrt-traced-user.socket && systemctl restart nrt-traced.service")
    assert report("status", user="worker")["producers"]


def test_a_bad_setting_fails_the_reload_and_names_its_line():
    before = unit("MainPID")
    SETTINGS.write_text("[Daemon]\nDrainInterval=soon\n")

    shell("systemctl reload nrt-traced.service", status=1)

    wait_for(lambda: "nrt-traced.conf:2" in shell("journalctl -u nrt-traced"))
    assert status()["pid"] == int(before)


def test_the_spool_and_the_listener_work_in_the_sandbox():
    SETTINGS.write_text(f"[Daemon]\nSpoolDirectory={SPOOL}\nSpoolFileAge=1s\nMetricsListen=9464\n")
    shell("systemctl reload nrt-traced.service")
    wait_for(lambda: journal("reloaded"))
    shell(SIMULATE, user="worker")
    pid = status()["producers"][-1]["pid"]
    events = fetch(f"--peek --pid {pid}")

    def spooled():
        files = (json.loads(shell(f"zstdcat {path}", user="watcher")) for path in sorted(SPOOL.glob("trace-*.zst")))
        return [event["id"] for file in files for event in file["events"] if event["pid"] == pid]

    wait_for(lambda: spooled() == [event["id"] for event in events])
    lines = urllib.request.urlopen("http://127.0.0.1:9464/metrics").read().decode().splitlines()
    (line,) = [line for line in lines if line.startswith("nrt_trace_executions_total") and f'pid="{pid}"' in line]
    assert line.endswith(" 5")


def test_the_sandbox_shows_the_boot_id():
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")

    assert f'"boot":"{boot}"' in shell("nrt-tracectl snapshot --brief")


def test_the_rest_of_the_package_is_in_place():
    source = "/usr/share/doc/libnrt-trace-dev/examples/producer.c"
    fetch()
    shell(f"cd /tmp && cc {source} $(pkg-config --cflags --libs nrt-trace) && ./a.out", user="worker")

    assert fetch()[0]["data"]["model_name"] == "file.neff"
    assert "libnrt-trace-relay.so" in shell("nrt-tracectl run -- cat /proc/self/maps", user="worker")
    assert "Usage" in shell("nrt-slurm-watch --help && nrt-slurm-diagnose --help", user="worker")
    assert "SpoolDirectory" in shell("man nrt-traced.conf")


def test_purging_stops_everything():
    shell("dpkg --purge nrt-trace")

    assert shell("systemctl list-units --no-legend --state=active 'nrt-traced*'") == ""
    assert not SETTINGS.exists()
