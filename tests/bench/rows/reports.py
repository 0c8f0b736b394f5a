# SPDX-License-Identifier: Apache-2.0
"""`summary` on input that is unlike our usual mix."""

import random
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

import explorer
from frame import OURS, RELEASE, Bench, Build, release, row, seconds_and_mib
from results import Multiple, Speedup
from rows.fetch import load
from snapshots import compact

ROWS = 500_000
# The leading digits of each time in a simulated trace, which count hundreds of seconds.
ERA = 17672256


@contextmanager
def live_summary(bench: Bench, build: Build, mix: str) -> Iterator[Callable[[], float]]:
    with bench.daemon(build) as daemon:
        load(bench.records(mix))
        daemon.ask("metrics")
        yield lambda: 1e9 * seconds_and_mib(build.ctl, "summary", env=daemon.environment)[0] / bench.events


@row
def summary(bench: Bench) -> Iterator[object]:
    """a live summary of events without sync points, beside our usual mix and the last release"""
    with (
        live_summary(bench, OURS, "unsynced") as unsynced,
        live_summary(bench, OURS, "realistic") as usual,
        live_summary(bench, release(), "unsynced") as released,
    ):
        ours, with_points, theirs = bench.interleave(unsynced, usual, released)
    yield Multiple("Live `summary`, no sync points", "with them", ours, with_points, 1.3)
    yield Speedup("Live `summary`, no sync points", RELEASE, ours, theirs)


def repeated(rows: list[object]) -> list[str]:
    """The same spans at later and later times, in no order."""
    lines = list(map(compact, rows))
    later = [line.replace(str(ERA), str(ERA + turn)) for turn in range(ROWS // len(lines) + 1) for line in lines]
    return random.Random(1).sample(later[:ROWS], ROWS)


def write_profiles(folder: Path) -> dict[str, Path]:
    documents = explorer.simulate(folder / "explored", "straggler")
    profile, table = folder / "system_profile.json", folder / "table.jsonl"
    profile.write_text(f'{{"trace_event":[{",".join(repeated(explorer.profile_items(documents)))}]}}')
    table.write_text("\n".join(repeated(explorer.table_rows(documents))))
    return {"JSON": profile, "Parquet": table}


@row
def explorer_rows(bench: Bench) -> Iterator[object]:
    """summary of neuron-explorer's rows, beside the last release"""
    for name, path in write_profiles(bench.folder).items():
        contestants = (partial(seconds_and_mib, build.ctl, "summary", path) for build in (OURS, release()))
        (ours, peak), (theirs, their_peak) = (zip(*runs) for runs in bench.interleave(*contestants, rounds=3))
        yield Speedup(f"{ROWS:,} rows of neuron-explorer's {name}", RELEASE, ours, theirs, 4, " s")
        path.unlink()
    yield Speedup("Their peak memory", RELEASE, peak, their_peak, measure=" MiB")
