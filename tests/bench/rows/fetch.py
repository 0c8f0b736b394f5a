# SPDX-License-Identifier: Apache-2.0
"""From the rings to a client."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path
from statistics import median

from frame import output, peers, program, row, seconds_and_mib, timed
from harness import CTL
from results import Speedup, Table, figure, spread


def ask(command, **keys):
    """The nanoseconds that a request takes, and the size of its reply."""
    return list(map(float, output(program("bench-fetch"), "ask", json.dumps({"command": command, **keys})).split()))


def load(records):
    """The peek leaves the rings mapped, as the timer's drains do in a daemon that is in use."""
    output(program("bench-fetch"), "load", records)
    return ask("fetch", peek=True)[1]


def scheduled(daemon):
    """The nanoseconds that its loop has run, and that it has waited for a CPU."""
    return list(map(int, Path(f"/proc/{daemon.process.pid}/schedstat").read_text().split()[:2]))


def request(bench):
    """A contestant that gives nanoseconds an event: those that went by, and the two of scheduled()."""

    def contestant():
        with bench.daemon(DrainInterval="1h") as daemon:
            assert load(bench.records()) == bench.document().stat().st_size
            before, elapsed, after = scheduled(daemon), ask("fetch")[0], scheduled(daemon)
            assert daemon.cursor()["read"] == bench.events
            return [ns / bench.events for ns in (elapsed, after[0] - before[0], after[1] - before[1])]

    return contestant


def from_python(bench):
    """As the manual's example does, which keeps the whole reply in memory."""

    def contestant():
        with bench.daemon(DrainInterval="1h") as daemon, socket.socket(socket.AF_UNIX) as client:
            size, began, reply = load(bench.records()), time.monotonic_ns(), bytearray()
            client.connect(str(daemon.folder / "client.sock"))
            client.sendall(b'{"command":"fetch"}\n')
            client.shutdown(socket.SHUT_WR)
            while part := client.recv(1 << 16):
                reply += part
            assert len(reply) == size + 1
            return (time.monotonic_ns() - began) / bench.events

    return contestant


def on_one_cpu(contestant):
    def pinned():
        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cpus)])
        try:
            return contestant()
        finally:
            os.sched_setaffinity(0, cpus)

    return pinned


@row
def fetch(bench):
    """rings to a client in C and one in Python, beside serde_json alone, and where the time goes"""
    ours, theirs = request(bench), timed(peers(), "fresh", bench.records())
    free, pinned, serde, python = bench.interleave(ours, on_one_cpu(ours), theirs, from_python(bench), rounds=9)
    whole = [times[0] for times in free]
    speedup = Speedup("Whole fetch", "serde_json alone", whole, serde, 6)
    yield from (speedup, speedup.headline(63, "A whole fetch, times as fast as serde_json alone"))
    yield Speedup("Whole fetch, from Python", "serde_json alone", python, serde, 4)

    cases = {"Fastest round": min(free), "Slowest round": max(free)}
    cases["Daemon and client on one CPU, median round"] = sorted(pinned)[len(pinned) // 2]
    heading = ["Case", "Time, ns an event", "The daemon runs", "It waits for a CPU", "It waits for the client"]
    rows = [[name, *map(figure, (*ns, max(ns[0] - ns[1] - ns[2], 0)))] for name, ns in cases.items()]
    yield Table("Where a whole fetch's time goes", heading, rows)


def status_latencies(daemon):
    samples = []
    with daemon.connect() as client, subprocess.Popen([CTL, "fetch", "--peek"], stdout=subprocess.DEVNULL) as large:
        while large.poll() is None:
            began = time.monotonic()
            client.ask("status")
            samples.append(1000 * (time.monotonic() - began))
            time.sleep(0.001)
    return samples


@row
def growth(bench):
    """time and memory at 1 and 10 million events, and status during a large fetch"""
    commands = [["fetch", "--peek"], ["summary"], ["tree"]]
    rows = [[f"`{' '.join(command)}`"] for command in commands] + [["The daemon, beyond the rings"]]
    for records in bench.records(), bench.many_records():
        with bench.daemon() as daemon:
            load(records), daemon.ask("metrics")
            runs = bench.interleave(
                *(lambda c=command: seconds_and_mib(CTL, *c) for command in commands), rounds=3
            )
            for cells, samples in zip(rows, runs):
                cells += [spread([sample[0] for sample in samples]), figure(max(sample[1] for sample in samples))]
            rows[-1] += ["", figure((daemon.proc_status("VmHWM") - daemon.proc_status("RssShmem")) / 1024)]
            latencies = sorted(sum((status_latencies(daemon) for _ in range(3)), []))
    yield Table(
        "Time and memory", ["Command", "1 million events, s", "Peak MiB", "10 million events, s", "Peak MiB"], rows
    )

    figures = median(latencies), latencies[len(latencies) * 99 // 100], latencies[-1]
    heading = ["Requests", "Median, ms", "p99, ms (target: under 10)", "Maximum, ms"]
    yield Table(
        "`status` during a fetch of 10 million events", heading, [[f"{len(latencies):,}", *map(figure, figures)]]
    )
