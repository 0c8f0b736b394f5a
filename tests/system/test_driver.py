# SPDX-License-Identifier: Apache-2.0
"""The driver's counters, on a made-up tree of two devices with four physical cores each. A rank takes two."""

import json
import os
import shutil
import struct
import time

import pytest
from harness import START, STOP, ctl, record, wait_for
from ranks import diagnose, job, verdicts
from usage import slices_of

NOBODY = [("hang", [], [0, 1, 2, 3], None)]
# The folders of the ECC counters, the health and a core's statuses.
LAYOUTS = {
    "2.30": ("stats/hardware", "stats/hardware/health_status", "stats/status"),
    "2.31": ("health_status/ecc_counters", "health_status", "stats/application/status"),
}


class Tree:
    """Every counter begins above zero, as after other jobs."""

    def __init__(self, root, layout="2.31"):
        self.root, (self.ecc_folder, self.health_folder, self.status_folder) = root, LAYOUTS[layout]
        for device in range(2):
            self.ecc(device, 5), self.health(device, "")
        for core in range(8):
            self.status(core, "hw_error", 5), self.status(core, "timeout", 5), self.status(core, "hw_nc_ue_error", 0)

    def write(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_text(f"{value}\n")
        (self.root / "new").rename(self.root / path)

    def ecc(self, device, value):
        self.write(f"neuron{device}/{self.ecc_folder}/mem_ecc_uncorrected", value)

    def health(self, device, value):
        self.write(f"neuron{device}/{self.health_folder}/unhealthy_components", value)

    def status(self, core, name, value):
        self.write(f"neuron{core // 4}/neuron_core{core % 4}/{self.status_folder}/{name}/total", value)

    def throttle(self, core, mean):
        line = mean
        if isinstance(mean, int):
            line = f"entries=1 mean={mean}/255({mean * 100 // 255}%) max=255/255(100%) min=0/255(0%) first_ts=1"
        self.write(f"neuron{core // 4}/neuron_core{core % 4}/stats/hardware/ham_throttle/throttle", line)

    def files(self):
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in self.root.rglob("*") if path.is_file()}


def brief():
    return json.loads(ctl("snapshot", "--brief").stdout)


def said(words):
    return [note["kind"] for note in diagnose()["notes"] if words in note["message"]] == ["undecided"]


def errors_noted(report):
    return [note for note in report["notes"] if note["kind"] == "hardware_error"]


@pytest.fixture
def hang(folder, start_daemon, start_producer):
    """Four ranks have waited for 20 s, the counters change, and the ranks exit, which brings on a reading."""

    def run(change, layout="2.31", absent=(), placed=True, between=None, before=lambda tree: None, **settings):
        before(tree := Tree(folder / "sysfs", layout))
        daemon = start_daemon(DriverDirectory=tree.root, DrainInterval="10ms", **settings)
        producers = []
        for each in job(steps=5, base=time.time_ns() - 20 * 10**9):
            cores = {"NEURON_RT_VISIBLE_CORES": str(each.rank)} if placed else {}
            producer = start_producer(env={**os.environ, **cores, "NRT_TRACE_JOB": "llama"})
            producers.append((each if each.rank in absent else each.wait()).write(producer))
        wait_for(lambda: "devices" in (taken := brief()) and placed == all("hardware" in c for c in taken["cores"]))
        wait_for(lambda: len(absent) == 4 or daemon.counter("hangs"))

        if between:
            between(tree), tree.status(7, "timeout", 6)
            wait_for(lambda: brief()["devices"][1]["timeouts"][3] == 6)
        change(tree)
        # A victim's timeouts rise too. This one comes last, and shows that all has been read.
        tree.status(0, "timeout", 6)
        files = tree.files()
        for producer in producers:
            producer.send("close"), producer.exit()
        wait_for(lambda: brief()["devices"][0]["timeouts"][0] == 6)
        assert tree.files() == files
        return diagnose()

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_core_whose_errors_rose_is_the_suspect(hang, folder, layout):
    report = hang(lambda tree: tree.status(5, "hw_error", 7), layout)

    assert verdicts(report) == [("hang", [2], [0, 1, 3], "device")]
    assert "on device neuron1: 2 hardware errors," in report["findings"][0]["message"]
    taken = brief()
    assert [(core["hardware"]["hw_errors"], core["hardware"]["timeouts"]) for core in taken["cores"]] == [
        (0, 1),
        (0, 0),
        (2, 0),
        (0, 0),
    ]
    healthy = {"ecc_uncorrected": 5, "unhealthy_components": "", "timeouts": [5] * 4}
    assert taken["devices"][1] == healthy | {"hw_errors": [5, 7, 5, 5]}
    assert diagnose("-", input=json.dumps(taken).encode())["findings"] == report["findings"]


def everywhere(name, value):
    return lambda tree: [tree.status(core, name, value) for core in range(8)]


CASES = {
    "ecc": (lambda tree: tree.ecc(1, 6), [2, 3], "1 uncorrected ECC error,"),
    "health": (lambda tree: tree.health(0, "hbm,link_efa"), [0, 1], "unhealthy hbm,link_efa,"),
    "core before device": (lambda tree: (tree.ecc(1, 6), tree.status(6, "hw_error", 6)), [3], "1 hardware error,"),
    "cleared, then risen": (lambda tree: tree.status(2, "hw_error", 1), [1], "1 hardware error,"),
    "cleared": (everywhere("hw_error", 0), [], "No culprit"),
    "timeouts": (lambda tree: tree.status(4, "timeout", 9), [], "No culprit"),
    "everywhere": (everywhere("hw_error", 6), [], "trouble for 3 other cores"),
    "no numbers": (lambda tree: (tree.ecc(0, "-5"), tree.status(4, "hw_error", "9" * 99)), [], "No culprit"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_makes_a_suspect(hang, case):
    change, culprits, words = CASES[case]
    (finding,) = hang(change)["findings"]

    assert finding["culprits"] == culprits and words in finding["message"]


@pytest.mark.parametrize("failed, then, errors", [(0, 5, 0), (2, 6, 1)])
def test_an_ecc_counter_that_could_not_be_read_has_not_been_cleared(hang, failed, then, errors):
    hang(lambda tree: tree.ecc(1, then), between=lambda tree: tree.ecc(1, failed))
    assert [core["hardware"]["ecc_uncorrected"] for core in brief()["cores"]] == [0, 0, errors, errors]


def test_a_component_that_was_unhealthy_before_is_only_mentioned(hang):
    report = hang(lambda tree: tree.health(1, "sram"), before=lambda tree: tree.health(1, "hbm,sram"))

    assert verdicts(report) == NOBODY
    assert "unhealthy sram, with no rise" in report["findings"][0]["message"]


def test_a_rank_that_never_came_is_still_the_culprit(hang):
    assert verdicts(hang(lambda tree: tree.status(0, "hw_error", 6), absent=[3])) == [("hang", [3], [0, 1, 2], "host")]


def test_errors_that_a_job_outlives_are_noted_and_logged(hang, folder):
    report = hang(lambda tree: tree.status(3, "hw_nc_ue_error", 1), absent=range(4))

    (note,) = errors_noted(report)
    assert not report["findings"] and (note["kind"], note["culprits"]) == ("hardware_error", [])
    assert note["message"].startswith("The driver says of rank 1 ")
    assert (folder / "daemon.log").read_text().count(note["message"]) == 1


def test_history_keeps_the_errors_and_the_suspect(hang, folder):
    (history := folder / "history").mkdir()
    hang(lambda tree: tree.status(5, "hw_error", 7), HistoryDirectory=history)

    # Asking for history writes what the daemon holds.
    wait_for(lambda: ctl("history") and verdicts(diagnose(history)) == [("hang", [2], [0, 1, 3], "device")])
    (note,) = errors_noted(diagnose(history))
    assert note["kind"] == "hardware_error" and "on device neuron1: 2 hardware errors," in note["message"]


def test_a_process_that_does_not_say_which_cores_it_has_is_no_suspect(hang):
    assert verdicts(hang(lambda tree: tree.status(0, "hw_error", 6), placed=False)) == NOBODY
    assert brief()["devices"][0]["hw_errors"][0] == 6
    assert [fact["gap"] for fact in brief()["facts"]] == ["unmapped"] * 4
    assert said("it is not certain which of the host's cores that is. Nor were they for 3 other cores.")


def test_a_list_with_a_hole_is_followed(folder, start_daemon, start_producer):
    tree = Tree(folder / "sysfs")
    start_daemon(DriverDirectory=tree.root, DrainInterval="10ms")
    producer = start_producer(2, env={**os.environ, "NEURON_RT_VISIBLE_CORES": "1,6"})
    for nc_idx in 0, 1:
        running = dict(nc=nc_idx, tracking_id=1, time_ns=time.time_ns())
        start = record("nc_exec_running", START, id=1, data=struct.pack("<IIQ", (1, 6)[nc_idx], 1, 10), **running)
        producer.write(start, record("nc_exec_running", STOP, id=2, data=struct.pack("<Q", 20), **running))
    wait_for(lambda: ["hardware" in core for core in brief()["cores"]] == [True, True])

    tree.status(2, "hw_error", 9), tree.status(6, "hw_error", 6)
    producer.send("close"), producer.exit()
    wait_for(lambda: brief()["devices"][1]["hw_errors"][2] == 6)
    assert [core["hardware"]["hw_errors"] for core in brief()["cores"]] == [0, 1]
    (note,) = errors_noted(diagnose("-", input=json.dumps(brief()).encode()))
    assert "core 6" in note["message"]


@pytest.mark.parametrize("missing", ["neuron*/neuron_core*", "neuron*/neuron_core*/stats"])
def test_a_driver_that_cannot_be_read_is_no_all_clear(folder, start_daemon, start_producer, missing):
    tree = Tree(folder / "sysfs")
    for path in tree.root.glob(missing):
        shutil.rmtree(path)
    start_daemon(DriverDirectory=tree.root, DrainInterval="10ms")
    for each in job(steps=5, base=time.time_ns() - 20 * 10**9):
        each.wait().write(start_producer(env={**os.environ, "NEURON_RT_VISIBLE_CORES": str(each.rank)}))
    wait_for(lambda: [fact["gap"] for fact in brief().get("facts", [])] == ["unreadable"] * 4)
    assert said("the driver's counters cannot be read.")


def test_without_a_driver_nothing_is_said(folder, start_daemon, start_producer):
    daemon = start_daemon(DriverDirectory=folder / "absent")
    for each in job(steps=5, base=time.time_ns() - 20 * 10**9):
        each.wait().write(start_producer(env={**os.environ, "NEURON_RT_VISIBLE_CORES": str(each.rank)}))
    wait_for(lambda: daemon.counter("hangs"))

    said = ctl("snapshot", "--brief").stdout + ctl("diagnose").stdout + daemon.log().encode()
    assert not [word for word in (b'"devices"', b"hardware", b"The driver", b"absent") if word in said]


def test_a_core_is_as_throttled_as_its_slower_half_or_else_unknown(hang):
    def throttle(tree):
        for core, mean in enumerate([255, 255, 255, 51, "not configured", "no entries", 256]):
            tree.throttle(core, mean)

    hang(lambda tree: None, before=throttle)
    taken = brief()
    cores = sorted(taken["cores"], key=lambda core: core["worker_gid"])
    series = [slices_of(taken, core["nc_idx"], core["producer"]) for core in cores]
    assert [{each.figures["throttled"] for each in slices} for slices in series] == [{0}, {800}, set(), set()]
