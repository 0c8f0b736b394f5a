#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Switches each rule of the judge off, and halves and doubles each threshold, and lists the changes that no unit test
notices. Such a rule needs a test, or is to be deleted. Exits with 1 if there are any.

A rule is a function `static bool rule_NAME()` in analysis/judge/. It needs a build in $NRT_TRACE_BUILD, or in build/.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("NRT_TRACE_BUILD", ROOT / "build")).resolve()
SOURCES = sorted(ROOT.glob("analysis/judge/*.c"))
THRESHOLDS = ROOT / "analysis/judge/thresholds.h"
TESTS = sorted(ROOT.glob("tests/unit/test-judge-*.c"))
LIBRARIES = ["-Wl,--start-group", *map(str, sorted(BUILD.glob(".libs/*.a"))), "-Wl,--end-group"]
LIBRARIES += ["-lcmocka", "-lyajl", "-lzstd", "-lm", "-pthread"]
TEST_SECONDS = 60


@dataclass
class Mutant:
    name: str
    path: Path
    text: str
    affected: list[Path]


def rules() -> Iterator[Mutant]:
    for path in SOURCES:
        text = path.read_text()
        for match in re.finditer(r"^static bool (rule_\w+)\([^{;]*\{", text, re.MULTILINE):
            yield Mutant(f"{match[1]} off", path, f"{text[:match.end()]} return false;{text[match.end():]}", [path])


def thresholds() -> Iterator[Mutant]:
    text = THRESHOLDS.read_text()
    for match in re.finditer(r"^#define (\w+) (.+)$", text, re.MULTILINE):
        name, value = match.groups()
        is_used = re.compile(rf"\b{name}\b").search
        is_in_header = any(is_used(it.read_text()) for it in THRESHOLDS.parent.glob("*.h") if it != THRESHOLDS)
        users = [path for path in SOURCES if is_in_header or is_used(path.read_text())]
        for word, change in ("halved", "/ 2"), ("doubled", "* 2"):
            changed = f"{text[:match.start(2)]}(({value}) {change}){text[match.end():]}"
            yield Mutant(f"{name} {word}", THRESHOLDS, changed, users)


def compile_to(folder: Path, source: Path, level: str) -> Path:
    """A file of the same name under `folder` is taken in place of the tree's."""
    own = folder / source.relative_to(ROOT)
    output = folder / f"{source.stem}.o"
    flags = ["-std=gnu11", "-w", level, "-D_GNU_SOURCE", "-include", str(BUILD / "config.h")]
    flags += [f"-I{it}" for it in (folder, ROOT, ROOT / "include")]
    subprocess.run(["cc", *flags, "-c", own if own.exists() else source, "-o", output], check=True)
    return output


def all_pass(folder: Path, objects: dict[Path, Path]) -> bool:
    for test in TESTS:
        program = folder / test.stem
        subprocess.run(["cc", "-o", program, objects[test], *(objects[it] for it in SOURCES), *LIBRARIES], check=True)
        try:
            if subprocess.run([program], capture_output=True, timeout=TEST_SECONDS).returncode != 0:
                return False
        except subprocess.TimeoutExpired:
            return False
    return True


def survives(mutant: Mutant, objects: dict[Path, Path]) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = folder / mutant.path.relative_to(ROOT)
        path.parent.mkdir(parents=True)
        path.write_text(mutant.text)
        return all_pass(folder, objects | {it: compile_to(folder, it, "-O0") for it in mutant.affected})


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="only the changes whose names match this regex")
    pattern = parser.parse_args().pattern
    mutants = [mutant for mutant in (*rules(), *thresholds()) if re.search(pattern, mutant.name)]

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder, sources = Path(name), SOURCES + TESTS
        objects = dict(zip(sources, pool.map(lambda source: compile_to(folder, source, "-O1"), sources)))
        if not all_pass(folder, objects):
            sys.exit("The judge's unit tests fail as it is.")
        outcomes = pool.map(lambda it: survives(it, objects), mutants)
        survivors = [it.name for it, lives in zip(mutants, outcomes) if lives]
    print(*survivors, f"The tests noticed {len(mutants) - len(survivors)} of {len(mutants)} changes.", sep="\n")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main())
