# SPDX-License-Identifier: Apache-2.0
"""Reads an HTML page of nrt-tracectl's, and checks what must hold for every one."""

import re
from html.parser import HTMLParser

from harness import ctl

TAGS = """html head meta title style body h1 h2 h3 h4 p div span a b i code small section nav footer dl dt dd ul ol li
table tr th td details summary figure figcaption svg path""".split()
ATTRIBUTES = """lang charset name content class id href title style
viewbox preserveaspectratio shape-rendering fill d""".split()
WORK, WAIT, FAULT, STEP, SLOW = "#2e7d5b", "#4a7fc1", "#c62828", "#a9c4e8", "#f0b35e"


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children = tag, attributes, []

    @property
    def text(self):
        return " ".join(" ".join(each if isinstance(each, str) else each.text for each in self.children).split())

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, tag, kind=None):
        return [each for each in self.walk() if each.tag == tag and kind in (None, each.attributes.get("class"))]

    def texts(self, tag, kind=None):
        return [each.text for each in self.all(tag, kind)]

    def table(self, first):
        """The rows of the last table whose head begins so, by their first cells."""
        table = [each for each in self.all("table") if each.texts("th")[0] == first][-1]
        rows = [row.texts("td") for row in table.all("tr")[1:]]
        return {row[0]: dict(zip(table.texts("th")[1:], row[1:])) for row in rows}

    def rows(self):
        """A figure's drawings, by their labels."""
        cells = [each for each in self.children if isinstance(each, Element)]
        return {label.text: drawing for label, drawing in zip(cells, cells[1:]) if drawing.tag == "svg"}

    def extent(self, colour):
        """From where to where a drawing has that colour, in shares of its width. None if nowhere."""
        paths = "".join(each.attributes["d"] for each in self.all("path") if each.attributes.get("fill") == colour)
        edges = [float(each) / 1000 for each in re.findall(r"[MH]([\d.]+)", paths)]
        return (min(edges), max(edges)) if edges else None


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("", {})]

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS and all(name in ATTRIBUTES for name, _ in attributes), (tag, attributes)
        self.open[-1].children.append(element := Element(tag, dict(attributes)))
        self.open.append(element)
        if tag == "meta":
            self.open.pop()

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def page(verb, *arguments, **options):
    """Its body. It is whole, runs and loads nothing, its links lead somewhere, and its drawings fit."""
    source, parser = ctl(verb, "--format=html", *arguments, **options).stdout.decode(), Parser()
    parser.feed(source)
    (root,) = parser.open
    assert not re.search(r"[\0-\x09\x0b-\x1f]|url\(|@import", source)
    anchors = [each.attributes["id"] for each in root.walk() if "id" in each.attributes]
    assert len(set(anchors)) == len(anchors)
    for element in root.walk():
        assert "href" not in element.attributes or element.attributes["href"] in [f"#{each}" for each in anchors]
        numbers = re.split("[MHVLz ]+", element.attributes.get("d", ""))
        assert all(0 <= float(each) <= 1003 for each in numbers if each), element.attributes
    (body,) = root.all("body")
    assert not re.search(r"\b(nan|inf)\b|\(null\)", body.text.replace("nan-spreads", ""))
    body.size = len(source)
    return body
