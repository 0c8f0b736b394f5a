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


def grid(heading, rows):
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [heading, ["---"] * len(heading), *rows])


def judged(bound, target, unit, result):
    if target is None:
        return ""
    met = result >= target if bound == "at least" else result <= target
    return f"{bound} {target:g}{unit}{'' if met else ', **missed**'}"


@dataclass
class Table:
    title: str
    heading: list
    rows: list
    first: bool = False

    def markdown(self):
        return f"### {self.title}\n\n{grid(self.heading, self.rows)}"


@dataclass
class Headline:
    """A row of the README's table. The lowest `order` comes first: under 50 for what a user pays."""

    order: int
    label: str
    value: str


@dataclass
class Cost:
    """A figure with no peer, of which less is better. The unit follows the number as it is: "%", or " MiB"."""

    work: str
    samples: list
    unit: str
    target: float = None

    def cells(self):
        verdict = judged("at most", self.target, self.unit, median(self.samples))
        return [self.work, spread(self.samples, self.unit), verdict]

    def headline(self, order, label):
        return Headline(order, label, f"{figure(median(self.samples))}{self.unit}")


@dataclass
class Comparison:
    """Times in the unit `measure`, a sample a round. A result is worked out within each round, so drift cancels."""

    work: str
    peer: str
    ours: list
    theirs: list
    target: float = None
    measure: str = " ns"

    def results(self):
        return [self.result(ours, theirs) for ours, theirs in zip(self.ours, self.theirs)]

    def cells(self):
        ours, theirs = spread(self.ours, self.measure), spread(self.theirs, self.measure)
        verdict = judged(self.bound, self.target, self.unit, median(self.results()))
        return [self.work, ours, self.peer, theirs, spread(self.results(), self.unit), verdict]

    def headline(self, order, label):
        return Headline(order, label, f"{figure(median(self.results()))}{self.unit}")


class Speedup(Comparison):
    """How many times as fast as the peer we are."""

    unit, bound = "x", "at least"

    def result(self, ours, theirs):
        return theirs / ours


class Multiple(Comparison):
    """How many times as long as the peer we take."""

    unit, bound = "x as long", "at most"

    def result(self, ours, theirs):
        return ours / theirs


class Overhead(Comparison):
    """How many nanoseconds we add to the peer."""

    unit, bound = " ns more", "at most"

    def result(self, ours, theirs):
        return ours - theirs


class RelativeOverhead(Overhead):
    unit = "% more"

    def result(self, ours, theirs):
        return 100 * (ours / theirs - 1)


def only(kind, results):
    return [result for result in results if isinstance(result, kind)]


def markdown(results):
    heading = ["Work", "nrt-trace", "Beside", "The peer", "Result", "Target"]
    tables = [
        *(table for table in only(Table, results) if table.first),
        Table("What it costs", ["Work", "Cost", "Target"], [cost.cells() for cost in only(Cost, results)]),
        Table("Beside its peers", heading, [comparison.cells() for comparison in only(Comparison, results)]),
        *(table for table in only(Table, results) if not table.first),
    ]
    return "\n".join(table.markdown() for table in tables if table.rows)


def headlines(results):
    lines = sorted(only(Headline, results), key=lambda line: line.order)
    return grid(["What", "Measured"], [[line.label, line.value] for line in lines])
