# SPDX-License-Identifier: Apache-2.0
"""What a row finds, and its Markdown."""

from dataclasses import dataclass
from statistics import median


def figure(value):
    """Three significant digits, and no exponent."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 or size == 0 else 1 if size >= 10 else 2}f}"


def spread(samples, unit=""):
    """The median, and the range if there is one."""
    least, most = figure(min(samples)), figure(max(samples))
    return f"{figure(median(samples))}{unit}" + (f" ({least}–{most})" if least != most else "")


def grid(heading, rows):
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [heading, ["---"] * len(heading), *rows])


def judged(bound, target, unit, result):
    if target is None:
        return ""
    met = result >= target if bound == "≥" else result <= target
    return f"{bound}{target:,g}{unit.removesuffix(' as long').removesuffix(' more')}{'' if met else ' **missed**'}"


@dataclass
class Table:
    """It is a detail, unless it comes `first`."""

    title: str
    heading: list
    rows: list
    first: bool = False

    def markdown(self):
        return f"### {self.title}\n\n{grid(self.heading, self.rows)}"


@dataclass
class Detail:
    """A result that is printed, and left out of the manual."""

    result: object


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
        verdict = judged("≤", self.target, self.unit, median(self.samples))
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
        ours = f"{figure(median(self.ours))}{self.measure}"
        verdict = judged(self.bound, self.target, self.unit, median(self.results()))
        return [self.work, ours, self.peer, spread(self.results(), self.unit), verdict]

    def headline(self, order, label):
        return Headline(order, label, f"{figure(median(self.results()))}{self.unit}")


class Speedup(Comparison):
    """How many times as fast as the peer we are."""

    unit, bound = "x", "≥"

    def result(self, ours, theirs):
        return theirs / ours


class Multiple(Comparison):
    """How many times as long as the peer we take."""

    unit, bound = "x as long", "≤"

    def result(self, ours, theirs):
        return ours / theirs


class Overhead(Comparison):
    """How many nanoseconds we add to the peer."""

    unit, bound = " ns more", "≤"

    def result(self, ours, theirs):
        return ours - theirs


class RelativeOverhead(Overhead):
    unit = "% more"

    def result(self, ours, theirs):
        return 100 * (ours / theirs - 1)


def only(kind, results):
    return [result for result in results if isinstance(result, kind)]


def markdown(results: list[object]) -> str:
    heading = ["Work", "nrt-trace", "Beside", "Result", "Target"]
    tables = [
        *only(Table, results),
        Table("What it costs", ["Work", "Cost", "Target"], [cost.cells() for cost in only(Cost, results)]),
        Table("Beside its peers", heading, [comparison.cells() for comparison in only(Comparison, results)]),
    ]
    return "\n".join(table.markdown() for table in tables if table.rows)


def split(results: list[object]) -> tuple[list[object], list[object]]:
    """Those for the manual, and the details."""
    results = [Detail(each) if isinstance(each, Table) and not each.first else each for each in results]
    return [each for each in results if not isinstance(each, Detail)], [each.result for each in only(Detail, results)]


def headlines(results):
    lines = sorted(only(Headline, results), key=lambda line: line.order)
    return grid(["What", "Measured"], [[line.label, line.value] for line in lines])
