# SPDX-License-Identifier: Apache-2.0
"""compare, its limits, and the loads that stall a server. All servers are simulated."""

import csv
import importlib
import json
import random
import re
import subprocess
import uuid

import pytest
from harness import BUILD, SANITIZED, SOURCE, ctl, wait_for
from ranks import MS
from script import BASE
from server import Server, save


@pytest.fixture
def compare(folder):
    def compare(before, after, *flags, status=0, text=False):
        runs = [each if isinstance(each, list) else [each] for each in (before, after)]
        paths = save(folder / "before.json", *runs[0]), save(folder / "after.json", *runs[1])
        output = ctl("compare", *flags, *paths, *([] if text else ["--format=json"]), status=status).stdout
        return output.decode() if text else json.loads(output)

    return compare


def serving(models, rank=0, count=12):
    """`models` has the time that each computes for."""
    server = Server(rank)
    for _ in range(count):
        for model, ms in models.items():
            server.request(model, compute=ms)
    return server


def pairs(report):
    return {(each["before"]["model"], each["after"]["model"], each["paired_by"]) for each in report["models"]}


def failed(report, key="regressions"):
    return [each["figure"] for each in report[key]]


def slowest(count, *arguments):
    return json.loads(ctl("executions", "--format=json", f"--slowest={count}", *arguments).stdout)


def now_and_then(ms, otherwise, every=50):
    return lambda number: ms if number % every == every // 2 else otherwise


def stalling(model="bucket{}.neff", load=1400):
    server = Server()
    for number in range(15):
        server.serve(20, "decode.neff").request(model.format(number), load=load)
    return server


# Pairing


@pytest.mark.parametrize(
    "old, new",
    [
        ("/opt/v1/{}.neff", "/opt/v2/{}.neff"),
        ("/tmp/tmpx_q/{}/model.neff", "/home/a/b/c/{}/model.neff"),
        ("/m/{}/v9/graph.neff", "/m/{}/v10/graph.neff"),
        ("{}-1.0.neff", "{}-1.1.neff"),
        ("/n/{}/model.MODULE_56c82ab1f0+e30acd3a.neff", "/n/{}/model.MODULE_ffab12cde9+0d1e2f3a.neff"),
    ],
)
def test_models_pair_by_what_their_paths_share_though_their_times_swap(compare, old, new):
    before = serving({old.format("prefill"): 30, old.format("decode"): 10})
    after = serving({new.format("decode"): 30, new.format("prefill"): 10})

    assert pairs(compare(before, after)) == {(old.format(m), new.format(m), "path") for m in ("prefill", "decode")}


@pytest.mark.parametrize("seed", range(4))
def test_each_rank_may_have_names_of_its_own(compare, seed):
    draw = random.Random(seed)
    times = draw.sample([5, 10, 20, 40, 80], draw.randint(1, 4))

    def run(factor):
        def name():
            return f"/work/{uuid.UUID(int=draw.getrandbits(128))}/model.MODULE_{draw.getrandbits(64):020}.neff"

        return [serving({name(): ms * factor for ms in draw.sample(times, len(times))}, rank) for rank in range(3)]

    after = run(1.5)
    after[0].request("/work/0123456789/model.MODULE_0123456789.neff")
    *models, once = sorted(compare(run(1), after)["models"], key=lambda each: each["paired_by"] is None)

    assert sorted(each["parts"][0]["change_ns"] for each in models) == sorted(ms * MS // 2 for ms in times)
    assert {(each["before"]["names"], each["after"]["executions"]) for each in models} == {(3, 36)}
    assert (once["paired_by"], once["after"]["executions"]) == (None, 1)


def test_unlike_names_pair_only_if_alone_or_on_request(compare):
    assert pairs(compare(serving({"old": 9}), serving({"new": 9}))) == {("old", "new", "only")}
    runs = serving({"same": 5, "old": 9}), serving({"same": 5, "new[0]": 9})

    report = compare(*runs, "--limit=p50=10%", status=1)

    assert pairs(report) == {("same", "same", "name"), ("old", None, None), (None, "new[0]", None)}
    assert report["verdict"] == "undecided" and {each["model"] for each in report["unchecked"]} == {"old", "new[0]"}
    assert ("old", "new[0]", "request") in pairs(compare(*runs, "--limit=p50=10%", "--pair=o*=new[0]"))
    assert compare(*runs, "--limit=p50=10%", "--ignore=old", "--ignore=n*")["verdict"] == "pass"
    assert compare(*runs, "--limit=p50=10%", "--ignore=*", status=1)["models"] == []
    assert compare(*runs, "--limit=p50=10%", "--pair=x=y", "--pair=old=y", status=1)["verdict"] == "undecided"


def test_long_paths_that_differ_at_the_end_are_two_models(compare):
    rare, usual = "/deep" * 80 + "/prefill.neff", "/deep" * 80 + "/decode.neff"
    before, after = (Server().serve(10, rare, compute=ms).serve(50, usual, compute=5) for ms in (20, 40))

    (regression,) = compare(before, after, "--limit=p50=10%", status=3)["regressions"]

    assert regression["model"] == rare


def test_a_name_stays_text(compare):
    name = '/v2/\033[2J%s"\n.neff'
    runs = serving({"m": 5}), serving({name: 9})

    assert "\033" not in compare(*runs, "--limit=p50=1%", status=3, text=True)
    assert '%s"' in compare(*runs, "--limit=p50=1%", status=3)["regressions"][0]["message"]


# The tail


@pytest.mark.parametrize(
    "times, part, words",
    [
        ({"copy": now_and_then(100, 3)}, "copies_ns", "copies (nrt_tensor_write)"),
        ({"compute": now_and_then(117, 20)}, "compute_ns", "the device's own work"),
        ({"load": now_and_then(97, 0)}, "load_ns", "loading models"),
    ],
)
def test_it_says_which_part_of_the_tail_grew(compare, times, part, words):
    # Less traffic changes the mean step far more.
    runs = Server().serve(200, "/v1/m.neff"), Server().serve(200, "/v2/m.neff", idle=50, **times)

    (model,) = compare(*runs)["models"]

    assert (model["before"]["tail_ns"], model["after"]["tail_ns"], model["grown_part"]) == (23 * MS, 120 * MS, part)
    assert model["tail_parts"][0]["change_ns"] == 97 * MS and model["parts"][0]["part"] == "code_ns"
    sentence = f"The slowest 1% took 120 ms in place of 23.0 ms, with 97.0 ms more in {words}."
    assert compare(*runs, text=True).splitlines()[2] == sentence
    assert compare(*reversed(runs))["models"][0]["grown_part"] is None


# Limits


@pytest.mark.parametrize(
    "flag, figures",
    [
        ("--exit-code", ["p99"]),
        ("--limit=p99=400%", ["p99"]),
        ("--limit=p99=450%", []),
        ("--limit=p99=110ms", ["p99"]),
        ("--limit=p99=130ms,p50=0%,loads=0", []),
        ("--limit=mean=8%,step=6%", ["mean", "step"]),
        ("--limit=mean=9%,step=8%", []),
    ],
)
def test_each_side_of_a_limit(compare, flag, figures):
    runs = Server().serve(100, "m"), Server().serve(100, "m", copy=now_and_then(100, 3))

    report = compare(*runs, flag, status=3 if figures else 0)

    assert failed(report) == figures and report["verdict"] == ("regression" if figures else "pass")


@pytest.mark.parametrize("seed", range(3))
def test_percentiles_are_fine_enough_for_a_limit(compare, seed):
    draw = random.Random(seed)
    times = [draw.gauss(20, 0.5) for _ in range(300)]
    runs = [Server().serve(300, "m", copy=0, compute=lambda n, k=factor: times[n] * k) for factor in (1, 1.1)]

    assert failed(compare(*runs, "--limit=p50=9%,p50=11%,p99=12%", status=3)) == ["p50"]


def test_too_few_executions_are_no_pass_and_hide_no_regression(compare):
    enough, few = Server().serve(100, "m"), Server().serve(99, "m")

    assert "Within the limits: p50=10%, p99=20%, loads=20%." in compare(enough, enough, "--exit-code", text=True)
    for runs in (enough, few), (few, enough):
        assert failed(compare(*runs, "--exit-code", status=1), "unchecked") == ["p99"]
    assert compare(few, enough, "--limit=p99=30ms")["verdict"] == "pass"
    assert failed(compare(few, Server().serve(10, "m", compute=30), "--exit-code", status=3)) == ["p50"]
    assert compare(enough, few)["verdict"] is None


def test_a_timeout_is_a_regression_under_any_limit(compare):
    before, after = Server().serve(20, "m"), Server().serve(20, "m")
    after.names[605291374318702] = "m"

    assert failed(compare(before, after.wait(timeout=30200), "--limit=p50=10%", status=3)) == ["timeouts"]
    assert compare(after, after, "--limit=p50=10%")["verdict"] == "pass"


def test_runs_of_one_input_must_not_overlap(folder):
    old, new = Server(0, job_id="old").serve(20, "m"), Server(1, job_id="new").serve(20, "m", compute=30)
    gate = "compare", "--limit=p50=10%", save(folder / "both.json", old, new)

    ctl(*gate, "--baseline-job=old", "--job=new", status=3)
    assert b"overlap" in ctl(*gate, "--baseline-job=old", status=2).stderr
    assert b"overlap" in ctl(*gate, "--baseline-until=1h", status=2).stderr
    assert b"no executions" in ctl(*gate, "--baseline-job=old", "--job=typo", status=1).stderr


@pytest.mark.parametrize("limit", ["", "10%", "p99=10", "p99=", "p99=-5%", "p99=%", "p95=5%", "p50=5%,", "p50=0," * 17])
def test_a_bad_limit_is_refused(limit):
    assert b"--limit" in ctl("compare", f"--limit={limit}", "a", "b", status=2).stderr


# Loads


@pytest.mark.parametrize("model", ["bucket{}.neff", "evicted.neff", "decode.neff"])
def test_a_load_is_never_usual(folder, model):
    path = save(folder / "server.json", stalling(model))

    report = slowest(16, path)

    *stalls, other = report["executions"]
    assert {(row["reason"], row["slow_part"], row["excess_ns"], row["usual_ns"]) for row in stalls} == {
        ("1.40 s in loading a model", "load_ns", 1400 * MS, 23 * MS)
    }
    assert other["reason"] == "as usual"
    assert report["late_loads"] == {"executions": 15, "load_ns": 21000 * MS, "is_exact": True}
    assert ctl("executions", "--slowest=1", path).stdout.endswith(b"after warm-up: 15 executions waited 21.0 s.\n")


def test_a_small_load_and_a_rare_model_explain_nothing(folder):
    server = Server().serve(20, "m").request("m", load=1, copy=80).request("once", compute=500)

    rare, copying = slowest(2, save(folder / "server.json", server))["executions"]
    (loading,) = slowest(1, "--by=load_ns", folder / "server.json")["executions"]

    assert rare["reason"] == "its model ran too seldom to tell" and copying["slow_part"] == "copies_ns"
    assert (loading["start_ns"], loading["reason"]) == (copying["start_ns"], "1.00 ms in loading a model")


def test_where_warm_up_ends(folder):
    def late(server, *flags):
        return slowest(1, save(folder / "server.json", server), *flags)["late_loads"]["executions"]

    assert late(Server().serve(9, "a").request("b", load=900)) == 0
    assert late(Server().serve(10, "a").request("b", load=900)) == 1
    assert late(Server().serve(130, "a", load=10)) == 30
    assert late(Server().serve(99, "a").serve(3, "b", load=900, idle=900), f"--since=@{BASE // 10**9 + 3}") == 3


def test_loads_fail_a_deployment_but_not_those_of_warm_up(compare):
    steady = Server().serve(100, "decode.neff")
    starting = Server().serve(5, "decode.neff", load=1400).serve(100, "decode.neff")

    assert compare(steady, starting, "--exit-code")["verdict"] == "pass"
    thrashing = compare(steady, Server().serve(100, "decode.neff", load=1400), "--limit=p99=20%", status=1)
    assert "still loads models" in thrashing["unchecked"][0]["message"]
    report = compare(steady, stalling(), "--exit-code", status=3)
    assert failed(report) == ["loads"] and report["after"]["late_loads"]["load_ns"] == 21000 * MS
    assert "Before: none. After: 15 executions waited 21.0 s." in compare(steady, stalling(), text=True)
    assert compare(steady, stalling(), "--exit-code", "--ignore=bucket*")["after"]["late_loads"]["executions"] == 0
    assert compare(stalling(), stalling(load=1600), "--limit=loads=20%")["verdict"] == "pass"
    assert failed(compare(stalling(), stalling(load=1700), "--limit=loads=20%", status=3)) == ["loads"]


def test_history_and_its_rollups_know_of_loads_and_of_the_tail(folder, start_daemon):
    history, baseline = folder / "history", save(folder / "before.json", Server().serve(100, "decode.neff"))
    server = Server().serve(12, "decode.neff", idle=900)
    for _ in range(3):
        server.serve(30, "decode.neff", idle=400).request("decode.neff", load=1400)
    daemon = start_daemon(HistoryDirectory=history)
    ctl("import", save(folder / "after.json", server.end("closed", 1)))
    wait_for(lambda: daemon.states() == ["exited"])
    daemon.ask("history")

    for is_exact in True, False:
        report = json.loads(ctl("compare", "--format=json", "--exit-code", baseline, history, status=3).stdout)
        assert report["after"]["late_loads"] == {"executions": 3, "load_ns": 4200 * MS, "is_exact": is_exact}
        assert report["models"][0]["grown_part"] == "load_ns"
        assert [row["slow_part"] for row in slowest(3, history)["executions"]] == ["load_ns"] * 3
        for path in history.glob("*/*/executions-*"):
            path.unlink()


def test_rows_that_have_no_loads_pass_no_limit_on_them(folder):
    day = folder / "history/host=h/date=2026-12-25"
    day.mkdir(parents=True)
    rows = ""
    for start in range(1798156800, 1798156830, 10):
        slowest = f'"",0,{start * 10**9},1,9000000,9000000,0,0,0,0,0,9000,0,0,0,0,0,0'
        sums = "9000000,9000000,9000000,0,0,9000000,0,0,0,0,0,0"
        rows += f'1,"j",0,0,0,"m",1,{start},10,1000,0,{sums},369*1000,{slowest}\n'
    subprocess.run(["zstd", "-qo", day / "rollups-v1-0000.csv.zst"], input=rows.encode(), check=True)

    assert b"without their loads" in ctl("compare", "--exit-code", day, day, status=1).stdout
    ctl("compare", "--limit=p99=1%", day, day)


# Steps, restarts and memory


def test_executions_have_their_step_restart_and_memory_in_every_form(folder, monkeypatch):
    def server(gib, **origin):
        one = Server(**origin)
        span = one.add("nrt_dma_mem_alloc", "start", 0, is_nc_hbm=True)
        one.add("nrt_dma_mem_alloc", "stop", 1, span, total_bytes=gib << 30, return_code=0)
        for number in 0, 41:
            one.add("mark", "instant", one.now + 1, name="step", step=number)
            one.request("m")
        return one

    before, after = save(folder / "before.json", server(2)), save(folder / "after.json", server(3, restart=2))
    monkeypatch.syspath_prepend(SOURCE / "client/python")
    monkeypatch.setenv("PATH", str(BUILD), prepend=":")
    rows = csv.DictReader(ctl("executions", "--format=csv", after).stdout.decode().splitlines())
    in_python = [] if SANITIZED else [importlib.import_module("nrt_trace").executions(after)]

    for listed in rows, slowest(2, after)["executions"], *in_python:
        found = {tuple(int(row[key]) for key in ("restart", "step", "memory_bytes")) for row in listed}
        assert found == {(2, 0, 3 << 30), (2, 41, 3 << 30)}
    for flags in [], ["--slowest=2"]:
        table = ctl("executions", *flags, after).stdout.decode()
        assert re.search(r"MODEL +RESTART +STEP# +MEMORY", table) and re.search(r" m +2 +41 +3.00 GiB", table)
    assert b"RESTART" not in ctl("executions", before).stdout
    assert re.search(rb"memory, at most +2.00 GiB +3.00 GiB +\+1.00 GiB +\+50%", ctl("compare", before, after).stdout)
