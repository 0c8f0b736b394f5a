# SPDX-License-Identifier: Apache-2.0
"""Where `history` says that a job's time went, and what each host cost. All jobs are simulated."""

import json
import os
import random
import shutil
import subprocess
import sys
import time

import pytest
from harness import CTL, DATA, PATIENCE, SANITIZED, SOURCE, ctl, wait_for
from pytest import approx
from ranks import MS, Rank, job, run, snapshot, train
from script import BASE

USES = "productive", "startup", "compile", "checkpoint", "hang", "restart", "slow", "idle", "unknown"


@pytest.fixture
def history(folder):
    return folder / "history"


def account(*arguments):
    """Whatever the input, each job's parts add up, and so do those of its timeline."""
    found = json.loads(ctl("history", "--format=json", *arguments).stdout)
    for each in found["jobs"]:
        length, at = each["stop_ns"] - each["start_ns"], each["start_ns"]
        assert list(each["time"]) == [f"{use}_ns" for use in USES] and sum(each["time"].values()) == length
        assert each["goodput"] == approx(each["time"]["productive_ns"] / max(length, 1), abs=1e-3)
        for part in each["timeline"]:
            assert part["start_ns"] == at and sum(part.get(key, 0) for key in each["time"]) == part["stop_ns"] - at
            at = part["stop_ns"]
        assert at == each["stop_ns"]
    for host in found["hosts"]:
        assert host["hardware_ns"] + host["code_ns"] + host["unclear_ns"] == host["lost_ns"]
    return found


def seconds(found):
    return {use: found["time"][f"{use}_ns"] / 1e9 for use in USES}


def only(**uses):
    return dict.fromkeys(USES, 0) | uses


def attempt(at, startup=0, size=4, restart=0, job_id="j", **origin):
    """Ranks that begin to load their model at that millisecond."""
    ranks = [Rank(rank, job_id=job_id, restart=restart, **origin) for rank in range(size)]
    for each in ranks:
        each.origin["producer"] += int(at) * 100
        each.origin["pid"] += int(at) % 100000
        each.call("nrt_load_collectives", at, at + startup, g_device_id=each.rank, g_device_count=size)
        each.now = at + startup
    return ranks


def end(ranks, state="closed", after=0):
    last = max(each.now for each in ranks)
    return [each.end(state, last - each.now + after) for each in ranks]


def save(folder, *attempts, host="a"):
    folder.mkdir(exist_ok=True)
    for ranks in attempts:
        (folder / f"{len(os.listdir(folder))}.json").write_bytes(snapshot(ranks, 1, host))
    return folder


@pytest.fixture
def forms(folder, history, start_daemon):
    """Gives snapshots as they are, as the history that a daemon makes of them, and as that one's roll-ups."""

    def convert(snapshots):
        daemon = start_daemon(HistoryDirectory=history)
        ctl("import", snapshots)
        wait_for(lambda: set(daemon.states()) == {"exited"})
        daemon.ask("history"), daemon.stop()
        aged = shutil.copytree(history, folder / "aged", ignore=shutil.ignore_patterns("executions-*"))
        return snapshots, history, aged

    return convert


TRAINER = """
import sys
from marked import *
from nrt_trace import step

init()
for number in range(int(sys.argv[1]), int(sys.argv[2])):
    step(number)
    libnrt.standin_execution_begin()
    time.sleep(0.12)
    libnrt.standin_execution_end()
    print(time.time_ns(), flush=True)
"""


@pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")
def test_four_cores_with_one_restart(history, start_daemon):
    daemon, steps = start_daemon(HistoryDirectory=history), []
    shared = {"PYTHONPATH": f"{SOURCE}/client/python:{SOURCE}/tests/system", "NRT_TRACE_JOB": "j", "WORLD_SIZE": "4"}
    for restart, numbers in enumerate([("0", "10"), ("6", "16")]):
        command = [CTL, "run", "--", sys.executable, "-c", TRAINER, *numbers]
        own = [{"RANK": str(rank), "TORCHELASTIC_RESTART_COUNT": str(restart)} for rank in range(4)]
        ranks = [subprocess.Popen(command, env=os.environ | shared | each, stdout=subprocess.PIPE) for each in own]
        for ends in [list(map(int, each.communicate(timeout=PATIENCE)[0].split())) for each in ranks]:
            steps.append((ends[-1] - ends[0]) / 9)
        wait_for(lambda: set(daemon.states()) == {"exited"})
    daemon.ask("history"), daemon.stop()

    (found,) = account(history)["jobs"]
    rows = json.loads(ctl("executions", "--format=json", history).stdout)["executions"]

    assert (found["cores"], found["restarts"], found["steps"], found["repeated_steps"]) == (4, 1, 20, 4)
    assert 0.9 * min(steps) < found["step_ns"] < 1.1 * max(steps)
    assert found["time"]["restart_ns"] > found["repeated_ns"] > 0 and found["time"]["startup_ns"] > 0
    assert [(row["restart"], row["step"]) for row in rows if row["rank"] == 2] == [
        *((0, number) for number in range(10)),
        *((1, number) for number in range(6, 16)),
    ]
    text = ctl("history", history).stdout.decode()
    assert "4 cores" in text and "1 restart" in text and "4 steps were done again" in text


def test_a_hang_of_two_minutes(history, start_daemon, start_producer):
    daemon = start_daemon(HistoryDirectory=history, HostName="trn-1")
    ranks = job(4, 40, time.time_ns() - 124 * 10**9, work=lambda rank, step: 98)
    for each in ranks[:3]:
        each.wait()
    producers = [each.write(start_producer(env=os.environ | {"NRT_TRACE_JOB": "j"})) for each in ranks]
    wait_for(lambda: "hangs. Rank 3" in daemon.log())
    (during,) = account()["jobs"]
    uses = daemon.ask("metrics")["processes"][0]["cores"][0]["time_ns"]
    for each in producers:
        each.kill()
    wait_for(lambda: set(daemon.states()) == {"exited"})
    hung = (time.time_ns() - ranks[0].ns(4000)) / 1e9
    daemon.ask("history"), daemon.stop()

    found = account(history)
    (after,), (host,) = found["jobs"], found["hosts"]

    assert 120 <= seconds(during)["hang"] <= seconds(after)["hang"] <= hung and 120 <= uses["hang"] / 1e9 <= hung
    assert seconds(after) == approx(only(productive=4, hang=seconds(after)["hang"]), abs=0.01)
    assert uses["productive"] / 1e9 == approx(4, abs=0.01)
    assert (host["host"], host["jobs"], host["findings"]) == ("trn-1", 1, 1)
    assert host["lost_ns"] == approx(after["time"]["hang_ns"], abs=10 * MS)
    assert after["core_hours"]["hang"] == approx(4 * seconds(after)["hang"] / 3600, rel=0.01)
    # A window that holds nothing but the hang.
    (late,) = account(f"--since=@{ranks[0].ns(60000) // 10**9}", history)["jobs"]
    assert seconds(late)["hang"] >= 60 and late["goodput"] == 0


def test_each_use_from_each_form(folder, forms):
    first = train(attempt(0, startup=20000), range(300))
    for each in first:
        each.pause(8000, "save_checkpoint")
    train(first, range(300, 500))
    for each in first:
        each.call("nrt_load", each.now, each.now + 6000).now += 6000
    train(first, range(500, 600))
    for each in first[:3]:
        each.wait(timeout=30000)
    second = train(attempt(first[0].now + 15000, startup=10000, restart=1), range(550, 800))
    truth = only(productive=80, startup=30, compile=6, checkpoint=8, hang=30, restart=15 + 5)

    for form in forms(save(folder / "saved", end(first, "died"), end(second))):
        found = account(form)
        (each,) = found["jobs"]

        assert seconds(each) == approx(truth, abs=0.35), form
        assert (each["cores"], each["steps"], each["repeated_steps"]) == (4, 850, 50)
        assert each["step_ns"] == approx(100 * MS, rel=0.01)
    # A hang costs the restart, the next start-up and the steps that are done again, too.
    assert account(folder / "saved")["hosts"][0]["code_ns"] / 1e9 == approx(30 + 15 + 10 + 5, abs=0.01)
    assert b"Cost: 1.00 min, or 0.067 core-hours. Cause: absent." in ctl("history", folder / "saved").stdout


@pytest.mark.parametrize("pauses", [(9000, 0, 0, 0), (9000, 6000, 6000, 2000), (9000,) * 4])
def test_a_checkpoint_lasts_until_the_last_rank_is_done(folder, pauses):
    ranks = train(attempt(0), range(30))
    for each, ms in zip(ranks, pauses):
        each.pause(ms, "checkpoint")

    (found,) = account(save(folder / "saved", end(train(ranks, range(30, 60)))))["jobs"]

    assert seconds(found) == approx(only(productive=6, checkpoint=9), abs=0.01)


def test_attempts_that_never_execute(folder):
    (starting,) = account(save(folder / "starting", end(attempt(0, startup=7000))))["jobs"]
    first, fourth = train(attempt(0), range(10)), train(attempt(60000, restart=3), range(10, 20))
    (looping,) = account(save(folder / "looping", end(first), end(fourth)))["jobs"]

    assert seconds(starting) == only(startup=7) and starting["steps"] == 0
    assert seconds(looping) == approx(only(productive=2, restart=59), abs=0.01) and looping["restarts"] == 3


@pytest.mark.parametrize("serves", [False, True])
def test_time_on_the_host_is_idle_only_between_requests(folder, serves):
    chance = random.Random(1)
    gaps = [chance.expovariate(1 / 50) if serves else chance.uniform(45, 55) for _ in range(500)]
    ranks = run(attempt(0, size=1), len(gaps), gap=lambda rank, step: gaps[step], work=lambda rank, step: 19)

    (found,) = account(save(folder / "saved", end(ranks)))["jobs"]

    assert found["goodput"] == approx(10000 / (10000 + sum(gaps)) if serves else 1, abs=0.03)
    assert found["time"]["unknown_ns"] == 0


def test_a_later_daemon_does_not_undo_the_start_up(folder, forms):
    history = forms(save(folder / "saved", end(train(attempt(0, startup=3000, size=1), range(10)))))[1]
    (path,) = history.glob("*/*/processes-*")
    row = json.loads(subprocess.check_output(["zstd", "-dc", path]).splitlines()[-1]) | {"began_ns": 0, "ready_ns": 0}
    with path.open("ab") as file:
        subprocess.run(["zstd"], input=json.dumps(row).encode() + b"\n", stdout=file, check=True)

    assert seconds(account(history)["jobs"][0]) == approx(only(startup=3, productive=1), abs=0.01)


def test_a_brief_snapshot_has_earlier_steps_as_sums(folder, daemon):
    ranks = train(attempt(0, size=1), range(400))
    ranks[0].now += 25000
    ctl("import", save(folder / "saved", end(train(ranks, range(400, 1000)))))
    wait_for(lambda: set(daemon.states()) == {"exited"})
    ctl("snapshot", "--brief", "-o", folder / "brief.json")

    (found,) = account(folder / "brief.json")["jobs"]

    assert len(json.loads(ctl("executions", "--format=json", folder / "brief.json").stdout)["executions"]) < 300
    assert seconds(found) == approx(only(productive=100, unknown=25), abs=0.5)
    assert found["steps"] == approx(1000, abs=1)


def test_hosts_by_what_they_cost(folder, forms):
    def late(culprit, ms):
        return lambda rank, step: ms * (rank == culprit and 300 <= step < 600)

    jobs = [
        train(attempt(0, job_id="device"), range(900), work=late(3, 50)),
        train(attempt(200000, job_id="code"), range(900), gap=late(0, 30)),
        train(attempt(400000, job_id="well"), range(100)),
    ]
    for ranks in map(end, jobs):
        save(folder / "saved", ranks[:2], host="a"), save(folder / "saved", ranks[2:], host="b")
    save(folder / "saved", end(train(attempt(500000, job_id="alone"), range(50))), host="c")

    for form in forms(folder / "saved"):
        found = account(form)
        hosts = [[host[key] for key in ("host", "jobs", "findings")] for host in found["hosts"]]
        lost = [host[key] / 1e9 for host in found["hosts"] for key in ("hardware_ns", "code_ns")]
        slow = {each["job_id"]: seconds(each)["slow"] for each in found["jobs"]}

        assert hosts == [["b", 3, 1], ["a", 3, 1], ["c", 1, 0]], form
        assert lost == approx([15, 0, 0, 9, 0, 0], rel=0.2), form
        assert slow == approx({"device": 15, "code": 9, "well": 0, "alone": 0}, rel=0.2)
        assert [(each["side"], each["culprits"]) for each in found["incidents"]] == [("device", [3]), ("host", [0])]
        judged = json.loads(ctl("diagnose", "--format=json", form).stdout)["findings"]
        assert sorted(each["message"] for each in found["incidents"]) == sorted(each["message"] for each in judged)


def test_jobs_of_two_users_with_one_id_stay_apart(folder):
    ours = end(train(attempt(0, uid=1000), range(30)))
    theirs = end(train(attempt(60000, size=2, uid=1001), range(50)))

    found = account(saved := save(folder / "saved", ours, theirs))

    assert [(each["uid"], each["cores"], each["restarts"], each["steps"]) for each in found["jobs"]] == [
        (1000, 4, 0, 30),
        (1001, 2, 0, 50),
    ]
    assert found["hosts"][0]["jobs"] == 2 and b"Job j of user 1001\n" in ctl("history", saved).stdout


def test_device_memory_is_in_history(folder, forms):
    ranks = attempt(0, size=1)
    for gib in 3, 5, 4:
        span = ranks[0].add("nrt_dma_mem_alloc", "start", ranks[0].now, is_nc_hbm=True)
        ranks[0].add("nrt_dma_mem_alloc", "stop", ranks[0].now, span, total_bytes=gib << 30, return_code=0)
        train(ranks, range(10))

    saved, history, aged = forms(save(folder / "saved", end(ranks)))
    rows = json.loads(ctl("executions", "--format=json", history).stdout)["executions"]

    assert [row["memory_bytes"] >> 30 for row in rows[::10]] == [3, 5, 4]
    assert [account(form)["jobs"][0]["device_memory_bytes"] for form in (saved, history, aged)] == [5 << 30] * 3


@pytest.mark.parametrize("stored", sorted(DATA.glob("histories/*")), ids=lambda path: path.name)
def test_what_a_release_stored(stored):
    (found,) = account(stored)["jobs"]

    assert (found["cores"], found["steps"], found["device_memory_bytes"]) == (3, 20, None)
    assert found["time"]["slow_ns"] > 0 and found["time"]["productive_ns"] > 0


def random_job(chance, job_id):
    """Its attempts, and how long it stood still between them."""
    attempts, at, size, step, between = [], chance.randrange(50000), chance.randint(1, 4), 0, 0
    for restart in range(chance.randint(1, 3)):
        between += (pause := chance.randrange(2000, 40000) * bool(restart))
        ranks = attempt(at + pause, chance.randrange(9000), size, restart, job_id)
        for _ in range(chance.randint(1, 3)):
            slow, extra = chance.randrange(size), chance.choice([0, 0, 40])
            steps = range(step, step := step + chance.randint(1, 25))
            train(ranks, steps, work=lambda rank, _, slow=slow, extra=extra: extra * (rank == slow))
            chance.choice(ranks).pause(chance.choice([0, 300, 5000]), chance.choice(["checkpoint", "evaluate"]))
        for each in ranks[chance.randrange(2 * size) :]:
            each.wait(chance.choice([None, 30000]))
        attempts.append(end(ranks, chance.choice(["closed", "died"]), after := chance.randrange(1, 9000)))
        at, step = max(each.now for each in ranks) + after, chance.randint(0, step)
    return attempts, between


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_add_up_in_any_order_of_the_inputs(folder, seed):
    chance = random.Random(seed)
    jobs = {job_id: random_job(chance, job_id) for job_id in "xy"}
    for ranks in (ranks for attempts, _ in jobs.values() for ranks in attempts):
        for host, part in ("a", ranks[:2]), ("b", ranks[2:]):
            save(folder / "saved", *filter(None, [part]), host=host)
    files = sorted((folder / "saved").iterdir())

    found = account(*files)

    for each in found["jobs"]:
        attempts, between = jobs.pop(each["job_id"])
        assert (each["cores"], each["restarts"]) == (len(attempts[0]), len(attempts) - 1)
        assert each["stop_ns"] == attempts[-1][0].origin["ended_ns"]
        assert each["time"]["restart_ns"] >= between * MS + each["repeated_ns"]
    assert not jobs
    assert sum(host["lost_ns"] for host in found["hosts"]) <= sum(
        each["stop_ns"] - each["start_ns"] - each["time"]["productive_ns"] for each in found["jobs"]
    )
    for _ in range(3):
        assert account(*chance.sample(files * 2, 2 * len(files))) == found
    account(f"--since=@{BASE // 10**9 + chance.randrange(60)}", f"--until=@{BASE // 10**9 + 70}", *files)
