# SPDX-License-Identifier: Apache-2.0
"""Ranks that wait for each other, as events that can go to a file or through a daemon. Times are milliseconds."""

import json
import struct

from harness import INSTANT, START, STOP, ctl, record
from script import BASE, MODEL

MS = 10**6
# How the few payloads that are needed here lie in a record.
LAYOUTS = {
    ("nrt_execute", "start"): ("<Q", "model_id"),
    ("kbl_exec_wait", "start"): ("<QQ", "exec_id model_id"),
    ("nc_exec_running", "start"): ("<IIQ8xQ", "device_core_idx exec_id nc_timestamp_ns model_id"),
    ("nc_exec_running", "stop"): ("<Q", "nc_timestamp_ns"),
    ("cc_running", "start"): ("<8xI4xQ", "exec_id nc_timestamp_ns"),
    ("cc_running", "stop"): ("<Q", "nc_timestamp_ns"),
    ("timestamp_sync_point", "instant"): ("<3Q", "exec_id nc_timestamp_ns cpu_timestamp_ns"),
    ("nrt_load_collectives", "start"): ("<II", "g_device_id g_device_count"),
}


class Rank:
    """One process with one core, whose two physical cores have unrelated clocks."""

    def __init__(self, rank, base=BASE, **origin):
        self.rank, self.base, self.events, self.exec_id, self.now = rank, base, [], 100 * rank, 0
        self.origin = {"producer": rank + 1, "pid": 9000 + rank, "process_state": "live", **origin}

    def ns(self, ms):
        return self.base + round(ms * MS)

    def device_ns(self, ms, core=0):
        return (400 if core == 0 else 7) * 10**9 + round(ms * MS)

    def add(self, name, phase, ms, tracking_id=None, /, **data):
        id = len(self.events) + 1
        head = {"event_type": name, "phase": phase, "id": id, "nc_idx": 0, "nc_local_id": id}
        head |= {"tracking_id": tracking_id or id, "thread_id": 1, "worker_gid": self.rank}
        self.events.append(head | {"data": data, "timestamp_ns": self.ns(ms)})
        return id

    def call(self, name, start, stop=None, **data):
        id = self.add(name, "start", start, **data)
        if stop is not None:
            self.add(name, "stop", stop, id)
        return self

    def on_device(self, name, start, stop, clock=0, **data):
        id = self.add(name, "start", start, exec_id=self.exec_id, nc_timestamp_ns=self.device_ns(start, clock), **data)
        if stop is not None:
            self.add(name, "stop", stop, id, nc_timestamp_ns=self.device_ns(stop, clock))

    def submit(self, ms, model=MODEL):
        self.exec_id += 1
        call = self.add("nrt_execute", "start", ms, model_id=model)
        return call, self.add("kbl_exec_wait", "start", ms, exec_id=self.exec_id, model_id=model)

    def execute(self, start, arrival, end, model=MODEL):
        """It computes until `arrival`, and waits in a collective until `end`."""
        call, wait = self.submit(start, model)
        for core in 0, 1:
            self.on_device("nc_exec_running", start, end, core, device_core_idx=core, model_id=model)
        self.on_device("cc_running", arrival, end)
        for core in 0, 1:
            times = {"nc_timestamp_ns": self.device_ns(end, core), "cpu_timestamp_ns": self.ns(end)}
            self.add("timestamp_sync_point", "instant", end, exec_id=self.exec_id, **times)
        self.add("kbl_exec_wait", "stop", end, wait), self.add("nrt_execute", "stop", end, call)
        self.now = end

    def wait(self, timeout=None):
        call, wait = self.submit(self.now + 1)
        if timeout:
            self.now += 1 + timeout
            self.add("kbl_exec_wait", "stop", self.now, wait), self.add("nrt_execute", "stop", self.now, call)
        return self

    def fail(self, timeout):
        """A timeout that the device reports like any execution."""
        self.execute(self.now + 1, self.now + 9, self.now + 1 + timeout)
        return self

    def pause(self, ms, name):
        """It spends that long in a mark of its own."""
        if ms:
            self.add("mark", "stop", self.now + ms, self.add("mark", "start", self.now, name=name), name=name)
            self.now += ms

    def end(self, state, after):
        self.origin |= {"process_state": state, "ended_ns": self.ns(self.now + after)}
        return self

    def write(self, producer):
        """Through the library, where device events have no host time until their sync points give one."""
        records = []
        for event in self.events:
            layout, keys = LAYOUTS.get((event["event_type"], event["phase"]), ("", ""))
            data = struct.pack(layout, *(event["data"][key] for key in keys.split()))
            phase = {"start": START, "stop": STOP, "instant": INSTANT}[event["phase"]]
            ids = {"id": event["id"], "tracking_id": event["tracking_id"]}
            records.append(record(event["event_type"], phase, time_ns=event["timestamp_ns"], data=data, **ids))
        producer.intern("file.neff"), producer.call("gid", 0, self.rank)
        assert producer.write(*records) == 0
        return producer


def run(ranks, steps=30, gap=lambda rank, step: 1, work=lambda rank, step: 8, network=lambda step: 1, model=None):
    """Each step ends when the last rank has reached the collective, and the network has done its part."""
    for step in range(steps):
        starts = [each.now + gap(each.rank, step) for each in ranks]
        arrivals = [start + work(each.rank, step) for each, start in zip(ranks, starts)]
        for each, start, arrival in zip(ranks, starts, arrivals):
            each.execute(start, arrival, max(arrivals) + network(step), model(each.rank) if model else MODEL)
    return ranks


def train(ranks, steps, gap=lambda rank, step: 0, work=lambda rank, step: 0):
    """Marked steps of 100 ms, and of what `gap` and `work` add."""
    for step in steps:
        for each in ranks:
            each.add("mark", "instant", each.now + 0.5, name="step", step=step)
        run(ranks, 1, lambda rank, _, at=step: 1 + gap(rank, at), lambda rank, _, at=step: 98 + work(rank, at))
    return ranks


def job(size=4, steps=30, base=BASE, **changes):
    return run([Rank(rank, base) for rank in range(size)], steps, **changes)


def plain(ranks):
    events = [event | {"pid": each.origin["pid"]} for each in ranks for event in each.events]
    return json.dumps({"events": events, "data_version": 2}).encode()


def snapshot(ranks, after=0, host="a"):
    """Taken `after` the last rank's last step."""
    header = {"version": 1, "host": host, "boot": "b", "taken_ns": max(each.ns(each.now + after) for each in ranks)}
    keys = [{key: each.origin[key] for key in ("pid", "producer")} for each in ranks]
    events = [event | own for each, own in zip(ranks, keys) for event in each.events]
    processes = [each.origin | {"host": host, "rank": each.rank} for each in ranks]
    return json.dumps({"snapshot": header, "processes": processes, "events": events, "data_version": 2}).encode()


def diagnose(*arguments, **options):
    return json.loads(ctl("diagnose", "--format=json", *arguments, **options).stdout)


def verdicts(report):
    return [(each["kind"], each["culprits"], each["waiting"], each["side"]) for each in report["findings"]]
