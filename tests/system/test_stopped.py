# SPDX-License-Identifier: Apache-2.0
"""Stopped jobs as 1.1.0 stored them, most after a public report, and what becomes of a stop in the daemon."""

import time

import pytest
from harness import DATA, Daemon, wait_for
from ranks import Rank, diagnose, run

# The kind, the cause, the culprits, and what the message must say.
CASES = {
    "other-graph": ("hang", "desync", [0], "another graph than its peers, /models/train_step_with_histograms.neff"),
    "other-branch": ("hang", "desync", [2], "eval.neff. Ranks 0-1 and 3 have waited for 6.85 s"),
    "one-reloads": ("hang", "desync", [3], "began to load a new graph"),
    "one-reloads-and-others-exit": ("hang", "desync", [3], "began to load a new graph"),
    "one-batch-more": ("hang", "exited", [1, 2, 3], "Rank 0 (host node0, core 0) has waited"),
    "rank0-evaluates": ("hang", "desync", [0], "by itself with /models/eval_step.neff"),
    "checkpoint-to-disk": ("pause", "checkpoint", [], "Rank 0 (host node0, core 0) seems to be saving"),
    "load-out-of-memory": ("out_of_memory", None, [0, 1, 2, 3], "while loading a model, with 16.0 GiB in use"),
    "nan-spreads": ("numerical_error", None, [5], "had the first numerical error"),
    "all-silent": ("silent", None, [], "Ranks 0-3 are in log_metrics"),
}


def found(*arguments):
    report = diagnose(*arguments)
    return [each for each in report["findings"] + report["notes"] if each["kind"] != "undecided"]


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    (finding,) = found(DATA / "stopped" / name)
    *verdict, words = CASES[name]
    assert [finding["kind"], finding["cause"], finding["culprits"]] == verdict
    assert words in finding["message"]


def test_deaths_that_nothing_explains_may_be_a_cancellation():
    report = diagnose(DATA / "stopped" / "segfault")
    (note,) = report["findings"] + report["notes"]
    assert note["kind"] == "undecided"
    assert "Rank 3 (host trn-2, core 1) died, and its last moments were not recorded" in note["message"]


@pytest.mark.parametrize("name", ["steps-of-30s", "slow-last-step"])
def test_a_long_step_is_no_timeout(name):
    assert found(DATA / "stopped" / f"{name}.json.zst") == []


def test_a_hang_that_the_job_came_back_from_is_a_pause_in_history(folder, cleanup, start_producer):
    (history := folder / "history").mkdir()
    daemon = Daemon(folder, HistoryDirectory=history)
    cleanup.callback(daemon.stop)
    daemon.start()
    base = time.time_ns() - 8 * 10**9
    ranks = run([Rank(rank, base) for rank in range(2)])
    producers = [start_producer() for _ in ranks]
    # Rank 0 has begun a step that rank 1 comes to eight seconds late.
    run(ranks, 1, gap=lambda rank, step: 7500 if rank == 1 else 1)
    run(ranks, 5)
    events = [each.events for each in ranks]
    cuts = [next(n for n, event in enumerate(rows) if event["timestamp_ns"] > base + 300 * 10**6) for rows in events]
    cuts[0] += 2
    for each, producer, rows, cut in zip(ranks, producers, events, cuts):
        each.events = rows[:cut]
        each.write(producer)
    wait_for(lambda: "hangs. Rank 1" in daemon.log())

    for each, producer, rows, cut in zip(ranks, producers, events, cuts):
        each.events = rows[cut:]
        each.write(producer)
    wait_for(lambda: "has resumed. The job stood still" in daemon.log())
    daemon.stop()

    (pause,) = [each for each in found(history) if each["kind"] in ("hang", "pause")]
    assert (pause["kind"], pause["culprits"], pause["bottleneck"]) == ("pause", [], [1])
    assert pause["until_ns"] - pause["since_ns"] >= 5 * 10**9
