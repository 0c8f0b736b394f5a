# SPDX-License-Identifier: Apache-2.0
"""The Python package, and the marks beneath it: alone, under the relay, and in every report."""

import json
import os
import random
import shutil
import subprocess
import sys
import textwrap
from collections import Counter
from datetime import datetime, timedelta

import pytest
from harness import BUILD, CTL, EMPTY, PATIENCE, SANITIZED, SOURCE, ctl, wait_for

PACKAGE = SOURCE / "client/python"
sys.path.insert(0, str(PACKAGE))
nrt_trace = pytest.importorskip("nrt_trace")
pytestmark = [
    pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer"),
    pytest.mark.filterwarnings("error::nrt_trace.TraceWarning"),
]


@pytest.fixture(autouse=True)
def paths(monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{PACKAGE}:{SOURCE / 'tests/system'}")


@pytest.fixture
def start(cleanup):
    def start(script, relay=False, **environment):
        head = "import os, time\nfrom nrt_trace import *\n" + ("from marked import *\n" if relay else "")
        command = [*([CTL, "run", "--"] if relay else []), sys.executable, "-c", head + textwrap.dedent(script)]
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        process = subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    return start


def finish(process):
    printed, errors = process.communicate("\n", PATIENCE)
    assert (process.returncode, errors) == (0, "")
    return printed


def paused(process):
    assert process.stdout.readline() == "paused\n", process.stderr.read()
    return process


def marks(*paths):
    return nrt_trace.spans(*paths, types="marks")


def tally(rows):
    return Counter((row["name"], row["state"]) for row in rows)


def report(*words):
    return json.loads(ctl(*words, "--format=json").stdout)


FORMS = """
    import asyncio, threading

    @span
    def bare(value):
        return value + 1

    @span("coroutine")
    async def coroutine():
        async with span("inside"):
            await asyncio.sleep(0.01)

    @span("generator")
    def generator():
        yield 1
        time.sleep(0.01)

    async def three():
        await asyncio.gather(coroutine(), coroutine(), coroutine())

    mark("before")
    step(7)
    try:
        with span("raises"):
            raise KeyError
    except KeyError:
        print(bare(1), bare.__name__, list(generator()))
    asyncio.run(three())
    threads = [threading.Thread(target=lambda: [bare(0) for _ in range(100)]) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
"""


def test_every_form(daemon, start):
    assert finish(start(FORMS)) == "2 bare [1]\n"
    rows = marks()

    closed = {"raises": 1, "bare": 401, "generator": 1, "coroutine": 3, "inside": 3}
    assert tally(rows) == {("before", "instant"): 1, ("step", "instant"): 1} | {
        (name, "closed"): count for name, count in closed.items()
    }
    assert [row["step"] for row in rows[:3]] == [None, 7, 7]
    assert all(row["duration_ns"] >= 9e6 for row in rows if row["name"] in ("coroutine", "inside", "generator"))
    assert len({row["thread_id"] for row in rows}) == 5


SHARED = """
    import asyncio, contextlib, threading
    shared = span("shared")

    def wrapped():
        stack = contextlib.ExitStack()
        stack.enter_context(shared)
        return stack

    def threads(block):
        def work(inside, leave):
            with block():
                inside.set(), leave.wait()
        workers = []
        for _ in range(3):
            inside, leave = threading.Event(), threading.Event()
            workers.append((threading.Thread(target=work, args=(inside, leave)), leave))
            workers[-1][0].start(), inside.wait()
        for index in ORDER:
            workers[index][1].set(), workers[index][0].join()

    async def tasks(wrap):
        async def work(leave):
            if wrap:
                with wrapped():
                    await leave.wait()
            else:
                async with shared:
                    await leave.wait()
        workers = [(asyncio.create_task(work(leave)), leave) for leave in (asyncio.Event() for _ in range(3))]
        await asyncio.sleep(0)
        for index in ORDER:
            workers[index][1].set(), await workers[index][0]

    def generators():
        def work():
            with shared:
                yield
        workers = [work() for _ in range(3)]
        [next(worker) for worker in workers]
        [workers[index].close() for index in ORDER]

    for ORDER in (0, 2, 1), (1, 0, 2):
        threads(lambda: shared), threads(wrapped), asyncio.run(tasks(False)), asyncio.run(tasks(True)), generators()
    with shared, wrapped():
        with shared:
            pass
"""


def test_each_user_of_a_shared_span_stops_its_own(daemon, start):
    finish(start(SHARED))
    events = daemon.fetch(with_marks=True, types="shared")
    starts, stops = ([each["tracking_id"] for each in events if each["phase"] == phase] for phase in ("start", "stop"))

    assert [starts.index(stop) % 3 for stop in stops] == [0, 2, 1] * 5 + [1, 0, 2] * 5 + [2, 1, 0]


@pytest.mark.parametrize("library", [True, False])
def test_with_no_daemon_nothing_happens(start, library):
    assert finish(start(FORMS, **({} if library else {"PATH": "/nowhere"}))) == "2 bare [1]\n"


def test_names_are_the_users_text(daemon, start, folder):
    generator = random.Random(15)
    names = ["=1+1", "'", "nrt_execute", "mark", "", 'a,"b"\n', "数据\\"]
    names += ["".join(generator.choices("a'\"\\,; =é😀{}", k=generator.randrange(1, 40))) for _ in range(50)]
    finish(start(f"for name in {[*names, 'é' * 200, chr(0) + chr(0xDC80)]!a}:\n with span(name): pass"))
    ctl("snapshot", "-o", folder / "saved.json")

    for rows in marks(), marks(folder / "saved.json"):
        assert [row["name"] for row in rows] == [*names, "é" * 127, "\\x00\\udc80"]
    assert report("summary")["cores"] == []


def test_names_past_the_limit_still_count(daemon, start):
    finish(start("for number in range(2100):\n with span(f'batch {number}'): pass"))
    counts = tally(marks())

    assert len(counts) == 2049 and counts["(other)", "closed"] == 52


@pytest.mark.parametrize("ending", ["", "libnrt.nrt_close()", "os._exit(0)"])
def test_marks_and_libnrt_are_one_process(start_daemon, start, folder, ending):
    daemon = start_daemon(SpoolDirectory=folder / "spool", DrainInterval="10ms")
    job = paused(start(f"with span('run'):\n mark('early'); pause(); init(); train(12)\n{ending}", relay=True))
    assert tally(marks()) == {("run", "open"): 1, ("early", "instant"): 1}
    finish(job)
    wait_for(lambda: daemon.states() == ["exited"])
    ctl("snapshot", "-o", folder / "saved.json")
    assert daemon.cursor()["lost"] == 0 and b"load_batch" not in ctl("metrics").stdout
    expected = {("run", "closed"): 1, ("early", "instant"): 1, ("load_batch", "closed"): 12, ("forward", "closed"): 12}

    def check(*paths):
        rows, summary = nrt_trace.spans(*paths), report("summary", *paths)
        assert {(row["pid"], row["process"]) for row in rows} == {(job.pid, 1)}
        assert tally(marks(*paths)) == expected
        assert [core["executions"] for core in summary["cores"]] == [12] and summary["lost"] == 0
        assert b"load_batch" in ctl("summary", *paths).stdout and b'"load_batch"' in ctl("export", *paths).stdout
        stacks = ctl("tree", "--format=folded", *paths).stdout.decode().splitlines()
        assert {stack.split("nrt_execute")[0] for stack in stacks if "nrt_execute" in stack} == {"(all);run;forward;"}
        assert [row["marks_ns"] >= 4e6 for row in nrt_trace.executions(*paths)[1:]] == [True] * 11

    check()
    check(folder / "saved.json")
    daemon.stop()
    check(folder / "spool")
    check(folder / "spool", folder / "saved.json")
    start_daemon()
    ctl("import", folder / "saved.json")
    check()
    assert b'"mark"' not in ctl("fetch").stdout


def test_marks_follow_the_core_that_executes(daemon, start):
    script = """
        libnrt.nrt_init(1, b"framework", b"fal")
        with span("run"):
            pause()
            libnrt.standin_execute(1, 2)
            with span("later"):
                pass
    """
    job = paused(start(script, relay=True))
    wait_for(lambda: daemon.fetch(peek=True, with_marks=True))
    finish(job)

    assert [(row["name"], row["state"], row["nc_idx"]) for row in marks()] == [
        ("run", "closed", 0),
        ("later", "closed", 1),
    ]


def test_marks_that_outrun_the_relay_are_counted(daemon, start):
    script = "libnrt.nrt_init(1, b'framework', b'fal')\nfor _ in range(70000): mark('flood')"
    finish(start(script, relay=True, NRT_TRACE_POLL_INTERVAL="1h"))

    assert (daemon.cursor()["written"], daemon.status()["dropped"]["upstream"]) == (65536, 70000 - 65536)


def test_many_open_marks_do_not_hide_a_call(daemon, start):
    script = """
        init()
        [span("request").__enter__() for _ in range(100)]
        libnrt.standin_execution_begin()
        [span("request").__enter__() for _ in range(100)]
        pause()
    """
    paused(start(script, relay=True))
    wait_for(lambda: len(daemon.fetch(peek=True, with_marks=True, types="marks")) == 200)

    assert [span["event_type"] for span in report("stalls")["spans"]] == ["nrt_execute", "kbl_exec_wait"]


def test_a_plain_fetch_has_no_marks(daemon, start):
    def shape(events):
        return [(event["event_type"], event["phase"], event["nc_local_id"]) for event in events]

    finish(start("init()\nfor _ in range(3): execute()", relay=True))
    plain = daemon.fetch()
    finish(start("mark('early'); init(); train(3)", relay=True))
    finish(start("mark('alone')"))

    assert sum(event["event_type"] == "mark" for event in daemon.fetch(peek=True, with_marks=True)) == 14
    assert len(daemon.fetch(peek=True, whole_spans=True, clock="host")) == 2 * len(plain)
    fetched = ctl("fetch")
    assert shape(json.loads(fetched.stdout)["events"]) == shape(plain) and fetched.stderr == b""
    assert ctl("fetch").stdout.strip() == EMPTY
    assert [daemon.cursor()[key] for key in ("lost", "invalid", "unread")] == [0, 0, 0]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_not_ranks(daemon, start, method):
    script = f"""
        import multiprocessing
        init()
        with span("epoch"):
            train(3)
            worker = "import nrt_trace, os\\nwith nrt_trace.span('decode'): pass\\n"
            for end in "", "with nrt_trace.span('killed'): os.kill(os.getpid(), 9)":
                process = multiprocessing.get_context({method!r}).Process(target=exec, args=(worker + end,))
                process.start()
                process.join()
            if (child := os.fork()) > 0:
                os.waitpid(child, 0)
                execute(hang=True)
        if child == 0:
            os._exit(0)
    """
    job = paused(start(script, relay=True, RANK="0", WORLD_SIZE="1", PYTHONWARNINGS="ignore"))
    wait_for(lambda: daemon.fetch(peek=True, pid=job.pid, with_marks=True, types="marks"))
    rows = [row for row in marks() if row["pid"] != job.pid]

    assert tally(rows) == {("decode", "closed"): 2, ("killed", "open"): 1}
    assert {row["rank"] for row in rows} == {None} and len({row["pid"] for row in rows}) == 2
    assert report("diagnose")["findings"] == [] and daemon.counter("crashes") == 0


def test_workers_leave_room_for_ranks(start_daemon, start):
    daemon = start_daemon(ProducersMaxPerUser=4)
    for _ in range(3):
        paused(start("mark('worker'); print('paused', flush=True); input()"))
    finish(start("init(); train(1)", relay=True))

    assert [producer["source"] for producer in daemon.status()["producers"]] == ["library", "library", "relay"]


def test_diagnose_names_the_mark(daemon, start, folder):
    bodies = ["execute(hang=True)", "with span('load_batch'): pause()", "pause()"]
    for rank, body in enumerate(bodies):
        script = f"with span('run'):\n init(); train(5)\n {body}"
        paused(start(script, relay=True, RANK=str(rank), WORLD_SIZE="3", NRT_TRACE_JOB="17"))
    awaited = {("forward", "closed"): 15, ("load_batch", "open"): 1, ("kbl_exec_wait", "open"): 1}
    wait_for(lambda: awaited.items() <= tally(nrt_trace.spans()).items())
    stalls = ctl("stalls").stdout.split()
    assert b"kbl_exec_wait" in stalls and b"run" not in stalls and b"load_batch" not in stalls

    # A minute later, and nothing has moved.
    snapshot = json.loads(ctl("snapshot").stdout)
    snapshot["snapshot"]["taken_ns"] += 60 * 10**9
    lists = "processes", "cores", "open_spans", "events"
    for absent, words in (1, "in load_batch for "), (2, "within run"):
        (gone,) = [each["pid"] for each in snapshot["processes"] if each["rank"] == 3 - absent]
        kept = {key: [each for each in snapshot[key] if each["pid"] != gone] for key in lists}
        (folder / "hang.json").write_text(json.dumps(snapshot | kept))
        (finding,) = report("diagnose", folder / "hang.json")["findings"]
        assert finding["culprits"] == [absent] and words in finding["message"]


def test_rows_keep_their_nanoseconds(daemon, folder):
    ctl("simulate", "--processes=2", "--executions=5", "--rate=1000")
    (folder / "-a.json").write_bytes(ctl("fetch", "--peek", "--with-pid").stdout)
    recorded = daemon.fetch(clock="host")

    for paths in (), (folder / "-a.json",):
        events, executions = nrt_trace.events(*paths), nrt_trace.executions(*paths)
        assert Counter((row["name"], row["phase"]) for row in events) == Counter(
            (event["event_type"], event["phase"]) for event in recorded
        )
        for name in "nrt_execute", "nc_exec_running":
            starts = [row["timestamp_ns"] for row in events if (row["name"], row["phase"]) == (name, "start")]
            wanted = [event for event in recorded if (event["event_type"], event["phase"]) == (name, "start")]
            assert starts == sorted(event["timestamp_ns"] for event in wanted)
        assert len(executions) == 10 and {row["start_ns"] for row in executions} <= set(starts)
        assert all(type(row["exec_id"]) is int and row["clock"] == "host" for row in events + executions)
    assert len(nrt_trace.executions(since=datetime.now() - timedelta(hours=1))) == 10


def test_verdicts_and_history_of_one_job(folder, monkeypatch):
    for job, scenario in ("47", "--scenario=hang"), ("48", "--scenario=steady"):
        monkeypatch.setenv("NRT_TRACE_JOB", job)
        ctl("simulate", "--few-events", "--processes=3", "--executions=30", scenario, "--save", folder / job)
    paths = folder / "47", folder / "48"

    (finding,) = nrt_trace.diagnose(*paths)["findings"]

    assert (finding["kind"], finding["job_id"], finding["culprits"]) == ("hang", "47", [2])
    assert nrt_trace.diagnose(*paths, job=48) == {"jobs": 1, "ranks": 3, "findings": [], "notes": []}
    assert [each["job_id"] for each in nrt_trace.history(*paths, job="47")["jobs"]] == ["47"]
    assert nrt_trace.history(*paths) == json.loads(ctl("history", "--format=json", *paths).stdout)
    for read in nrt_trace.spans, nrt_trace.events, nrt_trace.executions:
        assert len(read(*paths, job="48")) == len(read(paths[1])) > 0
    with pytest.warns(nrt_trace.TraceWarning, match="no process belongs") as caught:
        assert nrt_trace.diagnose(*paths, job=49)["ranks"] == 0
    assert caught[0].filename == __file__


def test_failures_and_notices_reach_python(daemon, folder, monkeypatch):
    with pytest.raises(nrt_trace.TraceError, match="absent.json"):
        nrt_trace.spans(folder / "absent.json")
    with pytest.warns(nrt_trace.TraceWarning, match="no producer") as caught:
        assert nrt_trace.executions() == []
    assert caught[0].filename == __file__
    monkeypatch.setenv("PATH", "/nowhere")
    if not shutil.which("nrt-tracectl", path="/bin"):
        with pytest.raises(nrt_trace.TraceError, match="not in PATH"):
            nrt_trace.events()


def test_the_wheel_needs_no_index(daemon, folder, start):
    pytest.importorskip("pip")
    pip = [sys.executable, "-m", "pip", "--quiet", "--isolated", "install", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", folder / "site", SOURCE], check=True)

    script = "import nrt_trace; mark('hello'); print(nrt_trace.__version__)"
    printed = finish(start(script, PYTHONPATH=f"{folder}/site"))
    assert printed.strip() in ctl("--version").stdout.decode().split()
    assert tally(marks()) == {("hello", "instant"): 1} and (folder / "site/nrt_trace/py.typed").exists()
