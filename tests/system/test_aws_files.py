# SPDX-License-Identifier: Apache-2.0
"""The files of AWS's tools, and compression."""

import csv
import gzip
import json
import subprocess

import explorer
import pytest
from harness import CTL, ctl

ROW = {"name": "nrt_tensor_write", "timestamp": 1790000000000000001, "duration": 50, "process_id": "7", "lnc_idx": "0"}
FRAMEWORK = {"name": "aten::mm", "group": "framework-8", "timestamp": 5, "duration": 9, "process_id": "7"}


def report(verb, *arguments, **options):
    return json.loads(ctl(verb, "--format=json", *arguments, **options).stdout)


def write(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def as_profile(folder, documents):
    samples = [{"cpu_id": "47", "duration": 1, "timestamp": time, "util": 2.5} for time in range(9000)]
    items = [FRAMEWORK, *explorer.profile_items(documents)]
    return write(folder / "system_profile.json", {"cpu_util": samples, "trace_event": items, "mem_usage": samples})


def as_table(folder, documents):
    return write(folder / "events.jsonl", explorer.lines(explorer.table_rows(documents)))


def essence(*paths):
    summary = report("summary", *paths)
    times = "rank", "start_ns", "device_ns", "total_ns"
    executions = sorted([row[key] for key in times] for row in report("executions", *paths)["executions"])
    assert len(executions) > 20
    return (
        sorted((span["event_type"], span["model_name"] or "", span["count"]) for span in summary["spans"]),
        sorted((core["rank"], core["executions"], core["busy_ns"]) for core in summary["cores"]) + executions,
        [(each["kind"], each["culprits"], each["side"]) for each in report("diagnose", *paths)["findings"]],
    )


@pytest.mark.parametrize("convert", [as_profile, as_table])
@pytest.mark.parametrize(
    "scenario, shape, kinds",
    [
        ("steady", "vllm", []),
        ("straggler", "sync", ["straggler"]),
        ("slow-host", "host-barrier", ["straggler"]),
        ("straggler", "vllm", ["straggler"]),
        ("timeout", "sync", ["hang"]),
    ],
)
def test_rows_say_what_the_events_said(folder, convert, scenario, shape, kinds):
    documents = explorer.simulate(folder / "job", scenario, f"--shape={shape}")
    path = convert(folder, documents)
    spans, cores, findings = essence(path)
    assert [(kind, culprits) for kind, culprits, _ in findings] == [(kind, [3]) for kind in kinds]
    assert (spans, cores, findings) == essence(*documents)
    places = {(core["host"], core["pid"], core["rank"]) for core in report("summary", path)["cores"]}
    assert places == {("i-00", 700, 0), ("i-00", 701, 1), ("i-01", 700, 2), ("i-01", 701, 3)}


def test_a_straggler_is_named_by_its_host_where_rows_have_no_rank(folder):
    items = explorer.profile_items(explorer.simulate(folder / "job", "straggler"))
    items = [item for item in items if item.pop("worker_gid") >= 0 and item["name"] != "nrt_load_collectives"]
    (finding,) = report("diagnose", write(folder / "p.json", {"trace_events": items}))["findings"]
    assert [(place["host"], place["pid"]) for place in finding["places"]] == [("i-01", 701)]


def test_a_profiles_folder_counts_each_span_once_and_imports(folder, daemon):
    documents = explorer.simulate(folder / "job", "straggler")
    (output := folder / "output").mkdir()
    as_profile(output, documents), as_table(output, documents)
    write(output / "ntrace.pb", "\n\x02ab"), write(output / "config.json", {"layers": [1, 2]})
    write(output / "device_profile_model_1.json", {"instruction": []})
    assert essence(output) == essence(*documents)
    notices = ctl("import", output).stderr
    assert notices.count(b"is left out") == 3 and b"framework events, which are on no core" in notices
    assert essence()[:2] == essence(*documents)[:2]
    assert len({(core["host"], core["pid"]) for core in report("summary")["cores"]}) == 4


@pytest.mark.parametrize(
    "change",
    [
        {"timestamp": str(ROW["timestamp"]), "duration": "50"},
        {"lnc_idx": 0.0, "process_id": 7, "worker_gid": -1, "instance_id": None},
        {"worker_gid": 2**64 - 1, "pcore_idx": 2**64 - 1},
        {"duration": None, "end_ts": ROW["timestamp"] + 50, "extra_attributes_json": {"size": 4}},
        {"extra_attributes_json": '{ "tensor_name" : "a \\" b\\\\" ,\n "size": "4" }'},
    ],
)
def test_cells_are_read_however_they_are_spelled(change):
    for text in json.dumps(ROW | change), json.dumps([ROW | change]):
        summary = report("summary", "-", input=text.encode())
        assert [(span["count"], span["total_ns"]) for span in summary["spans"]] == [(1, 50)]
        assert [(core["pid"], core["rank"]) for core in summary["cores"]] == [(7, None)]


@pytest.mark.parametrize(
    "change, words",
    [
        ({"timestamp": 1.79e18}, b"floating point"),
        ({"timestamp": "2026-09-21 14:13:20.5"}, b"must be an integer of at most"),
        ({"process_id": 2**32}, b"at most 4294967295"),
        ({"name": None}, b'no text under "name"'),
        ({"timestamp_unit": "us"}, b'only "ns"'),
        ({"extra_attributes_json": "{oops"}, b"does not hold a JSON object"),
        ({"note": json.loads("[" * 31 + "]" * 31)}, b"nested too deeply"),
        ({"note": "x" * 70000}, b"larger than the limit"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(change, words):
    message = ctl("summary", "-", input=explorer.lines([ROW, ROW | change]).encode(), status=1).stderr
    assert b"line 2" in message and words in message


def exported(column, *arguments, **options):
    rows = csv.DictReader(ctl("export", "--format=csv", *arguments, **options).stdout.decode().splitlines())
    return sorted(row[column] for row in rows)


def test_a_payload_is_exported_and_imported_as_it_was_written(daemon):
    payload = {'a "key"': "a/b \u00e9", "deep": json.loads("[" * 30 + '"]"' + "]" * 30), "size": 4}
    text = json.dumps(ROW | payload).encode()
    ctl("import", "-", input=text)
    for trace in ctl("export", "-", input=text), ctl("export"):
        (span,) = [each for each in json.loads(trace.stdout)["traceEvents"] if each.get("name") == ROW["name"]]
        assert span["args"].items() >= payload.items()


@pytest.mark.parametrize("spans, clocks", [(8192, {"host"}), (8193, {"device"})])
def test_a_core_waits_only_so_long_for_its_first_sync_point(spans, clocks):
    def event(kind, phase, number, **data):
        return {"event_type": kind, "phase": phase, "tracking_id": number, "data": data}

    events = [
        event("cc_running", phase, number, nc_timestamp_ns=10 * number + offset)
        for number in range(1, spans + 1)
        for offset, phase in enumerate(["start", "stop"])
    ]
    events.append(event("timestamp_sync_point", "instant", 0, nc_timestamp_ns=10**6, cpu_timestamp_ns=10**18))
    found = exported("clock", "-", input=explorer.lines(events).encode())
    assert set(found[:spans]) == clocks


def test_a_logical_core_of_none_gives_way_to_nc_idx():
    assert exported("nc_idx", "-", input=json.dumps(ROW | {"lnc_idx": "-1", "nc_idx": 2}).encode()) == ["2"]


@pytest.mark.parametrize("first, second", [([0], [1]), ([0], [0, 1]), ([1, 0], [0, 1]), ([None, None], [0, 1])])
def test_each_physical_cores_span_counts_once_over_documents(folder, first, second):
    row = ROW | {"name": "nc_exec_running", "instance_id": "i-0"}
    a = write(folder / "a.json", {"trace_event": [row | {"device_core_idx": core} for core in first]})
    b = write(folder / "b.json", {"trace_event": [row | {"pcore_idx": core} for core in second]})
    assert exported("device_core", a, b) == exported("device_core", b, a) == ["0", "1"]
    assert exported("device_core", "-", input=a.read_bytes() + b.read_bytes()) == ["0", "1"]


def test_joined_profiles_that_name_no_host_stay_apart():
    joined = "".join(json.dumps({"trace_event": [ROW | {"duration": duration}]}) for duration in (50, 60))
    assert exported("process", "-", input=joined.encode()) == ["1", "2"]


@pytest.mark.parametrize("key", ["trace_event", "events_json"])
def test_a_profile_with_null_for_its_events_is_empty(key):
    assert b"holds no events" in ctl("summary", "-", input=json.dumps({key: None}).encode()).stderr


def test_rows_without_usable_times_are_counted():
    rows = [ROW, ROW | {"duration": None}, ROW | {"duration": -5}, ROW | {"end_ts": 4}]
    summary = report("summary", "-", input=explorer.lines(rows).encode())
    assert (summary["events"], summary["untimed_spans"]) == (2, 3)


def test_an_nkipy_profile_reads_as_its_document(folder):
    text = explorer.simulate(folder / "job", "steady", "--executions=100")[0].read_text()
    text = text.replace(".neff", ',\\"é,😀,.neff')
    calls = [{"filename": "model.py", "lineno": 3, "kernel_name": "mm", "call_index": i} for i in range(9000)]
    profile = write(folder / "kernel_profile.json", {"kernel_calls": calls, "events_json": text, "wall_stop_ns": 2})
    assert len(text) > 500_000
    assert report("summary", profile) == report("summary", write(folder / "plain.json", text))
    assert b"holds no events" in ctl("summary", write(profile, {"kernel_calls": [], "events_json": ""})).stderr
    assert b"cut off" in ctl("summary", write(profile, {"events_json": text[:-40]}), status=1).stderr


@pytest.mark.parametrize(
    "name, content, command",
    [
        ("ntrace.pb", "\n\x02ab", b"neuron-explorer view -d"),
        ("ntrace.pb.gz", "\x1f", b"gunzip"),
        ("SystemProfileEvents.parquet", "PAR1..", b"duckdb -c"),
    ],
)
def test_a_file_that_needs_converting_gets_the_command(folder, name, content, command):
    for path in write(folder / name, content), folder:
        assert command in ctl("diagnose", path, status=1).stderr
    write(folder / "trace.json", {"traceEvents": [{"name": "aten::mm", "ph": "X"}]})
    assert command in ctl("diagnose", folder, status=1).stderr
    (folder / name).unlink()
    assert b"none of the files is a trace" in ctl("diagnose", folder, status=1).stderr


def test_gzip_is_read_in_members_and_checked(folder):
    text = explorer.simulate(folder / "job", "steady")[0].read_bytes()
    packed = gzip.compress(text[:999]) + gzip.compress(text[999:])
    assert report("summary", "-", input=packed) == report("summary", "-", input=text)
    assert report("summary", "-", input=packed + bytes(300000)) == report("summary", "-", input=text)
    assert b"gzip data is cut off" in ctl("summary", "-", input=packed[:-3], status=1).stderr
    assert b"gzip data is damaged" in ctl("summary", "-", input=packed[:-8] + bytes(8), status=1).stderr


@pytest.mark.parametrize("suffix, tool", [("gz", "gzip"), ("zst", "zstd")])
def test_the_name_of_the_output_chooses_its_compression(folder, daemon, suffix, tool):
    ctl("import", *explorer.simulate(folder / "job", "steady", "--executions=100"))
    for command in ["fetch", "--peek"], ["tree", "--format=json"], ["export"]:
        ctl(*command, "-o", path := folder / f"out.{suffix}")
        assert subprocess.check_output([tool, "-dc", path]) == ctl(*command).stdout


def test_follow_says_that_a_pid_is_unknown_or_gone(daemon, start_producer, cleanup):
    (gone := start_producer()).emit(1)
    gone.exit()
    for pid, words in (1, b"no producer has pid 1"), (gone.pid, b"has exited"):
        follower = cleanup.enter_context(subprocess.Popen([CTL, "follow", f"--pid={pid}"], stderr=subprocess.PIPE))
        cleanup.callback(follower.kill)
        assert words in follower.stderr.readline()
