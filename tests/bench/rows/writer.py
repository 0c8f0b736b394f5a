# SPDX-License-Identifier: Apache-2.0
"""The compact writer beside serde_json."""

from frame import digest, peers, program, row, timed
from results import Speedup


@row
def writer(bench):
    """JSON into a reused buffer, beside serde_json"""
    ours, theirs = program("bench-writer"), peers()
    for mix, work, target in ("realistic", "realistic mix", 10), ("random", "random values", 4):
        records = bench.records(mix)
        assert digest(ours, "print", records) == digest(theirs, "print", records), f"the {mix} documents differ"
        samples = bench.interleave(timed(ours, "reused", records), timed(theirs, "reused", records), rounds=9)
        speedup = Speedup(f"Writer, {work}", "serde_json", *samples, target)
        yield speedup
        if mix == "realistic":
            yield speedup.headline(62, "Writing JSON, times as fast as serde_json")
