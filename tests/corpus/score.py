# SPDX-License-Identifier: Apache-2.0
"""Runs `nrt-tracectl diagnose` on jobs of the corpus, and marks each verdict."""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace

import files
import slow
import stops
from cases import FAULTS, make

HERE = Path(__file__).resolve().parent
CTL = Path(os.environ.get("NRT_TRACE_BUILD", HERE.parents[1] / "build")) / "nrt-tracectl"
MARKS = RIGHT, MISSED, FALSE_ALARM, BLAMED = "right", "missed", "false alarm", "blames healthy"
MEASURES = "cost", "onset", "host", "step", "cause"
# The least share of right verdicts, and of those in which a measure is good.
TARGETS = {RIGHT: 0.95, "cost": 0.8, "onset": 0.9}
SETS = {it.__name__: [name for name in FAULTS if FAULTS[name].__module__ == it.__name__] for it in (slow, stops)}
# diagnose passes over a hidden file.
TRUTH = ".truth.json"


@dataclass
class Result:
    shape: str
    fault: str
    seed: int
    mark: str
    # For each measure that applies to a right verdict: whether it is good, what was said, and the truth.
    measures: dict
    said: str
    truth: str
    job: str


def plan(jobs, seed, shapes=None, faults=None):
    """The pairs of shape and fault take turns, in an order in which any first few are a fair sample."""
    pairs = [(shape, name) for name, it in FAULTS.items() for shape in it.shapes for _ in range(it.weight)]
    pairs = [(shape, name) for shape, name in pairs if shape in (shapes or [shape]) and name in (faults or [name])]
    random.Random(seed).shuffle(pairs)
    turns, planned = Counter(), []
    for index in range(jobs if pairs else 0):
        pair = pairs[index % len(pairs)]
        planned.append((*pair, seed + turns[pair]))
        turns[pair] += 1
    return planned


def answer(case):
    """The truth in the terms of a verdict."""
    job, truth, view = case.captures[0].job, asdict(case.truth), files.View()
    is_snapshot = job.layout == "snapshot"
    # Replicas that are worlds of their own have the same ranks, so only a snapshot can tell which is meant.
    guilty = truth["culprits"] + truth["suspects"]
    truth["places"] = [[f"node{job.host_of(it)}", files.pid_of(job, it)] for it in guilty] if is_snapshot else None
    for key in "culprits", "suspects":
        truth[key] = sorted({view.gid(job, rank) for rank in truth[key]})
    return dict(truth, details=case.details, job=job.describe())


def generate(folder, *job):
    case = make(*job)
    folder.mkdir(parents=True, exist_ok=True)
    files.save(case, folder)
    (folder / TRUTH).write_text(json.dumps(answer(case)))


def cached(cache, shape, fault, seed):
    """A job's folder. Its name changes with the code that makes the job."""
    sources = "cases", "engine", "events", "files", "shapes", "slow", FAULTS[fault].__module__
    version = files.digest([Path(sys.modules[name].__file__).read_text() for name in sources])[:8]
    folder = Path(cache, version, f"{shape}-{fault}-{seed}")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        generate(unfinished, shape, fault, seed)
        subprocess.run(["zstd", "-q", "-1", "--rm", *unfinished.glob("node*")], check=True)
        unfinished.rename(folder)
    return folder


def diagnose(ctl, *paths):
    run = subprocess.run([ctl, "diagnose", "--format=json", *paths], capture_output=True, text=True)
    if run.returncode:
        return dict(findings=[], notes=[], failure=f"exit {run.returncode}: {run.stderr.strip()}")
    return json.loads(run.stdout)


def blames_a_healthy_rank(truth, finding):
    if truth.places is not None and any([it["host"], it["pid"]] not in truth.places for it in finding["places"]):
        return True
    is_nameless = finding["places"] and not truth.culprits + truth.suspects
    return is_nameless or not set(finding["culprits"]) <= {*truth.culprits, *truth.suspects}


def mark(truth, verdict):
    """Returns the mark, and the finding or note that was right, if any."""
    findings = verdict["findings"]
    if "failure" in verdict:
        return MISSED, None
    if any(blames_a_healthy_rank(truth, finding) for finding in findings):
        return BLAMED, None
    fitting = [finding for finding in findings if finding["kind"] in truth.kinds]
    if len(fitting) < len(findings):
        return MISSED if truth.kinds and not fitting else FALSE_ALARM, None
    if fitting:
        main = max(fitting, key=lambda finding: finding["duration_ns"] or 0)
        is_whole = {rank for finding in fitting for rank in finding["culprits"]} >= set(truth.culprits)
        is_true = truth.side in (None, main["side"]) and truth.unseen in (None, main["unseen"])
        return (RIGHT, main) if is_whole and is_true else (MISSED, None)
    for note in verdict["notes"]:
        if note["kind"] == truth.note and truth.bottleneck in (None, sorted(note.get("bottleneck") or [])):
            return RIGHT, note
    return RIGHT if truth.may_be_silent else MISSED, None


def is_within(factor, said, true):
    return said is not None and true / factor <= said <= true * factor


def measure(truth, finding):
    measures, get = {}, finding.get
    if truth.slowdown is not None and truth.slowdown >= slow.NOTICEABLE:
        measures["cost"] = is_within(1.5, get("slowdown"), truth.slowdown), get("slowdown"), round(truth.slowdown, 3)
    if truth.since_ns is not None:
        error = ((get("since_ns") or 0) - truth.since_ns) / truth.window_ns
        measures["onset"] = abs(error) <= 0.1, f"{error:+.2f} windows", 0
    if truth.host is not None:
        measures["host"] = truth.host in (get("hosts") or []), get("hosts"), truth.host
    if truth.step_ns is not None:
        measures["step"] = is_within(1.25, get("step_ns"), truth.step_ns), get("step_ns"), round(truth.step_ns)
    if truth.cause is not None:
        measures["cause"] = get("cause") == truth.cause, get("cause"), truth.cause
    return measures


def judge(shape, fault, seed, ctl=CTL, cache=None, keep=None):
    with tempfile.TemporaryDirectory() as scratch:
        if cache and not keep:
            folder = cached(cache, shape, fault, seed)
        else:
            generate(folder := Path(keep or scratch, f"{shape}-{fault}-{seed}"), shape, fault, seed)
        truth, verdict = json.loads((folder / TRUTH).read_text()), diagnose(ctl, folder)
    result, finding = mark(SimpleNamespace(**truth), verdict)
    measures = measure(SimpleNamespace(**truth), finding) if finding else {}
    said = [f"{it['kind']} {it['culprits']}: {it['message']}" for it in verdict["findings"] + verdict["notes"]]
    job = truth.pop("job")
    told = " ".join(f"{key}={value}" for key, value in truth.items() if value and key != "places")
    return Result(shape, fault, seed, result, measures, verdict.get("failure") or " | ".join(said), told, job)


def tally(results, measure):
    """In how many results it is good, and to how many it applies."""
    if measure == RIGHT:
        return sum(result.mark == RIGHT for result in results), len(results)
    goods = [result.measures[measure][0] for result in results if measure in result.measures]
    return sum(goods), len(goods)


def missed_targets(results):
    tallies = {measure: tally(results, measure) for measure in TARGETS}
    missed = [f"{name} in {good} of {count}" for name, (good, count) in tallies.items() if good < TARGETS[name] * count]
    blamed = sum(result.mark == BLAMED for result in results)
    return missed + [f"a healthy rank blamed in {blamed}"] * (blamed > 0)
