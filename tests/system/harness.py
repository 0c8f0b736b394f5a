# SPDX-License-Identifier: Apache-2.0
"""Real daemons, clients and producers, each in a folder of the test's own."""

import json
import os
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NRT_TRACE_BUILD", SOURCE / "build")).resolve()
DATA = SOURCE / "tests/data"
CTL = BUILD / "nrt-tracectl"
DAEMON = BUILD / "nrt-traced"
# Only a failing test waits this long.
PATIENCE = int(os.environ.get("NRT_TRACE_PATIENCE", 60))
SANITIZED = "-fsanitize" in os.environ.get("CFLAGS", "")
EMPTY = b'{"events":[],"data_version":2}'
START, STOP, INSTANT = range(3)

TYPES = {
    row.split("\t")[1]: int(row.split("\t")[0])
    for row in (SOURCE / "common/event/event-types.tsv").read_text().splitlines()[1:]
}


def wait_for(condition, what="the condition"):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def record(type_name="generic", phase=INSTANT, *, nc=0, id=1, tracking_id=None, time_ns=1, thread=1, data=b""):
    """The 112 bytes of a struct nrtt_event."""
    code = TYPES.get(type_name, type_name)
    tracking_id = id if tracking_id is None else tracking_id
    return struct.pack("<I4xQQQQQ40sII16x", code, thread, id, id, tracking_id, time_ns, data, phase, nc)


def ctl(*arguments, status=0, **options):
    """Runs nrt-tracectl, and checks its exit status unless that is None."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": PATIENCE, **options}
    result = subprocess.run([CTL, *map(str, arguments)], check=False, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def assert_exact(account):
    assert account["written"] == account["read"] + account["lost"] + account["invalid"] + account["unread"]


def ids(events):
    return [event["id"] for event in events]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Client:
    """A reader's connection."""

    def __init__(self, folder, name="client.sock"):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(folder / name))
        self.pending = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, command, **keys):
        self.socket.sendall(json.dumps({"command": command, **keys}).encode() + b"\0")

    def receive_bytes(self):
        parts = [self.pending]
        while b"\0" not in parts[-1]:
            parts.append(self.socket.recv(1 << 20))
            if not parts[-1]:
                raise EOFError("the daemon hung up")
        reply, _, self.pending = b"".join(parts).partition(b"\0")
        return reply

    def receive(self):
        return json.loads(self.receive_bytes())

    def ask(self, command, **keys):
        self.send(command, **keys)
        return self.receive()


class Daemon:
    """nrt-traced, with settings in place of a configuration file."""

    def __init__(self, folder, config=os.devnull, **settings):
        self.folder = folder
        self.log_path = folder / "daemon.log"
        self.command = [DAEMON, "--runtime-dir", folder, "--config", config]
        self.command += [f"--set={key}={value}" for key, value in settings.items()]
        self.process = None

    def start(self, **options):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(self.command, stderr=log, **options)
        wait_for(self.answers, "the daemon to start")
        return self

    def answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.status()
        except (FileNotFoundError, ConnectionError, EOFError):
            return None

    def stop(self):
        """Under the sanitizers, a leak shows here as a failure."""
        if self.process and self.process.returncode is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def connect(self):
        return Client(self.folder)

    def ask(self, command, **keys):
        with self.connect() as client:
            return client.ask(command, **keys)

    def fetch(self, **keys):
        reply = self.ask("fetch", **keys)
        assert "events" in reply, reply
        return reply["events"]

    def status(self):
        return self.ask("status")

    def cursor(self, name="default"):
        """Its account, which must add up."""
        (account,) = [cursor for cursor in self.ask("cursors")["cursors"] if cursor["name"] == name]
        assert_exact(account)
        return account

    def counter(self, name):
        return self.status()["counters"][name]

    def states(self):
        return [producer["state"] for producer in self.status()["producers"]]

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def proc_status(self, key):
        """A number from /proc/PID/status."""
        rows = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(row.split()[1]) for row in rows if row.startswith(key + ":"))


class Producer:
    """A process that uses the public library as tests/system/driver.c is told to."""

    def __init__(self, cores=1, events=1024, program="driver", **options):
        self.process = subprocess.Popen(
            [BUILD / "tests/system" / program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )
        self.pid = self.process.pid
        self.opened = self.call("open", cores, events)

    def send(self, *words, payload=b""):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n" + payload)
        self.process.stdin.flush()

    def call(self, *words, payload=b""):
        self.send(*words, payload=payload)
        return int(self.process.stdout.readline())

    def emit(self, count, core=0):
        return self.call("emit", count, core)

    def write(self, *records):
        payload = b"".join(records)
        return self.call("write", len(payload), payload=payload)

    def intern(self, name):
        payload = name.encode() if isinstance(name, str) else name
        return self.call("intern", len(payload), payload=payload)

    def exit(self):
        self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0

    def kill(self):
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate()
