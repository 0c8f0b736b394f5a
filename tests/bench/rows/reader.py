# SPDX-License-Identifier: Apache-2.0
"""The reader of saved traces, which the relay also runs inside workloads."""

from frame import program, row, timed
from results import Speedup


@row
def reader(bench):
    """compact JSON, beside a bare pass of yajl"""
    contestants = (timed(program("bench-reader"), who, bench.document(), bench.events) for who in ("ours", "yajl"))
    speedup = Speedup("Reading a saved trace", "yajl", *bench.interleave(*contestants), 3)
    yield from (speedup, speedup.headline(64, "Reading a saved trace, times as fast as a bare pass of yajl"))
