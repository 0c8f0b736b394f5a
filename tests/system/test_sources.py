# SPDX-License-Identifier: Apache-2.0
"""Reports on several files, windows of time, loss, and the inputs that were once read wrongly."""

import json
import shutil
import time

import pytest
from harness import DATA, ctl, wait_for
from ranks import MS, Rank, diagnose, job, plain, run, snapshot, verdicts
from script import BASE

CASES = DATA / "cases"


def report(verb, *arguments, **options):
    return json.loads(ctl(verb, "--format=json", *arguments, **options).stdout)


def account(*arguments, **options):
    summary = report("summary", *arguments, **options)
    unpaired = summary["unpaired_starts"] + summary["unpaired_stops"]
    return summary["events"], summary["lost"], unpaired, sorted(core["executions"] for core in summary["cores"])


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def part(document, first, last, *without):
    """The events of each core with these ids."""
    events = [event for event in json.loads(document)["events"] if first <= event["nc_local_id"] <= last]
    events = [{key: value for key, value in event.items() if key not in without} for event in events]
    return json.dumps({"events": events, "data_version": 2}).encode()


def sort_keys(path):
    text = json.dumps(json.loads(path.read_text()), sort_keys=True, indent=4)
    return save(path.with_name(f"sorted-{path.name}"), text.encode())


def at(rank, ms):
    return "@{}.{:09}".format(*divmod(rank.ns(ms), 10**9))


@pytest.mark.parametrize(
    "name, executions, busy_ns, traced_ns",
    [
        ("two-clocks.json", 4, 32 * MS, 38_020_000),
        ("explorer-shape.json", 1, 751_000, 751_000),
        ("no-device-clock.json", 1, 2500, 2500),
        ("no-host-clock.json", 1, 6000, 6000),
    ],
)
def test_executions_count_on_whatever_clocks_they_have(name, executions, busy_ns, traced_ns):
    (core,) = report("summary", CASES / name)["cores"]
    assert (core["executions"], core["busy_ns"], core["traced_ns"]) == (executions, busy_ns, traced_ns)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("late-rank-of-2.json", ("straggler", [1], [0], "host")),
        ("late-rank-of-4.json", ("straggler", [2], [0, 1, 3], "host")),
        ("timed-out.json", ("hang", [1], [0, 2], "host")),
    ],
)
def test_the_culprit_is_named(name, expected):
    assert verdicts(diagnose(CASES / name)) == [expected]
    assert (b"30.0 s" if "timed" in name else b"9.00 ms") in ctl("diagnose", CASES / name).stdout


def test_the_other_cases():
    assert report("summary", CASES / "gap-without-pids.jsonl")["lost"] == 30
    assert report("tree", "--metric=mem", CASES / "host-allocation.jsonl")["inclusive_mem"] == 1000
    for verb in "summary", "diagnose":
        text = ctl(verb, CASES / "saved-load-hang.json").stdout
        assert b"ends inside nrt_load_collectives" in text and b"Found no" not in text


@pytest.mark.parametrize("without", [(), ("pid",), ("worker_gid",), ("pid", "worker_gid")])
@pytest.mark.parametrize("seam", [100, 57])
def test_files_in_any_order_that_touch_or_overlap_read_as_one(folder, without, seam):
    whole = plain(job(2, 20, work=lambda rank, step: 8 + rank, gap=lambda rank, step: 1 + rank))
    save(folder / "parts/a/late.json", part(whole, seam + 1, 999, *without))
    save(folder / "parts/b/early.json", part(whole, 1, 100, *without))
    save(folder / "parts/notes.txt", b"rank 1 looked slow")
    assert account(folder / "parts") == (480, 0, 0, [20, 20])
    assert account(folder / "parts", folder / "parts/a/late.json") == (480, 0, 0, [20, 20])
    assert report("tree", folder / "parts") == report("tree", "-", input=part(whole, 1, 999, *without))


def test_a_file_that_begins_on_the_devices_clock_is_still_put_in_order(folder):
    (rank,) = job(1, 10)
    for event in rank.events:
        event["timestamp_ns"] = event["data"].get("nc_timestamp_ns", event["timestamp_ns"])
    whole = plain([rank])
    paths = save(folder / "a.json", part(whole, 1, 62)), save(folder / "b.json", part(whole, 63, 999))
    assert account(*paths) == (120, 0, 0, [10])


@pytest.mark.parametrize("without", [(), ("pid",)])
def test_a_gap_that_splits_a_process_is_explained(folder, without):
    whole, other = plain(job(1, 20)), plain(run([Rank(0, BASE + 12345)], 20))
    first = save(folder / "first.json", part(whole, 1, 60, *without))

    def outcome(document, begin):
        second = save(folder / "second.json", part(document, begin, 999, *without))
        result = ctl("summary", "--format=json", first, second)
        return len(json.loads(result.stdout)["cores"]), b"may show as two" in result.stderr

    assert outcome(whole, 121) == (2, True)
    assert outcome(whole, 61) == (1, False)
    assert outcome(other, 1) == outcome(other, 25) == (2, False)


def test_two_hosts_with_the_same_pids_and_ranks_stay_apart(folder):
    first, second = job(2, 10), run([Rank(rank, BASE + 12345) for rank in range(2)], 12)
    for form in plain, lambda ranks: snapshot(ranks, host=str(len(ranks[0].events))):
        paths = save(folder / "a.json", form(first)), save(folder / "b.json", form(second))
        assert account(*paths) == (528, 0, 0, [10, 10, 12, 12])


def test_a_file_that_begins_with_a_mark_is_recognised_by_it(folder):
    def marked(base):
        (rank,) = job(1, 5, base)
        mark = rank.events[0] | {"event_type": "mark", "phase": "instant", "nc_local_id": 0, "data": {"name": "epoch"}}
        rank.events.insert(0, mark)
        return plain([rank])

    one, other = save(folder / "a.json", marked(BASE)), save(folder / "b.json", marked(BASE + 12345))
    assert account(one, one) == (61, 0, 0, [5])
    assert account(one, other) == (122, 0, 0, [5, 5])


def test_every_kind_of_file_of_one_host_counts_each_event_once(folder, start_daemon, start_producer):
    (spool := folder / "spool").mkdir()
    daemon = start_daemon(SpoolDirectory=spool)
    ranks, producers, files = job(2, 10), [start_producer(events=4096) for _ in range(2)], []
    kinds = {"bare": ["fetch", "--peek"], "pids": ["fetch", "--peek", "--with-pid"], "snapshot": ["snapshot"]}
    for moment in "early", "late":
        for rank, producer in zip(ranks, producers):
            everything, rank.events = rank.events, rank.events[-120:]
            rank.write(producer)
            rank.events = everything
        for kind, command in (kinds | {"brief": ["snapshot", "--brief"]}).items():
            ctl(*command, "-o", path := folder / f"{moment}-{kind}.json")
            files.append(path)
        run(ranks, 10)
    daemon.stop()
    files += [spool, sort_keys(folder / "early-snapshot.json"), sort_keys(folder / "late-snapshot.json")]

    for late in (path for path in files if "early" not in path.name and "brief" not in path.name):
        for other in files:
            assert account(other, late) == account(late, other) == (480, 0, 0, [20, 20]), (other.name, late.name)
    assert account(*files) == (480, 0, 0, [20, 20])
    places = [(core["pid"], bool(core["host"])) for core in report("summary", *files)["cores"]]
    assert places == [(producer.pid, True) for producer in producers]


def test_a_folder_with_a_spool_and_a_history_counts_each_execution_once(folder, start_daemon):
    (history := folder / "state/history").mkdir(parents=True)
    daemon = start_daemon(SpoolDirectory=history.parent, HistoryDirectory=history)
    ctl("simulate", "--scenario=straggler", "--executions=30", "--rate=500", "--few-events")
    daemon.stop()
    assert len(report("executions", history.parent)["executions"]) == 60
    assert verdicts(diagnose(history.parent)) == verdicts(diagnose(*history.parent.glob("trace-*")))


def test_a_snapshot_with_sorted_keys_says_the_same(folder, daemon, start_producer):
    ranks = job(3, 100, time.time_ns() - 60_000 * MS, work=lambda rank, step: 8 + 4 * (rank == 1))
    for rank in ranks:
        (rank if rank.rank == 2 else rank.wait()).write(start_producer(events=1024))
    for brief in [], ["--brief"]:
        ctl("snapshot", *brief, "-o", path := folder / "host.json")
        assert [each["culprits"] for each in diagnose(path)["findings"]] == [[2], [1]]
        for verb in "summary", "diagnose", "stalls", "tree":
            assert report(verb, sort_keys(path)) == report(verb, path)


def test_a_window_has_the_spans_that_are_open_across_its_start(folder, daemon):
    rank = Rank(0).call("nrt_load", 0, 5)
    load = rank.add("nrt_load_collectives", "start", 10, g_device_id=0, g_device_count=1)
    rank.call("nrt_tensor_write", 20, 30).call("nrt_tensor_read", 60, 70).add("nrt_load_collectives", "stop", 80, load)
    whole = plain([rank.call("nrt_tensor_free", 90, 95)])
    paths = save(folder / "a.json", part(whole, 1, 3)), save(folder / "b.json", part(whole, 4, 99))

    def names(*window):
        return sorted(span["event_type"] for span in report("summary", *window, *paths)["spans"])

    assert names("--since", at(rank, 50), "--until", at(rank, 90)) == ["nrt_load_collectives", "nrt_tensor_read"]
    assert names("--since", at(rank, 40), "--until", at(rank, 50)) == ["nrt_load_collectives"]
    assert names("--until", at(rank, 10)) == ["nrt_load"]
    ctl("import", "--since", at(rank, 50), *paths)
    assert [event["nc_local_id"] for event in daemon.fetch()] == [3, 6, 7, 8, 9, 10]


def test_a_saved_file_keeps_the_loss_that_its_fetch_reported(folder, daemon, start_producer):
    producer, paths = start_producer(events=1024), [folder / "1.json", folder / "2.json"]
    for path, count in zip(paths, (1100, 1500)):
        producer.emit(count)
        assert f"{count - 1024} events were lost".encode() in ctl("fetch", "--with-pid", "-o", path).stderr
    assert [account(path)[1] for path in paths] == [76, 476]
    assert account(*paths)[:2] == account(*paths, *paths)[:2] == (2048, 552)
    ctl("snapshot", "-o", path := folder / "host.json")
    assert account(path)[:2] == account()[:2] == (1024, 1576)
    assert account(*paths, path)[:2] == (2048, 552)


def test_imported_processes_keep_their_pids_and_origins(folder, daemon):
    hosts = {name: job(2, 5) for name in ("east", "west")}
    for name, ranks in hosts.items():
        for rank in ranks:
            rank.origin |= {"job_id": f"job-{name}", "pod": f"pod-{rank.rank}"}
        save(folder / f"hosts/{name}.json", snapshot(ranks, host=name))

    def places(*paths):
        keys = "host", "pid", "job_id", "pod", "rank", "executions"
        return sorted(tuple(core[key] for key in keys) for core in report("summary", *paths)["cores"])

    ctl("import", folder / "hosts")
    wait_for(lambda: set(daemon.states()) == {"exited"})
    ctl("snapshot", "-o", path := folder / "again.json")
    assert places() == places(path) == places(folder / "hosts")
    assert places()[0] == ("east", 9000, "job-east", "pod-0", 0, 5)


def test_the_files_of_the_first_release_open_together(folder):
    release = DATA / "releases/1.0.0"
    (spooled,) = release.glob("trace-*")
    events = account(spooled)[0]
    (copies := folder / "copies").mkdir()
    shutil.copy(spooled, copies), shutil.copy(spooled, copies / "evidence.json.zst")
    assert events > 0 and account(copies) == account(spooled)


def test_what_cannot_be_paired_or_timed_is_counted_and_told():
    rank = Rank(0).call("nrt_load", 9, 5).call("nrt_tensor_read", 10, 11).call("nrt_tensor_write", 12, 13)
    del rank.events[3]["timestamp_ns"]
    rank.add("nrt_execute", "resume", 14)
    summary = report("summary", "-", input=plain([rank]))
    assert (summary["untimed_spans"], summary["unknown_phases"]) == (2, 1)
    assert [span["event_type"] for span in summary["spans"] if span["total_ns"]] == ["nrt_tensor_write"]
    for verb in "summary", "diagnose", "tree", "export", "stalls":
        notices = ctl(verb, "-", input=plain([rank])).stderr
        assert b"unknown phase, which pair with nothing: 1" in notices and b"left out: 2" in notices
