# SPDX-License-Identifier: Apache-2.0
"""What a row works with: programs, input files, daemons and interleaved rounds.

A row is a function in a file of rows/, marked @row. It takes a Bench and yields the results of results.py.
"""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, SOURCE, Daemon

HERE = Path(__file__).resolve().parent
ROWS = {}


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


@functools.cache
def program(name):
    """Builds a program of tests/bench/Makefile.inc."""
    output("make", "-s", "-C", BUILD, f"tests/bench/{name}")
    return BUILD / "tests/bench" / name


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
        os.environ["NRT_TRACE_DIR"] = str(folder)

    def interleave(self, *contestants, rounds=None):
        """Calls each once a round, in an order that turns, and returns a list of samples for each."""
        samples = [[] for _ in contestants]
        for turn in range(min(rounds or self.rounds, self.rounds)):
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
        """A file of `events` records, "realistic" or "random"."""
        return self.file(f"{mix}.bin", program("bench-records"), mix, self.events)

    def document(self, mix="realistic"):
        """The same records as a compact trace document."""
        return self.file(f"{mix}.json", program("bench-writer"), "print", self.records(mix))

    @contextmanager
    def daemon(self, **settings):
        """A fresh daemon, which the programs started meanwhile find."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            daemon = Daemon(Path(folder), **settings)
            os.environ["NRT_TRACE_DIR"] = folder
            try:
                yield daemon.start()
            finally:
                os.environ["NRT_TRACE_DIR"] = str(self.folder)
                daemon.stop()
