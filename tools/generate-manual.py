#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Copies --help and the examples into docs/, and makes docs/man from those pages. With --check, only compares."""

import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
CTL = Path(os.environ.get("NRT_TRACE_BUILD", ROOT / "build")) / "nrt-tracectl"
MAN_PAGES = {
    "reference/commands.md": "nrt-tracectl.1",
    "reference/wasm.md": "nrt-wasm-run.1",
    "how-to/slurm.md": "nrt-slurm-diagnose.1",
    "how-to/act-on-a-verdict.md": "nrt-slurm-watch.1",
    "reference/producer.md": "libnrt-trace.3",
    "reference/sys-trace.md": "libnrt-sys-trace.3",
    "reference/configuration.md": "nrt-traced.conf.5",
    "reference/socket.md": "nrt-trace-socket.7",
    "reference/daemon.md": "nrt-traced.8",
}
# Pages that tell what follows the options in a command's --help. commands.md links to them in its place.
TOLD_IN = {
    "run": "../getting-started/trace-a-job.md",
    "diagnose": "diagnose.md",
    "doctor": "../how-to/check-a-host.md",
    "history": "history.md",
    "compare": "../how-to/compare-two-runs.md",
    "export": "summary.md#export",
    "watch": "../how-to/act-on-a-verdict.md#on-any-host",
    "metrics": "metrics.md",
    "snapshot": "snapshots.md",
    "simulate": "simulate.md",
    "import": "../how-to/saved-traces.md#import",
    "wasm-instrument": "wasm.md",
}
COMMON_USES = 4
# Lines of --help that the top of commands.md says for all commands.
SAID_ONCE = re.compile(r"(?m)^(Reads files and folders \(- for stdin\), or else|A folder may be a history\.).*\n")
# The pages' date. A clock would make each run differ.
RELEASED = "2026-12-25"


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def sections(verb: str) -> tuple[str, list[str], str]:
    """A command's --help: what precedes its options, their lines, and what follows."""
    head, _, rest = output(str(CTL), verb, "--help").partition("\nOptions:\n")
    options, _, tail = rest.partition("\n\n")
    return head.removeprefix("Usage: "), options.splitlines(), SAID_ONCE.sub("", tail)


def flags(lines: list[str]) -> str:
    return ", ".join(re.findall(r"--[a-z-]+", line)[0] for line in lines)


def block(text: str) -> str:
    return textwrap.indent(re.sub(r"\n{3,}", "\n\n", text).strip("\n") + "\n", "    ")


def one_example(verb: str, tail: str) -> str:
    """What follows the options, with only the fullest example."""
    text, *examples = re.split(r"(?m)^Examples?:\n", tail)
    own = re.findall(rf"nrt-tracectl {verb}\b.*", "".join(examples))
    return f"{text}Example: {max(own, key=len)}"


def commands(is_man_page: bool) -> str:
    """Describes an option once: at the top if many commands have it, and otherwise under the first."""
    verbs = {verb: sections(verb) for verb in re.findall(r"(?m)^  ([a-z-]+)  +[A-Z]", output(str(CTL), "--help"))}
    uses = Counter(line for _, options, _ in verbs.values() for line in options if "--format" not in line)
    home = {line: "Common options" for line in uses if uses[line] >= COMMON_USES}
    pages = ["## Common options\n\n" + block("\n".join(home))]
    for verb, (head, options, tail) in verbs.items():
        places: dict[str, list[str]] = {}
        for line in options:
            if "--help" not in line:
                places.setdefault(home.setdefault(line, f"As for {verb}") if line in uses else "", []).append(line)
        lines = places.pop("", []) + places.pop(f"As for {verb}", [])
        lines += [f"  {place}: {flags(found)}" for place, found in places.items()]
        see = "" if is_man_page or verb not in TOLD_IN else f"\n[In detail]({TOLD_IN[verb]})\n"
        shown = tail if is_man_page else "" if see else one_example(verb, tail)
        pages.append(f"## {verb}\n\n" + block("\n".join([head, *lines, "", shown])) + see)
    return "\n".join(pages)


def example(name: str) -> str:
    _licence, source = (DOCS / "examples" / name).read_text(encoding="utf-8").split("\n", 1)
    return f"```c\n{source}```\n"


def fill(page: str, is_man_page: bool = False) -> str:
    def fresh(match: re.Match[str]) -> str:
        return f"{match[1]}\n{example(match[3]) if match[3] else commands(is_man_page)}\n<!-- end {match[2]} -->"

    return re.sub(r"(?s)(<!-- begin (commands|example) ?(\S*) -->\n).*?<!-- end \2 -->", fresh, page)


def reference(man_page: str) -> str:
    name, section = man_page.rsplit(".", 1)
    return f"{name}({section})"


def link(source: str, text: str, target: str) -> str:
    page = os.path.normpath(Path(source).parent / target)
    return f"{text} (see {reference(MAN_PAGES[page]) if page in MAN_PAGES else page})"


def definitions(table: re.Match[str]) -> str:
    """A table is too wide for a terminal, so each row becomes a term and its text."""
    heading, _rule, *rows = (line.strip("| ").split(" | ") for line in table[0].splitlines())
    entries = []
    for term, *middle, text in rows:
        notes = "".join(f" {title}: {cell}." for title, cell in zip(heading[1:], middle))
        entries.append(f"{term}\n: {text}{notes}\n")
    return "\n".join(entries)


def roff(page: str, source: str) -> str:
    man_page = MAN_PAGES[source]
    name, section = man_page.rsplit(".", 1)
    _title, purpose, body = page.split("\n\n", 2)
    body = re.sub(r"(?m)^<!--.*\n", "", body)
    body = re.sub(r"\[([^]]+)\]\(([a-z./-]+\.md)[^)]*\)", lambda found: link(source, *found.groups()), body)
    body = re.sub(r"(?m)(^\|.*\n)+", definitions, body)
    body = re.sub(r"(?m)^## (.*)", lambda heading: f"# {heading[1].upper()}", body)
    others = ", ".join(reference(other) for other in MAN_PAGES.values() if other != man_page)
    purpose = purpose[0].lower() + purpose[1:].rstrip(".").replace("`", "").replace("_", r"\_")
    text = f"# NAME\n\n{name} - {purpose}\n\n{body}\n# SEE ALSO\n\n{others}\n\n"
    text += "The pages that end in .md are in /usr/share/doc/nrt-trace/docs.\n"
    facts = f"title={name.upper()}", f"section={section}", f"date={RELEASED}", "source=nrt-trace"
    flags = [word for fact in facts for word in ("-M", fact)]
    made = output("lowdown", "-s", "-Tman", "--out-no-smarty", "--parse-no-super", *flags, text=text)
    return f'.\\" Generated by tools/generate-manual.py. Do not edit.\n{made}'


def main() -> None:
    for source, man_page in MAN_PAGES.items():
        page = fill((DOCS / source).read_text(encoding="utf-8"))
        manual = roff(fill(page, is_man_page=True), source)
        for path, text in (DOCS / source, page), (DOCS / "man" / man_page, manual):
            if sys.argv[1:] != ["--check"]:
                path.write_text(text, encoding="utf-8")
            elif path.read_text(encoding="utf-8") != text:
                sys.exit(f"{path} is stale: run tools/generate-manual.py")


if __name__ == "__main__":
    main()
