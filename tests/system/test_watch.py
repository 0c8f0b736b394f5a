# SPDX-License-Identifier: Apache-2.0
"""watch, on the socket and in nrt-tracectl, and diagnose --exit-code. All jobs are simulated."""

import json
import os
import socket
import subprocess
import time

import pytest
from harness import CTL, PATIENCE, START, ctl, record, wait_for
from ranks import job, snapshot
from supervisor import Supervised

QUICK = {"DrainInterval": "10ms"}


class Hang:
    """Rank 0 has waited for 9 s, and the others have not come."""

    def __init__(self, start_producer, job_id, size=2, **environment):
        env = os.environ | {"NRT_TRACE_JOB": job_id} | environment
        self.ranks = job(size, 6, time.time_ns() - 10**10)
        self.ranks[0].wait()
        self.producers = [rank.write(start_producer(env=env)) for rank in reversed(self.ranks)][::-1]

    def go_on(self):
        calls = self.ranks[0].events[-2:]
        for rank, producer in zip(self.ranks, self.producers):
            now, rank.events[:] = (time.time_ns() - rank.base) / 10**6, [None] * len(rank.events)
            for call in reversed(calls if rank.rank == 0 else []):
                rank.add(call["event_type"], "stop", now, call["id"])
            rank.execute(now + 1, now + 2, now + 3)
            rank.events = [event for event in rank.events if event]
            rank.write(producer)

    def end(self):
        for producer in self.producers:
            producer.kill()


class Watch:
    def __init__(self, folder, cleanup, name, *flags):
        self.out, self.err, self.ran = (folder / f"{name}.{ending}" for ending in ("out", "err", "ran"))
        self.ran.touch()
        with self.out.open("w") as out, self.err.open("w") as err:
            environment = os.environ | {"RAN": str(self.ran)}
            self.process = subprocess.Popen([CTL, "watch", *flags], stdout=out, stderr=err, env=environment, cwd=folder)
        cleanup.callback(self.process.wait), cleanup.callback(self.process.kill)

    def lines(self, count, path=None):
        def read():
            assert self.process.poll() is None, self.err.read_text()
            lines = (path or self.out).read_text().split("\n")[:-1]
            return len(lines) >= count and lines

        return wait_for(read, f"{count} lines")

    def messages(self, count, path=None):
        return [json.loads(line) for line in self.lines(count, path)]


@pytest.fixture
def watch(folder, cleanup):
    names = iter(range(10))
    return lambda *flags: Watch(folder, cleanup, next(names), *flags)


@pytest.fixture
def hang(start_producer):
    return lambda *arguments, **keys: Hang(start_producer, *arguments, **keys)


def events(messages):
    return [(each["event"], each.get("job_id"), each.get("outcome")) for each in messages]


def test_a_finding_opens_changes_and_closes(start_daemon, hang):
    daemon = start_daemon(**QUICK)
    stopped = hang("a", 3)
    wait_for(lambda: daemon.counter("hangs"))

    with daemon.connect() as watcher:
        opened = watcher.ask("watch")
        assert watcher.receive() == {"event": "listed"}
        (finding,) = json.loads(ctl("diagnose", "--format=json").stdout)["findings"]
        assert finding.keys() < opened.keys() and (opened["event"], opened["waiting"]) == ("open", [0])

        stopped.producers[1].write(
            record("nrt_execute", START, id=9000, time_ns=stopped.ranks[1].ns(stopped.ranks[1].now + 1)),
            record("kbl_exec_wait", START, id=9001, time_ns=stopped.ranks[1].ns(stopped.ranks[1].now + 1)),
        )
        changed = watcher.receive()
        assert [changed[key] for key in ("event", "id", "culprits", "waiting")] == ["change", opened["id"], [2], [0, 1]]

        stopped.end()
        while (last := watcher.receive())["event"] != "close" or last["id"] != opened["id"]:
            pass
        assert last["outcome"] in ("ended", "cleared")
    wait_for(lambda: daemon.ask("watch") == {"event": "listed"}, "nothing to be open")


def test_the_command_gets_what_lasts_or_ends_and_not_what_clears(start_daemon, hang, watch):
    start_daemon(**QUICK)
    patient, eager = (watch("--format=json", "--exec", 'cat >>"$RAN"', "--grace", grace) for grace in ("1h", "0s"))
    clearing = hang("clears")
    patient.lines(1), eager.lines(1, eager.ran)
    clearing.go_on()
    patient.lines(2), eager.lines(2)
    ending = hang("ends")
    patient.lines(3)
    for producer in ending.producers:
        producer.send("close")
    for producer in ending.producers:
        producer.exit()

    cleared, ended = [("open", "clears", None), ("close", "clears", "cleared")], [("open", "ends", None)]
    ended.append(("close", "ends", "ended"))
    assert events(patient.messages(4))[:2] == cleared
    assert events(patient.messages(2, patient.ran))[:2] == ended
    assert events(eager.messages(4, eager.ran))[:2] == cleared


def test_a_job_s_text_stays_text(start_daemon, folder, hang, watch):
    name = "$(touch a)`touch b`';touch c;'\"\n\x1b[2J"
    start_daemon(**QUICK)
    hang("other"), hang(name)
    watcher = watch("--job", name, "--grace=0s", "--exec", 'env >"$RAN.env"; cat >>"$RAN"; exit 7')

    assert [each["job_id"] for each in watcher.messages(1, watcher.ran)] == [name]
    wait_for(lambda: "failed with status 7" in watcher.err.read_text())
    (line,) = watcher.lines(1)
    assert " open   hang in job $(touch a)" in line and "\x1b" not in line
    assert not list(folder.glob("[abc]")) and "touch" not in (folder / "0.ran.env").read_text()


def test_a_command_that_is_stuck_holds_up_no_other_finding(start_daemon, folder, hang, watch):
    start_daemon(**QUICK)
    os.mkfifo(folder / "gate")
    watcher = watch("--grace=0s", "--exec", 'tee -a "$RAN" | if grep -q stuck; then cat gate; fi')
    try:
        hang("stuck"), watcher.lines(1, watcher.ran)
        hang("next")
        assert [each["job_id"] for each in watcher.messages(2, watcher.ran)] == ["stuck", "next"]
    finally:
        (folder / "gate").write_text("")


@pytest.mark.parametrize("supervised", [False, True], ids=["alone", "under a service manager"])
def test_a_restart_of_the_daemon_is_told_and_opens_nothing_twice(
    start_daemon, folder, cleanup, hang, watch, supervised
):
    if supervised:
        cleanup.callback((daemon := Supervised(folder, **QUICK)).close)
    daemon = daemon.start() if supervised else start_daemon(**QUICK)
    first = hang("first")
    watcher = watch("--format=json", "--grace=0s", "--exec", 'cat >>"$RAN"')
    watcher.lines(1, watcher.ran)

    daemon.kill(), watcher.lines(2), daemon.start()
    wait_for(lambda: daemon.ask("watch").get("culprits") == [1] and "answers again" in watcher.err.read_text())
    hang("second")
    wait_for(lambda: "second" in watcher.ran.read_text())
    first.go_on()
    wait_for(lambda: "cleared" in watcher.ran.read_text())

    told = [("open", "first", None), ("open", "second", None), ("close", "first", "cleared")]
    printed, ran = (
        [each for each in events(watcher.messages(3, path)) if each[0] != "change"] for path in (None, watcher.ran)
    )
    assert ran == told and printed == [told[0], ("lost", None, None), *told[1:]]


def test_after_a_loss_what_is_not_listed_again_closes(folder, cleanup, watch):
    """The test plays the daemon."""
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(folder / "client.sock")), listener.listen(), listener.settimeout(PATIENCE)
    watcher = watch("--format=json", "--grace=1h", "--exec", 'cat >>"$RAN"')
    gone, same, other = ({"event": "open", "id": name, "job_id": name, "culprits": [1]} for name in "abc")
    listed, lost = {"event": "listed"}, {"event": "lost", "count": 7}
    sent = gone, same, other, listed, {"event": "later"}, lost, same, other | {"culprits": [2]}, listed

    cleanup.enter_context(listener.accept()[0]).sendall(
        b"".join(json.dumps(each, separators=",:").encode() + b"\0" for each in sent)
    )

    messages = watcher.messages(6)[3:]
    assert events(messages) == [("lost", None, None), ("change", "c", None), ("close", "a", "unknown")]
    assert messages[0]["count"] == 7 and watcher.ran.read_text() == ""


def test_without_a_daemon_it_says_so():
    assert b"no daemon is listening" in ctl("watch", status=1).stderr


def test_the_exit_code_is_3_for_a_finding_and_0_only_for_what_was_judged(daemon):
    healthy, hung, paused = job(), job(), job()
    hung[0].wait(), paused[0].wait()

    for flag in "--format=table", "--format=json", "--format=html":
        ctl("diagnose", "--exit-code", flag, "-", input=snapshot(hung, 20000), status=3)
    ctl("diagnose", "-", input=snapshot(hung, 20000))
    ctl("diagnose", "--exit-code", "-", input=snapshot(healthy))
    ctl("diagnose", "--exit-code", "-", input=snapshot(paused, 100))
    assert b"no rank to judge" in ctl("diagnose", "--exit-code", status=1).stderr
