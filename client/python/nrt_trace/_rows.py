# SPDX-License-Identifier: Apache-2.0
"""Recordings as rows. nrt-tracectl reads and pairs the events, and this gives its output Python's types.

pandas makes floats of a column of integers that has a None, and a float cannot hold a time in nanoseconds. So no
time and no exec_id is ever None.
"""

from __future__ import annotations

import csv
import io
import json
import os
import subprocess
import warnings
from datetime import datetime, timezone
from operator import itemgetter
from typing import Any, Union

from ._find import CTL, find_ctl

Row = dict[str, Any]
Report = dict[str, Any]
PathName = Union[str, "os.PathLike[str]"]
Time = Union[str, datetime, None]
Job = Union[str, int, None]

INTEGERS = {"start_ns", "stop_ns", "duration_ns", "rank", "pid", "process", "nc_idx", "thread_id", "device_core"}
PHASES = {"closed": ("start", "stop"), "instant": ("instant",), "no_start": ("stop",)}
ONLY_OF_SPANS = {"state", "start_ns", "stop_ns", "duration_ns"}


class TraceError(RuntimeError):
    """nrt-tracectl is missing, or has failed. The message is its own."""


class TraceWarning(UserWarning):
    """The rows are not the whole story, as when events were lost."""


def flags(**filters: object) -> list[str]:
    def text(value: object) -> str:
        return value.astimezone(timezone.utc).isoformat() if isinstance(value, datetime) else str(value)

    return [f"--{name}={text(value)}" for name, value in filters.items() if value is not None]


def run(words: list[str], paths: tuple[PathName, ...]) -> str:
    if not (ctl := find_ctl()):
        raise TraceError(f"{CTL} is not in PATH; install nrt-trace, which reads the recordings")
    result = subprocess.run([ctl, *words, "--", *paths], stdin=subprocess.DEVNULL, capture_output=True)
    message = result.stderr.decode(errors="replace").strip()
    if result.returncode != 0:
        raise TraceError(message or f"{CTL} ended with status {result.returncode}")
    if message:
        warnings.warn(message, TraceWarning, stacklevel=4)
    return result.stdout.decode()


def warn_of_clocks(rows: list[Row]) -> None:
    if count := sum(row["clock"] != "host" for row in rows):
        warnings.warn(f"{count} rows have no host time, for want of a sync point; see 'clock'", TraceWarning, 4)


def span_row(cells: dict[str, str]) -> Row:
    # The apostrophe is there for spreadsheets.
    row: Row = {key: cell.removeprefix("'") or None for key, cell in cells.items()}
    row.update({key: int(cells[key]) for key in INTEGERS if cells[key]})
    row["name"] = row["name"] or ""
    row["exec_id"] = int(row["exec_id"] or -1)
    row["args"] = json.loads(row["args"] or "{}")
    row["step"] = row["args"].get("step")
    return row


def read_spans(paths: tuple[PathName, ...], filters: list[str]) -> list[Row]:
    text = run(["export", "--format=csv", *filters], paths)
    rows = sorted(map(span_row, csv.DictReader(io.StringIO(text, newline=""))), key=itemgetter("start_ns"))
    warn_of_clocks(rows)
    return rows


def read_executions(paths: tuple[PathName, ...], filters: list[str]) -> list[Row]:
    rows: list[Row] = json.loads(run(["executions", "--format=json", *filters], paths))["executions"]
    for row in rows:
        row["clock"] = "device" if row["start_ns"] is None else "host"
        row["start_ns"] = row["start_ns"] or 0
        row["exec_id"] = -1 if row["exec_id"] is None else row["exec_id"]
    warn_of_clocks(rows)
    return rows


def read_report(verb: str, paths: tuple[PathName, ...], filters: list[str]) -> Report:
    report: Report = json.loads(run([verb, "--format=json", *filters], paths))
    return report


def spans(
    *paths: PathName,
    job: Job = None,
    since: Time = None,
    until: Time = None,
    pid: int | None = None,
    types: str | None = None,
) -> list[Row]:
    """A row for each span and instant, by start, from these files and folders or else from the daemon."""
    return read_spans(paths, flags(job=job, since=since, until=until, pid=pid, types=types))


def events(
    *paths: PathName,
    job: Job = None,
    since: Time = None,
    until: Time = None,
    pid: int | None = None,
    types: str | None = None,
) -> list[Row]:
    """A row for each start, stop and instant, by time. The two ends of a span have the same "span"."""
    rows = []
    for number, row in enumerate(read_spans(paths, flags(job=job, since=since, until=until, pid=pid, types=types))):
        shared = {key: value for key, value in row.items() if key not in ONLY_OF_SPANS}
        for phase in PHASES.get(row["state"], ("start",)):
            time_ns = row["stop_ns" if phase == "stop" else "start_ns"]
            rows.append({"timestamp_ns": time_ns, "phase": phase, "span": number, **shared})
    return sorted(rows, key=itemgetter("timestamp_ns"))


def executions(
    *paths: PathName, job: Job = None, since: Time = None, until: Time = None, pid: int | None = None
) -> list[Row]:
    """A row for each execution of a model on a core, with where its step's time went."""
    return read_executions(paths, flags(job=job, since=since, until=until, pid=pid))


def diagnose(*paths: PathName, job: Job = None, since: Time = None, until: Time = None) -> Report:
    """The verdict: "findings", "notes", and how many "jobs" and "ranks" were judged. With no rank it clears none."""
    return read_report("diagnose", paths, flags(job=job, since=since, until=until))


def history(*paths: PathName, job: Job = None, since: Time = None, until: Time = None) -> Report:
    """The jobs and incidents of these files and folders, or else of the daemon's history."""
    return read_report("history", paths, flags(job=job, since=since, until=until))
