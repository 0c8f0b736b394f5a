# SPDX-License-Identifier: Apache-2.0
"""What a row finds, and its Markdown."""

from dataclasses import dataclass
from statistics import median


def figure(value):
    """Three significant digits, and no exponent."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 or size == 0 else 1 if size >= 10 else 2}f}"


def spread(samples, unit=""):
    """The median and the range."""
    return f"{figure(median(samples))}{unit} ({figure(min(samples))} to {figure(max(samples))})"


@dataclass
class Table:
    title: str
    heading: list
    rows: list

    def markdown(self):
        lines = [self.heading, ["---"] * len(self.heading), *self.rows]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


@dataclass
class Comparison:
    """Nanoseconds an event, a sample a round. A result is worked out within each round, so drift cancels."""

    work: str
    peer: str
    ours: list
    theirs: list
    target: float

    def results(self):
        return [self.result(ours, theirs) for ours, theirs in zip(self.ours, self.theirs)]

    def cells(self):
        verdict = "" if self.meets(median(self.results())) else ", **missed**"
        result, target = spread(self.results(), self.unit), f"{self.bound} {self.target:g}{self.unit}{verdict}"
        return [self.work, spread(self.ours), self.peer, spread(self.theirs), result, target]


class Speedup(Comparison):
    """How many times as fast as the peer we are."""

    unit, bound = "x", "at least"

    def result(self, ours, theirs):
        return theirs / ours

    def meets(self, result):
        return result >= self.target


class Overhead(Comparison):
    """How many nanoseconds we add to the peer."""

    unit, bound = " ns more", "at most"

    def result(self, ours, theirs):
        return ours - theirs

    def meets(self, result):
        return result <= self.target


class RelativeOverhead(Overhead):
    unit = "% more"

    def result(self, ours, theirs):
        return 100 * (ours / theirs - 1)


def markdown(results):
    tables = [result for result in results if isinstance(result, Table)]
    if rows := [result.cells() for result in results if isinstance(result, Comparison)]:
        heading = ["Work", "nrt-trace, ns an event", "Beside", "Its ns an event", "Result", "Target"]
        tables.insert(0, Table("Beside its peers", heading, rows))
    return "\n".join(table.markdown() for table in tables)
