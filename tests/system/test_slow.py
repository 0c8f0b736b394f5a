# SPDX-License-Identifier: Apache-2.0
"""Slow jobs as 1.1.0 stored them, each after a public report."""

from datetime import datetime, timezone

import pytest
from harness import DATA
from ranks import diagnose

# The kind, the cause, the side, the culprits, and how much longer the job took.
CASES = {
    "model-folder-per-rank": ("straggler", "device", "device", [5], 0.4),
    "thermal-onset": ("straggler", "device", "device", [1], 2.5),
    "half-an-hour-at-night": ("straggler", None, "host", [2], 0.5),
    "slow-link": ("slowdown", "network", None, [], 0.56),
    "cpu-quota": ("slowdown", None, "host", [], 1.7),
    "recompile-every-step": ("slowdown", "recompile", "host", [], 460),
    "wandering-gc": ("imbalance", None, "host", [], 1),
}


def found(name):
    report = diagnose(DATA / "slow" / name)
    (finding,) = report["findings"] + report["notes"]
    return finding


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    *verdict, slowdown = CASES[name]
    finding = found(name)
    assert [finding[key] for key in ("kind", "cause", "side", "culprits")] == verdict
    assert finding["slowdown"] == pytest.approx(slowdown, rel=0.1)


def test_a_stretch_has_a_beginning_and_an_end():
    finding = found("half-an-hour-at-night")
    times = [datetime.fromtimestamp(finding[key] / 1e9, timezone.utc) for key in ("since_ns", "until_ns")]
    assert [f"{time:%H:%M}" for time in times] == ["03:10", "03:40"]
