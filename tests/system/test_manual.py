# SPDX-License-Identifier: Apache-2.0
"""The docs' examples run, their links lead somewhere, and they leave out no public name."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from harness import BUILD, DATA, PATIENCE, SOURCE, ctl, wait_for

DOCS = SOURCE / "docs"
PAGES = [SOURCE / "README.md", *sorted(DOCS.rglob("*.md"))]


def build(folder, example, library, compiler="CC", *flags):
    command = shlex.split(f"{os.environ.get(compiler, 'cc' if compiler == 'CC' else 'c++')} {os.getenv('CFLAGS', '')}")
    command += ["-Wall", "-Wextra", "-Werror", f"-I{SOURCE}/include", *flags, DOCS / "examples" / example]
    command += [f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", f"-l{library}", "-o", folder / "example"]
    subprocess.run(command, check=True)
    return folder / "example"


@pytest.mark.parametrize("compiler", [["CC", "-std=c99"], ["CXX", "-xc++", "-std=c++11"]], ids=["c", "c++"])
def test_the_producer_example(folder, daemon, compiler):
    subprocess.run([build(folder, "producer.c", "nrt-trace", *compiler)], check=True)

    assert [(event["event_type"], event["phase"], event["data"]) for event in daemon.fetch()] == [
        ("nrt_execute", "start", {"model_id": 605291374318702, "model_name": "file.neff"}),
        ("nrt_tensor_write", "start", {"tensor_id": 7, "size": 4096}),
        ("nrt_tensor_write", "stop", {}),
        ("nrt_execute", "stop", {}),
    ]


@pytest.mark.parametrize("compiler", [["CC", "-std=c99"], ["CXX", "-xc++", "-std=c++11"]], ids=["c", "c++"])
def test_the_marks_example(folder, daemon, compiler):
    subprocess.run([build(folder, "marks.c", "nrt-trace", *compiler)], check=True)
    marks = [(event["phase"], event["data"]) for event in daemon.fetch(with_marks=True)]

    assert len(marks) == 8 and marks[4:] == [
        ("instant", {"name": "step", "step": 1}),
        ("start", {"name": "load_batch", "step": 1}),
        ("instant", {"name": "cache_miss", "step": 1}),
        ("stop", {"name": "load_batch"}),
    ]


def test_the_reader_example(folder, daemon, start_producer):
    program = build(folder, "sys-trace-reader.c", "nrt-sys-trace")

    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        wait_for(lambda: any(cursor["name"] == "@connection" for cursor in daemon.status()["cursors"]))
        start_producer().emit(3)
        printed, _ = reader.communicate(b"\n", PATIENCE)

    assert json.loads(printed)["events"] == daemon.fetch() and reader.returncode == 0


def test_the_scraper(daemon, start_producer):
    (script,) = re.findall(r"(?s)```python\n(.*?)```", (DOCS / "reference/socket.md").read_text())
    start_producer().emit(2)
    expected = [f"{event['timestamp_ns']} {event['event_type']} {event['phase']}" for event in daemon.fetch()]

    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == expected
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
    assert len(expected) == 2 and len(script.splitlines()) <= 10


@pytest.mark.parametrize("page", [*PAGES, SOURCE / "NEWS.md"], ids=lambda page: str(page.relative_to(SOURCE)))
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([^)#]+\.md)", (DOCS / "README.md").read_text())

    assert {DOCS / name for name in listed} >= set(DOCS.glob("*/*.md"))


def test_every_page_that_the_source_names_exists():
    folders = "analysis client common daemon debian deploy history include rpm systemd tools".split()
    files = [path for name in folders for path in (SOURCE / name).rglob("*") if path.is_file()]
    named = {name.decode() for path in files for name in re.findall(rb"\bdocs/[a-z/-]+\.md", path.read_bytes())}

    assert named and not [name for name in named if not (SOURCE / name).exists()]


def test_every_public_name_is_documented():
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in PAGES)))
    names = set()
    for line in (DATA / "surface.txt").read_text().splitlines():
        kind, name, *rest = line.split()
        names.add(re.sub("^nrt_trace_|_(bucket|sum|count)$", "", name) if kind == "metric" else name.split(".")[-1])
        names.update(rest)

    assert sorted(names - words) == []


def test_help_puts_each_command_under_one_task():
    tasks = re.findall(r"(?m)^([A-Z].*):\n((?:  [a-z-]+  +[A-Z].*\n)+)", ctl("--help").stdout.decode())
    listed = [line.split()[0] for _, lines in tasks for line in lines.splitlines()]
    sources = "".join(path.read_text() for path in (SOURCE / "client").rglob("*.c"))

    assert sorted(listed) == sorted(re.findall(r'const struct verb \w+ = \{\s+\.name = "(.*)"', sources))
    assert listed[:2] == ["run", "diagnose"] and "Other" not in dict(tasks)


def test_the_documented_defaults(folder, start_daemon):
    documented = re.findall(r"(?m)^\| `([A-Z]\w+)` \| (\S+) \|", (DOCS / "reference/configuration.md").read_text())
    shipped = re.findall(r"(?m)^#(\w+)=(.*)", (SOURCE / "systemd/nrt-traced.conf").read_text())
    (folder / "other").mkdir()
    spelled_out = start_daemon(folder / "other", **dict(shipped))

    assert {key: value.replace("none", "") for key, value in documented} == dict(shipped)
    assert spelled_out.status()["settings"] == start_daemon().status()["settings"]
    assert spelled_out.status()["settings"].keys() == dict(shipped).keys()


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("nrt-tracectl st", "stalls status"),
        ("nrt-tracectl nrt", ""),
        ("nrt-tracectl fetch --w", "--whole-spans --with-pid --with-marks"),
        ("nrt-tracectl tree --format ''", "table json folded svg"),
        ("nrt-tracectl fetch --clock = h", "host"),
        ("nrt-tracectl fetch --output ''", ""),
        ("nrt-tracectl cursors r", "remove"),
        ("nrt-traced --c", "--config --check"),
    ],
)
def test_completion(typed, offered):
    script = f""". {shlex.quote(str(SOURCE))}/shell-completion/nrt-traced
        COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _nrt_trace "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True).strip() == offered
