# SPDX-License-Identifier: Apache-2.0
"""What earlier releases stored still opens, and every name that they gave out is still there."""

import errno
import fcntl
import json
import os
import subprocess

import pytest
from harness import DATA, ctl
from raw import RawProducer, hello
from supervisor import Supervised
from surface import surface, verbs

CORE_COUNT = 16
each_release = pytest.mark.parametrize("release", sorted((DATA / "releases").iterdir()), ids=lambda path: path.name)


def unpack(*paths):
    return subprocess.check_output(["zstd", "-dc", *paths])


def served(release):
    return json.loads(unpack(release / "served.json.zst"))


def rings_of_two_cores(release):
    return next(path for path in release.glob("rings-*") if unpack(path)[CORE_COUNT] == 2)


def memory(path):
    fd = os.memfd_create(path.stem, os.MFD_ALLOW_SEALING)
    os.write(fd, unpack(path))
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd


@each_release
def test_stored_rings_and_cursors(release, folder, cleanup):
    daemon, expected = Supervised(folder, CursorExpiry="3650d"), served(release)
    cleanup.callback(daemon.close)
    daemon.stored = {path.stem: memory(path) for path in release.glob("*.zst") if ".json" not in path.name}

    daemon.start()

    for account in expected["accounts"]:
        found = daemon.cursor(account["name"])
        assert all(found[key] == account[key] for key in ("written", "read", "lost", "invalid", "unread"))
    assert daemon.fetch(peek=True) == expected["held"]
    assert daemon.fetch() == expected["default"]
    assert daemon.fetch(cursor="archive") == expected["archive"]
    (cost,) = daemon.ask("costs")["costs"]
    assert (cost["event_type"], cost["pc"], cost["cpu_cost"], cost["mem_cost"]) == ("Call", 4711, 12, 4096)


@each_release
def test_a_running_workload_brings_its_rings(release, folder, daemon, cleanup):
    rings = memory(rings_of_two_cores(release))
    cleanup.callback(os.close, rings)
    expected = served(release)["default"]

    with RawProducer(folder, hello(cores=2), offer=rings) as producer:
        assert producer.error == 0
        events = daemon.fetch()

    assert events == expected[:1022] and events[-1]["data"]["model_name"] == "file.neff"


@pytest.mark.parametrize("source", [1, 2], ids=["relay", "import"])
def test_the_relay_and_importer_of_1_0_0_are_refused(source, folder, daemon, cleanup):
    def rings(release):
        fd = memory(rings_of_two_cores(DATA / "releases" / release))
        cleanup.callback(os.close, fd)
        return fd

    for offer, error in (None, errno.EPROTONOSUPPORT), (rings("1.0.0"), errno.EPROTONOSUPPORT), (rings("1.1.0"), 0):
        with RawProducer(folder, hello(cores=2, source=source), offer=offer) as producer:
            assert producer.error == error
    assert "of nrt-trace 1.0.0; start it again" in daemon.log()


@each_release
def test_spool_files(release, daemon):
    ctl("import", "-", input=b"".join(path.read_bytes() for path in sorted(release.glob("trace-*"))))

    assert daemon.fetch()[-len(served(release)["held"]) :] == served(release)["held"]


def test_the_public_names(daemon):
    promised, found = set((DATA / "surface.txt").read_text().splitlines()), set(surface(daemon))
    if "wasm-instrument" not in verbs():
        promised = {line for line in promised if "wasm" not in line}

    assert not promised - found, "a released name is gone"
    assert not found - promised, "add these to tests/data/surface.txt"


@pytest.mark.parametrize(
    "stored",
    sorted([*DATA.glob("releases/*/snapshot-*"), *DATA.glob("releases/*/history")]),
    ids=lambda path: "-".join(path.parts[-2:]),
)
def test_facts_still_say_why(stored):
    findings = json.loads(ctl("diagnose", "--format=json", stored).stdout)["findings"]

    said = {(it["kind"], *it["culprits"], it["places"][0]["stack"][0]["function"]) for it in findings if it["places"]}
    assert said == {("straggler", 1, "augment"), ("hang", 0, "for_open")}
