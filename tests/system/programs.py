# SPDX-License-Identifier: Apache-2.0
"""Seeded behaviour for tests/soak/program.c and program.py, and the check that tracing changes none of it."""

import os
import random
import signal
import struct
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Timer
from typing import Callable, Dict, List, Optional, Sequence, Tuple

from harness import BUILD, PATIENCE, SANITIZED, SOURCE, Daemon, wait_for

PROGRAM = [str(BUILD / "tests/soak/program")]
PYTHON_PROGRAM = [sys.executable, "-Wignore", str(SOURCE / "tests/soak/program.py")]
EXTENSION = BUILD / "tests/libnrt/.libs/extension.so"
RELAY = BUILD / ".libs/libnrt-trace-relay.so"
SIGNALS = [signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1]


@dataclass
class Outcome:
    pid: int
    status: int
    output: str
    errors: str
    certain: int
    possible: int
    missed: int


def run(
    folder: Path,
    steps: str,
    traced: bool = True,
    paused: Optional[Callable[[int], object]] = None,
    relay: Path = RELAY,
    program: Sequence[str] = PROGRAM,
    **variables: str,
) -> Outcome:
    """`paused` is called with the pid at each step of that name. A program that hangs ends by SIGKILL."""
    ledger = folder / "ledger"
    ledger.write_bytes(bytes(24))
    environment = {**os.environ, "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0", **variables}
    if traced:
        environment.update(TRACED="1", LD_PRELOAD=str(relay))
    with (folder / "errors").open("w+") as errors, subprocess.Popen(
        [*program, str(EXTENSION), str(ledger), *steps.split()],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdin and process.stdout
        output = ""

        def give_up() -> None:
            errors.write("it hung\n")
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        deadline = Timer(PATIENCE, give_up)
        deadline.start()
        try:
            for line in process.stdout:
                output += line
                if line == "paused\n":
                    if paused:
                        paused(process.pid)
                    os.write(process.stdin.fileno(), b"\n")
            process.wait()
        finally:
            deadline.cancel()
            process.kill()
        errors.seek(0)
        counts = struct.unpack("3q", ledger.read_bytes())
        return Outcome(process.pid, process.returncode, output, errors.read(), *counts)


@dataclass
class Process:
    """What a process has done so far, which decides what it may do next without being wrong by itself."""

    chance: random.Random
    depth: int = 0
    loaded: bool = False
    initialised: bool = False
    opened: bool = False
    threads: bool = False
    few_files: bool = False
    steps: List[str] = field(default_factory=list)

    def add(self, *steps: str) -> None:
        self.steps += steps

    def maybe_in_handler(self, step: str, times: Tuple[int, ...] = (0, 1, 300, 2000)) -> None:
        self.add(*[f"handler:{self.chance.choice(times)}"] * (self.chance.random() < 0.4), step)

    def load(self) -> None:
        if not self.loaded:
            self.add(f"load:{self.chance.choice([os.RTLD_LOCAL, os.RTLD_GLOBAL])}")
        self.loaded = True

    def use_libnrt(self) -> None:
        pick = self.chance.randrange(10)
        self.load()
        if not self.initialised or pick == 0:
            self.add("init")
            self.initialised = True
        elif pick <= 2:
            self.maybe_in_handler("close")
            self.initialised = False
            if pick == 2 and not self.few_files:
                self.add("unload")
                self.loaded = False
        elif pick <= 5:
            self.add(self.chance.choice([f"profile:{self.chance.randint(1, 200)}", "inspect"]))
        elif pick == 6:
            self.maybe_in_handler("inspect_stop")
        else:
            self.add(f"execute:{self.chance.choice([1, 2, 7, 90, 1500])}")

    def use_library(self) -> None:
        if not self.opened:
            self.add("open:4096")
            self.opened = True
        elif self.chance.random() < 0.25:
            self.maybe_in_handler("release")
            self.opened = False
        else:
            self.add(self.chance.choice(["emit:1", "emit:3000", "begin_span", "attach"]))

    def use_threads(self) -> None:
        self.threads = True
        self.add(f"thread:{self.chance.randint(1, 40)}", self.chance.choice(["sleep:0", "sleep:2000", "join"]))

    def make_child(self) -> None:
        if SANITIZED:
            # The child of a fork() inherits any lock of the sanitizer's that another thread holds, and hangs on it.
            self.add(self.chance.choice(["vfork:0", "vfork:1", "spawn"]))
        elif self.depth < 2 and self.chance.random() < 0.5:
            child = Process(self.chance, self.depth + 1, self.loaded, opened=self.opened, few_files=self.few_files)
            self.add("fork", *child.live(self.chance.randint(0, 5)), "done")
        else:
            self.add(self.chance.choice(["fork_exit", "fork_exit", "vfork:0", "vfork:1", "spawn"]))

    def disturb(self) -> None:
        self.add(self.chance.choice(["reuse", "check", "atexit:0", "atexit:1", "exec_missing:1", "sleep:1500"]))

    def end(self) -> None:
        status, pick = self.chance.choice([0, 0, 7]), self.chance.randrange(8)
        self.add("check")
        if pick == 0 and not self.few_files:
            self.add("pthread_exit")
        elif pick == 1:
            self.add(f"exec:{self.chance.randrange(4)}")
        elif pick == 2:
            self.add(f"kill:{self.chance.choice(SIGNALS):d}")
        elif pick == 3 and self.threads:
            self.add("race", self.chance.choice(["exit", "_exit"]))
        elif pick != 4 or self.depth > 0:
            # libc itself may deadlock in an exit() that interrupts the system call of fork().
            self.maybe_in_handler(f"{self.chance.choice(['exit', '_exit', 'quick_exit'])}:{status}", (0, 1))

    def live(self, count: int, pause: bool = False) -> List[str]:
        actions = [self.use_libnrt] * 5 + [self.use_library] * 2 + [self.use_threads, self.make_child, self.disturb] * 2
        pause_at = self.chance.randint(0, count) if pause else -1
        for index in range(count + 1):
            self.add(*["pause"] * (index == pause_at))
            (self.chance.choice(actions) if index < count else self.end)()
        return self.steps


@dataclass
class Case:
    daemon: str
    steps: str
    variables: Dict[str, str]
    program: List[str] = field(default_factory=PROGRAM.copy)


def generate(seed: int) -> Case:
    chance = random.Random(seed)
    daemon = chance.choice(["running"] * 5 + ["stopped"] * 2 + ["absent", "restarted"])
    variables = {
        "NRT_TRACE_POLL_INTERVAL": chance.choice(["1ms", "1ms", "50ms", "1h"]),
        "NRT_TRACE_RING_SIZE": "4096",
        "STANDIN": chance.choice(["", "", "ids-continue", "whole-fetches"]),
    }
    process = Process(chance)
    limit = chance.choice([""] * 12 + ["limit_files:4", "limit_files:9", "limit_file_size:65536", "limit_memory:4096"])
    if limit.startswith("limit_memory"):
        limit = "" if SANITIZED else limit
        variables["NRT_TRACE_RING_SIZE"] = "16777216" if limit else "4096"
    if limit:
        process.load()
        process.add(limit)
        process.few_files = limit.startswith("limit_files")
    steps = " ".join(process.live(chance.randint(2, 16), daemon == "restarted"))
    # If libnrt's ring overflows before the first fetch of a later capture, the ids cannot say by how much.
    if not any(word in steps + variables["STANDIN"] for word in ("profile", "inspect", "ids-continue")):
        variables["NRT_TRACE_LIBNRT_RING_SIZE"] = "1024"
    return Case(daemon, steps, variables)


def generate_python(seed: int) -> Case:
    chance = random.Random(seed)
    depth = chance.choice([0, 3, 60])
    actions = ["execute:1", "execute:90", f"threads:{depth}", f"threads:{depth}", "forks", f"linger:{depth}"]
    actions += [f"log:{depth}", "close init"]
    stalls = ["stall", "descriptors", "worker:0", "worker:1", "shutdown:0", "shutdown:1", "shutdown:2"]
    ends = ["", "exit:7", f"raise:{depth}", f"raise:{depth}", "_exit:7", "exec", f"kill:{chance.choice(SIGNALS):d}"]
    stall = chance.choice(stalls)
    end = chance.choice(ends[:4] if stall.startswith("shutdown") else ends)
    steps = ["init", *chance.choices(actions, k=chance.randint(2, 7)), stall, *chance.choices(actions, k=2)]
    steps += [f"wind_down:{int(not end.startswith('kill'))}", end]
    daemon = chance.choice(["running"] * 6 + ["stopped", "absent"])
    variables = {"NRT_TRACE_POLL_INTERVAL": chance.choice(["5ms", "50ms"]), "NRT_TRACE_RING_SIZE": "4096"}
    # Without it glibc opens a file for a moment, in whichever of the job's threads makes the ninth arena.
    variables["MALLOC_ARENA_MAX"] = "16"
    return Case(daemon, " ".join(steps), variables, PYTHON_PROGRAM)


def accounted_for(daemon: Daemon) -> int:
    """Once every producer has exited: the events that were delivered or counted."""
    wait_for(lambda: set(daemon.states()) <= {"exited"})
    status = daemon.status()
    (cursor,) = [cursor for cursor in status["cursors"] if cursor["name"] == "default"]
    return int(cursor["written"] + sum(status["dropped"].values()))


def check(seed: int, daemon: Daemon, generator: Callable[[int], Case] = generate) -> int:
    """Needs a daemon whose state outlives a restart. Returns how many events were delivered or counted."""
    case, before = generator(seed), accounted_for(daemon)
    plain = run(daemon.folder, case.steps, False, None, RELAY, case.program, **case.variables)
    if case.daemon == "absent":
        case.variables["NRT_TRACE_DIR"] = str(daemon.folder / "nowhere")

    def restart(_: int) -> None:
        # Once it has answered, it is not in the middle of admitting the program, which may soon be gone.
        daemon.status()
        daemon.kill()
        daemon.start()

    if case.daemon == "stopped":
        daemon.process.send_signal(signal.SIGSTOP)
    try:
        traced = run(daemon.folder, case.steps, True, restart, RELAY, case.program, **case.variables)
    finally:
        daemon.process.send_signal(signal.SIGCONT)

    # By its answer to a first request, the daemon has seen the connections that waited for it.
    daemon.status()
    events = accounted_for(daemon) - before
    context = f"seed {seed}: {case}\nuntraced: {plain}\ntraced: {traced}\n{events} events were delivered or counted"
    cramped = "limit_memory" in case.steps
    errors = [line for line in traced.errors.splitlines() if not (cramped and "cannot map" in line)]
    assert "it hung" not in plain.errors, context
    assert (traced.status, traced.output, errors) == (plain.status, plain.output, plain.errors.splitlines()), context
    # Under 'ulimit -f' the daemon makes the memory, so capture begins only when it has answered.
    if "cannot map" in traced.errors or "limit_file_size" in case.steps:
        assert events <= traced.possible, context
    elif case.daemon != "absent":
        assert traced.certain <= events <= traced.possible and traced.missed == 0, context
    return events
