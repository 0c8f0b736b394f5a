# SPDX-License-Identifier: Apache-2.0
"""Runs stopping.py under the relay, and reads what a snapshot has of its threads."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import BUILD, CTL, ctl, wait_for

SCRIPT = Path(__file__).with_name("stopping.py")
LIBNRT = BUILD / "tests/libnrt/.libs/libnrt.so.1"


def line_of(comment, script=SCRIPT):
    (line,) = [n for n, text in enumerate(script.read_text().splitlines(), 1) if text.endswith(f"# at {comment}")]
    return line


def frames_of(snapshot, number):
    """As (function, file, line), innermost first."""
    frames = []
    while number:
        frame = snapshot["frames"][number - 1]
        frames.append((frame["function"], frame["file"], frame["line"]))
        number = frame["caller"]
    return frames


class Rank:
    def __init__(self, cleanup, *command, **options):
        options = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "start_new_session": True, **options}
        self.process = cleanup.enter_context(subprocess.Popen([CTL, "run", "--", *command], **options))
        self.pid = self.process.pid
        cleanup.callback(self.kill)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def facts(self, kind):
        snapshot = json.loads(ctl("snapshot", "--brief").stdout)
        producers = [each["producer"] for each in snapshot["processes"] if each["pid"] == self.pid]
        facts = [each for each in snapshot.get("facts", []) if each["producer"] in producers and each["kind"] == kind]
        for fact in facts:
            fact["stack"] = frames_of(snapshot, fact.get("frame"))
            fact["stop_ns"] = fact["start_ns"] + fact.get("duration_ns", 0)
        return facts

    def look(self, wanted):
        """The threads of the first look for which `wanted` is true."""
        threads = []

        def latest():
            facts = self.facts("thread")
            threads[:] = [fact for fact in facts if fact["stop_ns"] == max(each["stop_ns"] for each in facts)]
            return threads and wanted(threads)

        try:
            wait_for(latest)
        except AssertionError as failure:
            raise AssertionError(f"the last look was {threads}") from failure
        return threads

    def settled(self, count):
        """A look at so many threads, each of which sleeps where the look before found it."""
        return self.look(
            lambda threads: len(threads) == count
            and all(each.get("duration_ns") and each["state"] == "sleeping" for each in threads)
        )

    def last_stack(self):
        return wait_for(lambda: self.facts("stack"))[0]


def place(function, comment):
    return function, str(SCRIPT), line_of(comment)
