# SPDX-License-Identifier: Apache-2.0
"""What a row works with: programs, input files, daemons and interleaved rounds.

A row is a function in a file of rows/, marked @row. It takes a Bench and yields the results of results.py.
Nothing lists the rows: a new file is found, and its results reach the tables, the chart and the README.
"""

import functools
import hashlib
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, SOURCE, Daemon

HERE = Path(__file__).resolve().parent
ROWS = {}
# A median needs this many, however late it is.
ROUNDS_MIN = 3
ROUNDS_USUAL = 5
RELEASE, RELEASE_COMMIT = "1.1.0", "47d5ffd"


def row(function):
    ROWS[function.__name__.replace("_", "-")] = function
    return function


def output(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, **options).stdout


def timed(*command):
    """A contestant that runs a program, which prints its nanoseconds an event."""
    return lambda: float(output(*command))


def digest(*command):
    return hashlib.sha256(output(*command)).hexdigest()


def seconds_and_mib(*command, **options):
    """A command's time and peak memory. GNU time measures it alone: a child of Python starts with Python's peak."""
    with tempfile.NamedTemporaryFile() as peak:
        began = time.monotonic()
        command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)
        assert result.returncode == 0, result.stderr
        return time.monotonic() - began, int(peak.read()) / 1024


def cpu_seconds(process):
    """Of all its threads. The kernel makes the id of a process's CPU clock from the complement of its pid."""
    return time.clock_gettime(~process.pid << 3 | 2)


@dataclass(frozen=True)
class Build:
    """A built version of nrt-trace."""

    folder: Path

    @property
    def ctl(self):
        return self.folder / "nrt-tracectl"

    @property
    def relay(self):
        return self.folder / ".libs/libnrt-trace-relay.so"

    @property
    def flags(self):
        return re.search(r"(?m)^CFLAGS = (.*)", (self.folder / "Makefile").read_text())[1]

    @functools.cache
    def program(self, name):
        """Builds a program of its tests/bench/Makefile.inc."""
        output("make", "-s", "-C", self.folder, f"tests/bench/{name}")
        return self.folder / "tests/bench" / name


OURS = Build(BUILD)
program = OURS.program


@functools.cache
def release():
    """The last release, from the project's history. It is built once, and stays in the build folder."""
    source = BUILD / f"release-{RELEASE}"
    if not (source / "build/nrt-tracectl").exists():
        archive = output("git", "-C", SOURCE, "archive", RELEASE_COMMIT)
        source.mkdir(exist_ok=True)
        output("tar", "-x", "-C", source, input=archive)
        subprocess.run([source / "dev", "build"], stdout=sys.stderr, check=True)
    built = Build(source / "build")
    assert built.flags == OURS.flags, f"{BUILD} has CFLAGS={OURS.flags}, and {RELEASE} has {built.flags}; remove it"
    return built


@functools.cache
def peers():
    """Builds the Rust peers from the distribution's crates, in a copy, since cargo writes beside its sources."""
    folder = BUILD / "tests/bench/peers-build"
    shutil.copytree(HERE / "peers", folder, dirs_exist_ok=True)
    (folder / "Cargo.lock").unlink(missing_ok=True)
    environment = {"PATH": "/usr/bin:/bin", "CARGO_HOME": folder / "home", "EVENT_TABLES": SOURCE / "common/event"}
    crates = ['source.crates-io.replace-with="system"', 'source.system.directory="/usr/share/cargo/registry"']
    options = ["--quiet", "--release", "--offline", *(f"--config={setting}" for setting in crates)]
    output("/usr/bin/cargo", "build", *options, cwd=folder, env=environment)
    return folder / "target/release/peers"


class Bench:
    """One run. Its files are in `folder`, which goes when the run ends."""

    def __init__(self, folder, rounds, events):
        self.folder = folder
        self.rounds = rounds
        self.events = events
        self.deadline = math.inf
        os.environ["NRT_TRACE_DIR"] = str(folder)

    def turns(self, rounds=None):
        """Counts the rounds, and ends early once the row has used up its share of --minutes."""
        for turn in range(min(rounds or ROUNDS_USUAL, self.rounds)):
            if turn >= ROUNDS_MIN and time.monotonic() > self.deadline:
                return
            yield turn

    def interleave(self, *contestants, rounds=None):
        """Calls each once a round, in an order that turns, and returns a list of samples for each."""
        samples = [[] for _ in contestants]
        for turn in self.turns(rounds):
            for place in range(len(contestants)):
                index = (turn + place) % len(contestants)
                samples[index].append(contestants[index]())
        return samples

    def file(self, name, *command):
        """What the command prints, kept for the rest of the run."""
        path = self.folder / name
        if not path.exists():
            with path.open("wb") as file:
                subprocess.run(list(map(str, command)), stdout=file, check=True)
        return path

    def records(self, mix="realistic"):
        """A file of `events` records, "realistic", "unsynced", "random" or "marks"."""
        return self.file(f"{mix}.bin", program("bench-records"), mix, self.events)

    def many_records(self):
        """Ten times as many."""
        return self.file("many.bin", program("bench-records"), "realistic", 10 * self.events)

    def document(self, mix="realistic"):
        """The same records as a compact trace document."""
        return self.file(f"{mix}.json", program("bench-writer"), "print", self.records(mix))

    @contextmanager
    def daemon(self, build=OURS, **settings):
        """A fresh daemon, which the programs started meanwhile find. Among several, its `environment` names it."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            daemon = Daemon(Path(folder), **settings)
            daemon.command[0] = build.folder / "nrt-traced"
            daemon.environment = {**os.environ, "NRT_TRACE_DIR": folder}
            outer, os.environ["NRT_TRACE_DIR"] = os.environ["NRT_TRACE_DIR"], folder
            try:
                yield daemon.start()
            finally:
                os.environ["NRT_TRACE_DIR"] = outer
                daemon.stop()

    @contextmanager
    def recorder(self, build=OURS, **settings):
        """A daemon with all that a fleet leaves on: metrics and history."""
        with tempfile.TemporaryDirectory(dir=self.folder) as history:
            with self.daemon(build, HistoryDirectory=history, **settings) as daemon:
                yield daemon
