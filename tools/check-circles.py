#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Fails if modules, or folders, depend on each other in a circle.

A module is NAME.h, NAME-private.h and NAME.c, with any .c file beside them that has no header of its own and defines
what they declare. It depends on the modules whose headers it includes, and on those whose functions and data it names.
The second kind finds a circle that a shared header hides.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Callable, Dict, Iterator, List, Set, Tuple

ROOT = Path(__file__).resolve().parent.parent
TOPS = ("analysis", "client", "common", "daemon", "history")

INCLUDE = re.compile(r'^#include "(.+)"', re.M)
NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
# These rely on clang-format: only what is at file scope starts in the first column.
DEFINITION = re.compile(r"^(?!static|typedef)\w[\w *]*?\b(\w+)(?:\([^;{]*\)\s*\{|(?:\[\w*\])* =)", re.M)
DECLARATION = re.compile(r"^(?!static|typedef|struct \w+;)\w[\w *]*?\b(\w+)(?:\([^;{]*\)|(?:\[\w*\])*);", re.M)
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!struct )[A-Za-z_]\w*")
# The relay defines these to stand in for libnrt's. Elsewhere the names mean libnrt's own.
INTERPOSED = re.compile(r"nrta?_")

# For each node, those that it depends on, each with one reason.
Graph = Dict[str, Dict[str, str]]


class Source:
    def __init__(self, path: Path) -> None:
        text = (ROOT / path).read_text()
        code = NOT_CODE.sub(" ", text)
        self.path = path
        self.includes = [Path(name) for name in INCLUDE.findall(text)]
        self.declares = set(DECLARATION.findall(code))
        self.defines = {name for name in DEFINITION.findall(code) if not INTERPOSED.match(name)}
        self.names = set(NAME.findall(DECLARATION.sub("", code))) - self.defines


class Tree:
    def __init__(self) -> None:
        paths = [path.relative_to(ROOT) for top in TOPS for path in sorted((ROOT / top).rglob("*.[ch]"))]
        self.sources = {path: Source(path) for path in paths}
        # Two programs may each have a function of one name, so a name counts together with its header.
        self.homes: Dict[Tuple[Path, str], Path] = {
            (header.path, name): source.path
            for source in self.sources.values()
            for header in self.headers(source)
            for name in header.declares & source.defines
        }

    def headers(self, source: Source) -> List[Source]:
        """Returns all that source includes, directly or not, the nearest first."""
        found = [source]
        for each in found:
            found += [self.sources[path] for path in each.includes if self.sources.get(path, source) not in found]
        return found[1:]

    def module(self, path: Path) -> str:
        source = self.sources[path]
        if path.with_suffix(".h") not in self.sources:
            owners = (each.path for each in self.headers(source) if each.declares & source.defines)
            path = next((owner for owner in owners if owner.parent == path.parent), path)
        return re.sub(r"(-private)?\.[ch]$", "", str(path))

    def dependencies(self) -> Iterator[Tuple[Path, Path, str]]:
        """Yields a file, one that it depends on, and why."""
        for path, source in self.sources.items():
            for included in source.includes:
                if included in self.sources:
                    yield path, included, f"{path} includes {included}"
            for header in self.headers(source):
                for name in sorted(header.declares & source.names):
                    if home := self.homes.get((header.path, name)):
                        yield path, home, f"{path} uses {name} of {home}"

    def graph(self, node_of: Callable[[Path], str]) -> Graph:
        nodes = {path: node_of(path) for path in self.sources}
        graph: Graph = defaultdict(dict)
        for user, used, why in self.dependencies():
            if nodes[user] != nodes[used]:
                graph[nodes[user]].setdefault(nodes[used], why)
        return graph


def shortest_circle(graph: Graph, start: str) -> List[str]:
    """Returns the reasons along the shortest way from start back to it, or none."""
    ways: List[Tuple[str, List[str]]] = [(start, [])]
    seen: Set[str] = set()
    for node, way in ways:
        for following, why in graph.get(node, {}).items():
            if following == start:
                return way + [why]
            if following not in seen:
                seen.add(following)
                ways.append((following, way + [why]))
    return []


def main() -> int:
    tree = Tree()
    levels: Dict[str, Callable[[Path], str]] = {
        "modules": tree.module,
        "folders": lambda path: str(path.parent),
    }
    status = 0
    for level, node_of in levels.items():
        graph = tree.graph(node_of)
        circles = {frozenset(way): way for way in (shortest_circle(graph, start) for start in graph) if way}
        for way in circles.values():
            print(f"A circle of {level}:", *way, sep="\n    ", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
