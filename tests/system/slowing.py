# SPDX-License-Identifier: Apache-2.0
"""Runs slow-rank.py under the relay, with a daemon of its own, and marks the verdict."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import CTL, Daemon, ctl, wait_for
from stacks import LIBNRT, line_of

SCRIPT = Path(__file__).with_name("slow-rank.py")
# For each fault, its cause, and for code the function.
CASES = {
    "gc": ("gc", None),
    "page_faults": ("page_faults", None),
    "io": ("io", None),
    "cpu_wait": ("cpu_wait", None),
    "augment": ("code", "augment"),
    "tokenize": ("code", "tokenize"),
    "worker": ("code", "augment"),
}


class SlowJob(ExitStack):
    def __init__(self, fault, ranks, culprit, loss, settings=None, **variables):
        super().__init__()
        self.fault, self.culprit = fault, culprit
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="nrtt-")))
        variables = {"HEALTHY": 20, "SLOW": 150, "RANKS": ranks, "LOSS": loss, "NRT_TRACE_JOB": "slow", **variables}
        variables.update(NRT_TRACE_DIR=self.folder, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS=1)
        self.environment = {**os.environ, **{key: str(value) for key, value in variables.items()}}
        self.daemon = Daemon(self.folder, **settings or {})

    def run(self, *launcher, prefix=(), script=SCRIPT):
        self.callback(self.daemon.stop)
        self.daemon.start()
        command = [*prefix, CTL, "run", "--", *(launcher or [sys.executable]), script, LIBNRT, self.fault, self.culprit]
        result = subprocess.run(map(str, command), env=self.environment, capture_output=True, timeout=600, check=False)
        assert result.returncode == 0, result.stderr
        wait_for(lambda: all(each["process_state"] != "live" for each in self.daemon.status()["producers"]))

    def diagnose(self, *inputs):
        result = ctl("diagnose", "--format=json", *inputs, env=self.environment)
        return json.loads(result.stdout)["findings"]

    def is_right(self, finding):
        cause, function = CASES.get(self.fault, (self.fault, None))
        if finding["cause"] != cause or not function:
            return finding["cause"] == cause
        line = line_of(function, SCRIPT)
        stacks = [place["stack"] for place in finding["places"]]
        return f"{function} ({SCRIPT.name}:{line})" in finding["message"] and all(
            (stack[0]["function"], stack[0]["line"]) == (function, line) for stack in stacks
        )

    def grade(self, findings):
        """A mark, and what was said."""
        culprits = [] if self.culprit == "all" else [self.culprit]
        ours = [each for each in findings if each["culprits"] == culprits]
        if not ours:
            return "not found", [each["message"] for each in findings]
        finding = max(ours, key=lambda each: each["duration_ns"])
        is_certain = finding.get("cause_is_certain")
        if self.is_right(finding):
            return "right" if is_certain else "seems right", finding["message"]
        return "certain and wrong" if is_certain else "wrong" if finding["cause"] else "unknown", finding["message"]
