# SPDX-License-Identifier: Apache-2.0
"""Reads the usage in a snapshot or a row of history, as the manual describes it."""

import json
from collections import namedtuple
from pathlib import Path

from harness import ctl
from stacks import frames_of

WORKING = Path(__file__).with_name("working.py")
OF_THREADS = "count cpu cpu_wait minor_faults major_faults io storage system blocked collecting resident".split()
FIGURES = ["throttled", "quota", *OF_THREADS, *(f"workers_{name}" for name in OF_THREADS)]
Slice = namedtuple("Slice", "ms figures samples")
Sample = namedtuple("Sample", "stack is_worker is_collecting count ms")


def sample_of(document, text):
    frame, activity, count, ms = map(int, text.split(":"))
    return Sample(frames_of({"frames": document["sampled_frames"]}, frame), activity & 1, activity & 2, count, ms)


def slices_of(document, nc_idx=None, producer=None):
    """A figure that is unknown is left out."""
    slices = []
    for item in document.get("usage", []):
        if item.get("nc_idx") == nc_idx and producer in (None, item["producer"]):
            for times, figures, *samples in (text.split("|") for text in item["slices"].split(";")):
                known = {name: int(value) for name, value in zip(FIGURES, figures.split(",")) if value}
                slices.append(Slice(int(times.split(":")[1]), known, [sample_of(document, each) for each in samples]))
    return slices


def live_slices(**which):
    return slices_of(json.loads(ctl("snapshot", "--brief").stdout), **which)
