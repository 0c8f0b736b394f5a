# SPDX-License-Identifier: Apache-2.0
"""The HTML pages of `diagnose` and `history`. All jobs are simulated."""

import json
import subprocess
import time

import pytest
from harness import DATA, ctl
from pages import FAULT, SLOW, STEP, WAIT, WORK, page
from pytest import approx
from ranks import MS, Rank, diagnose, job, plain, run, snapshot, train
from script import BASE
from test_history import NIGHT, write_night

MAIN = ("main", "/job/train.py", 90)
FORWARD = [("forward", "/usr/lib/python3/site-packages/torch/module.py", 7), ("train_step", "/job/train.py", 40), MAIN]
READING = [("read_shard", "/job/data.py", 88), MAIN]


def with_facts(document, facts):
    """Each fact is a rank, its times in milliseconds, its stack and its keys."""
    document, frames, items = json.loads(document), [], []
    for rank, start, stop, stack, keys in facts:
        for depth, (function, file, line) in enumerate(reversed(stack)):
            frames.append({"function": function, "file": file, "line": line, "caller": len(frames) if depth else 0})
        times = {"start_ns": rank.ns(start), "duration_ns": round((stop - start) * MS)}
        items.append({"producer": rank.origin["producer"], **times, **keys, "frame": len(frames) if stack else 0})
    events = {key: document.pop(key) for key in ("events", "data_version")}
    return json.dumps(document | {"frames": frames, "facts": items} | events).encode()


def thread(rank, stack, **keys):
    own = {"kind": "thread", "pid": rank.origin["pid"], "tid": rank.origin["pid"], "state": "sleeping"}
    return rank, rank.now + 1000, rank.now + 20000, stack, own | keys


def hung(stack_of=lambda rank: READING if rank == 2 else FORWARD, size=4, more=lambda ranks: [], **origin):
    """Rank 2 never comes."""
    ranks = job(size, 10)
    for each in ranks:
        each.origin |= origin
        if each.rank != 2:
            each.wait()
    facts = [thread(each, stack_of(each.rank), executes=True) for each in ranks] + more(ranks)
    return with_facts(snapshot(ranks, 20000, origin.get("host", "a")), facts)


def sampled(ranks, start, stop, shares_of):
    """A second after another, with a hundred samples in each."""
    for rank in ranks:
        for at in range(start, stop, 1000):
            yield rank, at, at + 1000, [], {"kind": "usage", "figures": ",0,1,200,0,0,0,0,0,0"}
            for stack, share in shares_of(rank.rank, at):
                keys = {"kind": "samples", "state": "running", "count": share, "sampled_ns": share * 10 * MS}
                yield rank, at, at + 1000, stack, keys


def augmenting(name="augment"):
    """Rank 2 spends 25 ms a step in one function, from the fifth second on."""
    ranks = train([Rank(rank) for rank in range(4)], range(130), gap=lambda rank, step: 25 * (rank == 2 and step >= 50))
    late = [([(name, "/job/data.py", 41), MAIN], 20), (FORWARD, 80)]
    facts = sampled(ranks, 0, 15000, lambda rank, at: late if rank == 2 and at >= 5000 else [(FORWARD, 100)])
    return with_facts(snapshot(ranks, 1), facts)


def verdict(document):
    return page("diagnose", "-", input=document)


def simulated(folder, scenario, *arguments):
    ctl("simulate", f"--scenario={scenario}", "--few-events", *arguments, "--save", folder / scenario)
    return folder / scenario


def figures(section):
    return dict(zip(section.texts("dt"), section.texts("dd")))


# Stops


def test_a_hang_shows_the_ranks_by_what_they_do_with_their_stacks():
    body = verdict(hung())
    culprit, waiting = body.all("div", "group")
    lanes = body.all("figure")[0].rows()

    assert figures(body.all("section", "fault")[0]) == {"Culprit": "rank 2", "Host": "a", "Cause": "absent"}
    assert body.texts("h3") == ["The last moments"]
    assert "--format json" in diagnose("-", input=hung())["findings"][0]["advice"] and "--format" not in body.text
    assert body.texts("h4") == ["Rank 2: to blame", "Ranks 0-1 and 3: waiting"]
    assert culprit.texts("li") == ["read_shard /job/data.py:88", "main /job/train.py:90"]
    assert waiting.texts("b") == ["train_step"] and "which all of these ranks have" in waiting.text
    assert "has waited for 20.0 s in kbl_exec_wait" in waiting.text
    assert lanes["rank 2"].extent(FAULT) == approx((lanes["rank 2"].extent(WORK)[1], 1), abs=0.01)
    assert lanes["ranks 0-1 and 3"].extent(WAIT) == approx(lanes["rank 2"].extent(FAULT), abs=0.02)


def test_a_rank_with_another_stack_is_a_group_until_there_are_too_many():
    def stack_of(rank):
        return [("forward", "/job/model.py", 1 + rank), MAIN]

    few, many = verdict(hung(stack_of)), verdict(hung(stack_of, 16))

    assert few.texts("h4") == ["Rank 2: to blame", "Rank 0: waiting", "Rank 1: waiting", "Rank 3: waiting"]
    assert many.texts("h4") == ["Rank 2: to blame", "Ranks 0-1 and 3-15: waiting"]
    assert "Not all of these ranks have it" in many.text


@pytest.mark.parametrize(("shared", "groups"), [(1, 2), (2, 3)])
def test_models_set_ranks_apart_unless_each_has_its_own(shared, groups):
    ranks = job(5, 10)
    for each in ranks[:4]:
        each.wait()
        for event in each.events:
            event["data"] |= {"model_name": f"{each.rank // shared}.neff"} if "model_id" in event["data"] else {}

    assert len(verdict(snapshot(ranks, 20000)).texts("h4")) == groups


def test_workers_are_children_of_their_rank_and_no_ranks():
    def workers(ranks):
        stack = [("decode", "/job/data.py", 12), ("_worker_loop", "/lib/python3/worker.py", 3)]
        return [thread(ranks[2], stack, pid=pid, tid=pid, parent_pid=9002, program="python") for pid in (71, 72, 73)]

    document = json.loads(hung(more=workers))
    for number in range(4):
        worker = Rank(number, producer=50 + number, pid=70 + number).call("nrt_tensor_allocate", 1, 2)
        other = json.loads(snapshot([worker]))
        document["processes"] += other["processes"]
        document["events"] += other["events"]
    body = verdict(json.dumps(document).encode())

    assert body.texts("h1") == ["A job without an id: 4 ranks"] and len(body.texts("h4")) == 2
    assert "decode /job/data.py:12" in body.all("div", "group")[0].texts("li")


@pytest.mark.parametrize(("skew", "words"), [(700, "rows are moved"), (90000, "each row is on its own")])
def test_hosts_whose_clocks_differ_a_little_stop_at_one_moment(folder, skew, words):
    ranks = run([Rank(0), Rank(1, BASE + skew * MS)])
    ranks[0].wait()
    for each in ranks:
        (folder / f"{each.rank}.json").write_bytes(snapshot([each], 20000, f"host{each.rank}"))
    (figure,) = page("diagnose", folder / "0.json", folder / "1.json").all("figure")
    waiting, culprit = (figure.rows()[f"rank {rank}"].extent(WORK) for rank in (0, 1))

    assert words in figure.text and (waiting == approx(culprit, abs=0.01)) == (skew == 700)


def test_a_crash_says_how_each_ended():
    ranks = job()
    facts = [(ranks[1], 400, 400, [], {"kind": "exit", "signal": 11})]
    facts += [(ranks[1], 390, 390, READING, {"kind": "stack"})]
    for each in ranks:
        each.end("died", 100) if each.rank == 1 else each.wait()
    body = verdict(with_facts(snapshot(ranks, 20000), facts))
    culprit, _ = body.all("div", "group")

    assert "not known" in body.texts("span", "key") and body.all("svg")[0].extent(FAULT) is None
    assert "Rank 1 (host a, core 0) died of SIGSEGV" in culprit.text
    assert "which need not be where it stopped" in culprit.text and culprit.texts("b") == ["read_shard"]


def store(folder, *findings):
    cores = {"subject_core": [[1, 0, 2]], "culprit_cores": [[1, 0, 2]], "noticed_ns": findings[0]["since_ns"]}
    (day := folder / f"history/host=a/date={time.strftime('%F', time.gmtime(BASE / 1e9))}").mkdir(parents=True)
    rows = "".join(json.dumps(cores | each, separators=(",", ":")) + "\n" for each in findings)
    subprocess.run(["zstd", "-qo", day / "incidents-v1-0000.jsonl.zst"], input=rows.encode(), check=True)


@pytest.mark.parametrize("order", [1, -1])
def test_a_stored_slowdown_gives_way_to_its_straggler(folder, order):
    (straggler,) = diagnose("-", input=augmenting())["findings"]
    slowdown = straggler | {"kind": "slowdown", "culprits": [], "culprit_cores": [], "places": []}
    store(folder, *[slowdown, straggler][::order])

    assert [each["kind"] for each in diagnose(folder / "history")["findings"]] == ["straggler"]


def test_a_stored_verdict_has_its_stack_and_says_what_it_lacks(folder):
    store(folder, *diagnose("-", input=hung())["findings"])

    for verb in "diagnose", "history":
        body = page(verb, folder / "history")
        assert "read_shard /job/data.py:88" in body.all("section", "fault")[0].texts("li")
        assert ("Only the verdict was kept" in body.text) == (verb == "diagnose") and not body.all("div", "group")


# Slow jobs


def test_a_straggler_is_beside_its_peers_down_to_the_function():
    body = verdict(augmenting())
    (steps,) = body.all("figure")[0].rows().values()
    parts, functions = [each for each in body.all("div", "table") if each.texts("th")[0] == "Time in"]

    assert steps.extent(STEP) == approx((0, 1 / 3), abs=0.02) and steps.extent(SLOW) == approx((1 / 3, 1), abs=0.02)
    assert parts.table("Time in")["the job's own code"] == {
        "rank 2": "26.0 ms",
        "its peers": "1.00 ms",
        "rank 2 before": "1.00 ms",
    }
    name, times = next(iter(functions.table("Time in").items()))
    assert (name, times) == ("augment /job/data.py", {"rank 2": "25.0 ms", "its peers": "-", "rank 2 before": "-"})
    assert body.all("ol", "stack")[0].texts("li")[0] == "augment /job/data.py:41"
    assert "absent" not in body.text and "The last moments" not in body.text


def test_a_rank_that_waits_for_its_loader_has_the_workers_functions():
    ranks = train([Rank(rank) for rank in range(4)], range(130), gap=lambda rank, step: 25 * (rank == 2 and step >= 50))
    queue, decode = [("get", "/usr/lib/python3/multiprocessing/queues.py", 9), MAIN], [("decode", "/job/data.py", 7)]

    def samples(late, usual):
        return sampled(ranks, 0, 15000, lambda rank, at: late if rank == 2 and at >= 5000 else usual)

    own = samples([(queue, 20), (FORWARD, 80)], [(FORWARD, 100)])
    theirs = [each for each in samples([(decode, 100)], [(decode, 50), (queue, 50)]) if each[3]]
    facts = [*own, *((*each[:4], each[4] | {"role": "worker"}) for each in theirs)]
    body = verdict(with_facts(snapshot(ranks, 1), sorted(facts, key=lambda each: (each[0].rank, each[1]))))
    name, times = next(iter(body.table("Time in").items()))

    assert "By function, in the loader workers together" in body.texts("h3") and name == "decode /job/data.py"
    assert times == {"rank 2": "125 ms", "its peers": "62.5 ms", "rank 2 before": "50.0 ms"}


def test_a_slowdown_that_has_ended_is_beside_the_time_before():
    ranks = train([Rank(rank) for rank in range(4)], range(150), work=lambda rank, step: 100 * (50 <= step < 100))
    body = verdict(snapshot(ranks, 1))
    (steps,) = body.all("figure")[0].rows().values()

    assert figures(body.all("section", "fault")[0])["Culprit"] == "no rank is named"
    assert steps.extent(SLOW) == approx((0.25, 0.75), abs=0.02)
    assert body.table("Time in")["all"] == {"mean rank": "200 ms", "mean rank before": "100 ms"}


def test_a_slow_hour_of_a_night_is_drawn_from_rollups(folder):
    write_night(folder / "history", lambda start: 5100 if 7200 <= start - NIGHT < 10800 else 100)
    (steps,) = page("diagnose", folder / "history").all("figure")[0].rows().values()

    assert steps.extent(SLOW) == approx((2 / 8, 3 / 8), abs=0.01)


def test_no_all_clear_is_given_for_what_could_not_be_checked():
    body = verdict(plain(job(1)))
    cut_short = verdict(plain([each.wait() for each in job()]))

    assert "Found no timeout or numerical error" in body.text and "A crash or a hang might not show" in body.text
    assert body.all("svg")[0].extent(SLOW) is None
    assert "The step over time" in cut_short.texts("h3") and "The last moments" not in cut_short.text


# Every page


@pytest.mark.parametrize("scenario", ["hang", "slow-host"])
def test_a_page_does_not_grow_with_the_job(folder, scenario):
    body = page("diagnose", simulated(folder, scenario, "--hosts=16", "--processes=16", "--executions=40"))

    assert "rank" in body.texts("div", "culprit")[0] and len(body.all("svg")) <= 40 and body.size < 50_000


def test_users_text_stays_text(folder):
    evil = '"><script>&\x1b</style>'
    shown, in_stack = evil.replace("\x1b", r"\x1b"), evil.replace("\x1b", "?")
    stopped = hung(lambda rank: [(evil, evil, 1)], job_id=evil, host=evil)

    assert verdict(stopped).texts("h1") == [f"Job {shown}: 4 ranks"]
    assert verdict(stopped).texts("b")[1] == in_stack
    assert verdict(augmenting(evil)).texts("code")[0] == in_stack
    history = page("history", "-", input=stopped)
    assert list(history.table("Job")) == list(history.table("Host")) == [shown]


@pytest.mark.parametrize("path", [*sorted(DATA.glob("stopped/*")), DATA / "incidents/1.1.0"], ids=lambda it: it.name)
def test_both_pages_have_each_finding(path):
    found = diagnose(path)
    messages = [" ".join(each["message"].split()) for each in found["findings"] + found["notes"]]

    for verb in "diagnose", "history":
        assert set(messages) <= set(page(verb, path).texts("p"))


def test_several_jobs_have_an_index_with_faults_first(folder):
    (folder / "jobs").mkdir()
    healthy = job()
    for each in healthy:
        each.origin["job_id"] = "a"
    documents = {"a": snapshot(healthy, 1)} | {name: hung(job_id=name, host=name) for name in "bc"}
    for name, document in documents.items():
        (folder / f"jobs/{name}.json").write_bytes(document)
    body = page("diagnose", folder / "jobs")

    assert [each[:13] for each in body.all("nav")[0].texts("a")] == ["Hang in job b", "Hang in job c"]
    assert [each for each in body.texts("h2") if each.startswith("Job")][-1] == "Job a: 4 ranks, and no finding"


def test_past_24_faults_a_page_has_only_their_cards(folder):
    for number in range(26):
        (folder / f"{number}.json").write_bytes(hung(job_id=f"j{number}", host=f"h{number}"))
    body = page("diagnose", folder)

    assert len(body.all("section", "fault")) == len(body.all("nav")[0].all("a")) == 26
    assert body.texts("h3").count("The last moments") == 24 and body.text.count("no room for the evidence") == 2


# History


def test_history_leaves_out_what_lost_the_fewest_core_hours():
    """Each job hangs for 10 s. The last does so for 9 s, but on twice the cores."""
    ranks = []
    for number in range(502):
        size, start = (4, BASE + 10**9) if number == 501 else (2, BASE)
        own = run([Rank(rank, start, job_id=f"j{number}") for rank in range(size)], 3)
        for each in own:
            each.origin |= {"producer": 4 * number + each.rank + 1, "pid": 4 * number + each.rank + 1}
        ranks += [own[0], *(each.wait() for each in own[1:])]
    body = page("history", "-", input=snapshot(ranks, 9000))

    assert len(body.table("Job")) == 100 and "j501" in body.table("Job") and "Not shown: 402 more jobs" in body.text
    assert len(body.all("section", "fault")) == 500 and "Not shown: 2 more incidents" in body.text
    assert "j501" in body.all("section", "fault")[-1].text and figures(body)["Faults"] == "502"


def test_history_has_an_index_a_timeline_and_incidents_in_order_of_time(folder):
    (folder / "jobs").mkdir()
    for name, start in ("a", 60), ("b", 0), ("c", 30):
        ranks = train([Rank(rank, BASE + start * 10**9, job_id=name) for rank in range(2)], range(100))
        ranks[0].wait()
        (folder / f"jobs/{name}.json").write_bytes(snapshot(ranks, 30000, f"host-{name}"))
    body = page("history", folder / "jobs")
    timeline = body.all("figure")[0].rows()

    assert [each.texts("h2")[0][:13] for each in body.all("section", "fault")] == [f"Hang in job {it}" for it in "bca"]
    assert list(body.table("Job")) == list(timeline) == ["b", "c", "a"]
    assert body.table("Job")["c"]["Goodput"] == "25.0%" and body.table("Job")["c"]["Lost most to"] == "hangs, 30.0 s"
    assert timeline["c"].extent(WORK) == approx((0.3, 0.4), abs=0.01)
    assert timeline["c"].extent(FAULT) == approx((0.4, 0.7), abs=0.01)
    assert body.table("Host")["host-c"]["Lost"] == figures(body.all("section", "fault")[1])["Lost"] == "30.0 s"


def test_the_timeline_is_slow_only_within_the_stretch():
    (timeline,) = page("history", "-", input=augmenting()).all("figure")[0].rows().values()

    assert timeline.extent(SLOW) == approx((1 / 3, 1), abs=0.02)


def test_a_page_names_its_time_zone_and_what_is_cut_off(folder, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    short = page("history", simulated(folder, "steady", "--processes=1", "--executions=40"))
    paused = page("history", simulated(folder, "checkpoint", "--processes=2", "--executions=400"))
    ticks = short.all("p", "axis")[0].texts("span")

    assert len(set(ticks)) == 5 and all(each.startswith("09:00:0") for each in ticks)
    assert "Times are in JST" in short.text
    assert "cut off" in paused.text and "cut off" not in short.text


def test_an_empty_window_says_so():
    assert "No execution began" in page("history", "--until=@5", "-", input=snapshot(job())).text
