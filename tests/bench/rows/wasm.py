# SPDX-License-Identifier: Apache-2.0
"""Profiling WASM with --fold, beside the plain module. A time is the CPU time of a whole command, with Node's start,
its compiler threads and, under the preload, the instrumenting."""

import json
import os
import shutil
from statistics import median

from frame import HERE, OURS, output, row
from harness import BUILD
from results import Multiple, Table, figure

SOURCES, RUNNER = HERE / "wasm", BUILD / "nrt-wasm-run"
ROWS, TARGET = 200_000, 3


def run(bench, *command, **variables):
    """Returns the seconds of CPU, the peak memory in MiB, and what was printed."""
    usage = bench.folder / "usage"
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    printed = output("/usr/bin/time", "-f", "%U %S %M", "-o", usage, *command, env=environment)
    user, system, peak = map(float, usage.read_text().split())
    return user + system, peak / 1024, printed


def compare(bench, work, folded, plain, find_profile):
    """Returns the comparison, and a row of the table of sizes."""
    ours, theirs = bench.interleave(folded, plain, rounds=3)
    assert len({printed for _, _, printed in ours + theirs}) == 1, "profiling changed the output"
    times, peaks = ([[sample[index] for sample in runs] for runs in (ours, theirs)] for index in (0, 1))
    profile = find_profile()
    counts = [json.loads(line).get("count", 0) for line in profile.read_text().splitlines()]
    sizes = [f"{sum(counts):,}", f"{len(counts):,}", figure(profile.stat().st_size / 1024)]
    comparison = Multiple(f"WASM profile of {work}", "the plain module", *times, TARGET, " s")
    return comparison, [work, *sizes, *(figure(median(samples)) for samples in peaks)]


def qsort(bench):
    """The C library is wasi-libc, as the distribution's Rust carries it."""
    code, module, traced, profile = (bench.folder / f"qsort.{end}" for end in ("o", "wasm", "traced", "jsonl"))
    libraries = output("/usr/bin/rustc", "--print=target-libdir", "--target=wasm32-wasi", text=True).strip()
    output("clang", "--target=wasm32-wasi", "-O2", "-g", "-c", SOURCES / "qsort.c", "-o", code)
    output("wasm-ld", "--no-entry", code, f"{libraries}/self-contained/libc.a", "-o", module)
    output(OURS.ctl, "wasm-instrument", module, "-o", traced)
    return compare(
        bench,
        "qsort",
        lambda: run(bench, RUNNER, "--fold", "-o", profile, "--invoke", "run", traced),
        lambda: run(bench, "node", SOURCES / "plain.cjs", module),
        lambda: profile,
    )


def sqlite(bench):
    folder, packages = bench.folder / "wasm-profile", BUILD / "tests/bench/npm"
    if not (packages / "node_modules/sql.js").exists():
        # Not among the packages that ./dev installs, since Debian's conflicts with a Node from elsewhere.
        assert shutil.which("npm"), "this row gets sql.js with npm, which is not in PATH"
        output("npm", "install", "--silent", "--prefix", packages, "sql.js@1.17.0")
    variables = {"NODE_PATH": packages / "node_modules", "NRT_TRACE_WASM_DIR": folder}
    preload = output(RUNNER, "--print-preload", text=True).strip()
    return compare(
        bench,
        "sql.js",
        lambda: run(bench, "node", "--require", preload, SOURCES / "sqlite.cjs", ROWS, **variables),
        lambda: run(bench, "node", SOURCES / "sqlite.cjs", ROWS, **variables),
        lambda: next(folder.glob("*.jsonl")),
    )


@row
def wasm(bench):
    """--fold beside the plain module, on qsort and on SQLite"""
    comparisons, sizes = zip(qsort(bench), sqlite(bench))
    yield from comparisons
    yield comparisons[1].headline(90, "SQLite as WASM, profiled, beside the plain module")
    heading = ["Program", "Calls", "Lines", "Profile, KiB", "Peak memory, MiB", "The plain module's"]
    yield Table("The size of a folded WASM profile", heading, list(sizes))
