# SPDX-License-Identifier: Apache-2.0
"""nrt-tracectl doctor. Each check meets something that keeps its assumption, and something that breaks it."""

import json
import os
import random
import re
import shutil
import subprocess
import sys

import explorer
import pytest
from harness import BUILD, DATA, SANITIZED, SOURCE, ctl, wait_for
from old_kernel import without_pidfd_info
from ranks import MS, plain
from ranks import job as ranks_of
from server import Server
from test_driver import LAYOUTS, Tree
from test_folders import Disk, crash, failing, run_job
from test_relay import JOBS, Job, sanitizer_after_the_relay  # noqa: F401

RELAYS_OWN = {"bytes", "delay", "limited_fetches"}
# Six executions of 8 ms, each with 16 events.
STEPS = "step 6 8"


def doctor(*arguments, **options):
    """The checks by name. The exit status must agree with them. Asking Python would take most of the time."""
    options.setdefault("env", {**os.environ, "PATH": os.devnull})
    result = ctl("doctor", "--format=json", *arguments, status=None, **options)
    assert result.stdout, result.stderr
    checks = {check["name"]: check for check in json.loads(result.stdout)["checks"]}
    assert result.returncode == (3 if named(checks, "failed") | named(checks, "contradicted") else 0)
    assert all(check["next"] for check in checks.values() if check["outcome"] in ("failed", "limited"))
    return checks


def named(checks, outcome):
    return {name for name, check in checks.items() if check["outcome"] == outcome}


@pytest.fixture
def start_job(cleanup):
    def start(*flags, poll="1h", **environment):
        job = Job(JOBS["linked"], [f"--poll-interval={poll}", *flags], {"NRT_TRACE_JOB": "j", **environment})
        cleanup.enter_context(job.process)
        cleanup.callback(job.process.kill)
        assert job("init") == 0
        return job

    return start


@pytest.fixture
def after_job(daemon, start_job):
    def run(*commands, flags=(), **environment):
        job = start_job(*flags, **environment)
        for command in commands:
            job(command)
        job.end()
        wait_for(lambda: set(daemon.states()) == {"exited"})
        return doctor("--job=j")

    return run


# The installation


def test_without_a_daemon_it_says_how_to_start_one():
    checks = doctor()
    assert named(checks, "failed") == {"daemon"} and "systemctl start nrt-traced" in checks["daemon"]["detail"]
    assert named(checks, "not_checked") >= {"access", "history", "spool", "driver"}
    assert re.search(rb"FAILED +daemon .*\n +Next: ", shown := ctl("doctor", "--job=j", status=3).stdout)
    assert shown.endswith(b"libnrt has not been checked.\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_whole_installation(folder, start_daemon, layout):
    tree = Tree(folder / "dri[v]er*", layout)
    before = tree.files()
    start_daemon(HistoryDirectory=folder / "history", SpoolDirectory=folder / "spool", DriverDirectory=tree.root)
    checks = doctor()
    assert named(checks, "ok") >= {"daemon", "access", "relay", "history", "spool", "driver"}
    assert checks["driver"]["detail"] == "2 devices, and the error counters of 8 cores" and tree.files() == before
    assert not any(check["assumption"] for check in checks.values())
    assert b"libnrt has not been checked" in ctl("doctor").stdout


def test_what_is_off_is_no_failure(folder, start_daemon):
    start_daemon(DriverDirectory=folder / "none")
    assert named(doctor(), "limited") >= {"history", "spool", "driver"}


def test_a_driver_whose_counters_have_moved(folder, start_daemon):
    (folder / "driver/neuron0/neuron_core0/statistics").mkdir(parents=True)
    start_daemon(DriverDirectory=folder / "driver")
    assert named(doctor(), "failed") == {"driver"}


def test_folders_that_cannot_be_written(folder, cleanup, start_producer):
    (disk := Disk(folder / "disk", "1M", cleanup)).remount("ro")
    daemon = disk.start_daemon(SpoolEvents="no")
    run_job(daemon, start_producer, 1), crash(start_producer, "j")
    wait_for(lambda: len(failing(daemon)) == 2)
    checks = doctor()
    assert named(checks, "failed") == {"history", "spool"} and "Read-only" in checks["history"]["detail"]


def test_jobs_that_cannot_reach_the_daemon(folder, daemon):
    (folder / "producer.sock").unlink()
    assert named(doctor(), "failed") == {"access"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_a_user_outside_the_group(daemon, copy_of_ctl):
    shown = subprocess.run([copy_of_ctl, "doctor"], user=12345, group=12345, extra_groups=[], capture_output=True)
    assert re.search(rb"limited +access .*\n.*usermod", shown.stdout) and b"not checked   history" in shown.stdout


def test_half_a_relay(folder, daemon, copy_of_ctl):
    (folder / ".libs").mkdir()
    shutil.copy(BUILD / ".libs/libnrt-trace-relay.so", folder / ".libs")
    checks = doctor(executable=copy_of_ctl)
    assert named(checks, "failed") == {"relay"} and "libnrt-trace-hooks.so" in checks["relay"]["detail"]


def test_a_relay_that_has_failed_counts_until_a_later_one_works(after_job):
    assert "refused to start" in after_job(STANDIN="no-start")["relay"]["detail"]
    assert named(doctor(), "failed") == {"relay"}
    assert named(after_job(STEPS), "failed") == {"relay"} and not named(doctor(), "failed")


def test_a_profiler_in_the_environment(daemon):
    assert named(doctor(env={**os.environ, "NEURON_RT_INSPECT_ENABLE": "1"}), "failed") == {"relay"}


def test_an_old_kernel():
    assert doctor(preexec_fn=without_pidfd_info)["exits"]["outcome"] == "limited"
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15):
        assert doctor()["exits"]["outcome"] == "ok"


def test_threads_are_ok_just_if_proc_shows_them():
    files = "mem", "syscall", "io", "schedstat", "children"
    missing = [name for name in files if not os.path.exists(f"/proc/thread-self/{name}")]
    check = doctor()["threads"]
    assert check["outcome"] == ("limited" if missing else "ok") and re.findall(r"\((\w+)\)", check["detail"]) == missing


@pytest.mark.parametrize(
    "change, outcome",
    [
        ("sys.version_info = 3, 11, 0, 'final'", "ok"),
        ("sys.version_info = 3, 8, 0, 'final'", "limited"),
        ("sys.version_info = 3, 40, 0, 'final'", "limited"),
        ("sys.version_info = 3, 13, 0, 'beta'", "limited"),
        ("sysconfig.get_config_var = lambda name: 1", "limited"),
        ("ctypes.pythonapi = None", "limited"),
        ("sys.exit(1)", "not_checked"),
    ],
)
def test_pythons(folder, change, outcome):
    script = f"#!{sys.executable}\nimport ctypes, sys, sysconfig\n{change}\nexec(sys.argv[-1])\n"
    (folder / "python3").write_text(script)
    (folder / "python3").chmod(0o755)
    assert doctor(env={**os.environ, "PATH": str(folder)})["python"]["outcome"] == outcome


# libnrt


def test_a_libnrt_that_is_as_assumed(folder, daemon, start_job):
    jobs = [start_job(poll="20ms") for _ in range(2)]
    assert jobs[0](f"allocate {17 << 30}") == 4 and jobs[0]("allocate 1") == 0

    def all_confirmed():
        assert [job("step 2 1") for job in jobs] == [0, 0]
        checks = doctor("--job=j")
        assert not named(checks, "contradicted")
        return not named(checks, "not_seen") and checks

    checks = wait_for(all_confirmed)
    assert b"doctor --job j'" in ctl("doctor").stdout
    assert "confirmed" in ctl("doctor", f"--pid={jobs[0]('pid')}").stdout.decode()
    ctl("snapshot", "-o", folder / "snapshot.json.zst"), ctl("fetch", "--with-pid", "-o", folder / "trace.json")
    assert named(doctor(folder / "snapshot.json.zst"), "confirmed") == named(checks, "confirmed")
    # A trace has been written again, and has no facts.
    assert named(doctor(folder / "trace.json"), "not_seen") == RELAYS_OWN | {"statuses"}


BREAKS = {
    "renamed-type": ({"type_names"}, ": kbl_exec_after"),
    "extra-key": ({"keys"}, "kbl_exec_pre:+queue"),
    "spaced": ({"bytes"}, "within the events"),
    "extra-member": ({"bytes"}, "around the events"),
    "version-3": ({"bytes"}, "could not read"),
    "unpaired": ({"pairs"}, "nc_exec_running"),
    "misplaced": ({"clocks", "sync_points"}, "6 of 6"),
    "odd-sync": ({"sync_points"}, "6 of 6"),
    "early": ({"arrival"}, "6 of 6"),
    "whole-fetches": ({"limited_fetches"}, "takes no limit"),
    "limit-ignored": ({"limited_fetches"}, "more than the limit"),
    "host-cores": ({"core_numbers"}, "a core that the process does not have"),
    "wandering": ({"core_numbers"}, "of 11 device spans"),
    "no-models": ({"models", "keys"}, "kbl_exec_pre:-model_id"),
    "in-turn": ({"overlap"}, "6 of 16"),
    "outlasting": ({"collectives"}, "6 of 6"),
}


@pytest.mark.parametrize("flaw", BREAKS)
def test_a_libnrt_that_breaks_an_assumption(after_job, flaw):
    names, words = BREAKS[flaw]
    checks = after_job(STEPS, STANDIN=flaw)
    assert named(checks, "contradicted") == names
    assert any(words in checks[name]["detail"] for name in names) and all(checks[name]["affects"] for name in names)


def test_a_fetch_that_discards_what_is_past_its_limit(daemon, start_job):
    job = start_job(poll="5ms", STANDIN="limit-drops")
    wait_for(lambda: job("execute 5 0") and doctor("--job=j")["limited_fetches"]["outcome"] == "contradicted")


def test_device_events_that_come_late(daemon, start_job):
    job = start_job(poll="20ms", STANDIN="withheld")
    job("step 1 1"), job.end()
    wait_for(lambda: set(daemon.states()) == {"exited"})
    assert named(doctor("--job=j"), "contradicted") == {"delay"}


@pytest.mark.parametrize("ids", ["", "ids-before-filter"])
def test_a_filter_contradicts_nothing(after_job, ids):
    checks = after_job(STEPS, flags=["--types=hardware"], STANDIN=ids)
    assert not named(checks, "contradicted") and named(checks, "not_seen") >= {"clocks", "arrival"}


@pytest.mark.skipif(SANITIZED, reason="Python is not built with the sanitizer")
def test_marks_are_not_taken_for_libnrts_events(daemon):
    environment = {**os.environ, "NRT_TRACE_JOB": "j", "PYTHONPATH": f"{SOURCE}/client/python:{SOURCE}/tests/system"}
    ctl("run", "--", sys.executable, "-c", "import marked; marked.init(); marked.train(5)", env=environment)
    wait_for(lambda: set(daemon.states()) == {"exited"})
    checks = doctor("--job=j")
    assert b"load_batch" in ctl("fetch", "--with-marks").stdout and not named(checks, "contradicted")
    assert checks["type_names"]["detail"].startswith("82 of 82 events")


def test_a_job_that_has_done_nothing_confirms_nothing(after_job):
    checks = after_job()
    assert not named(checks, "confirmed") | named(checks, "contradicted") and "bytes" in named(checks, "not_seen")


@pytest.mark.parametrize(
    "commands, outcome, words",
    [
        (["step 1 950", "fail 5"], "confirmed", "5:borne-out"),
        (["step 1 1", "fail 5"], "contradicted", "5:too-soon"),
        (["fail 4711"], "contradicted", "4711:unknown"),
        (["fail 1201", "fail 2"], "not_seen", "1201:untested"),
    ],
)
def test_statuses(after_job, commands, outcome, words):
    check = after_job(*commands, NEURON_RT_EXEC_TIMEOUT="1" if outcome == "confirmed" else "600")["statuses"]
    assert check["outcome"] == outcome and words in check["detail"]


def as_if_real(path, model="real"):
    return path.read_text().replace("simulated-", f"{model}-")


@pytest.mark.parametrize(
    "scenario, models, outcome, words",
    [
        ("steady", "aaaa", "confirmed", "share"),
        ("steady", "abcd", "confirmed", "its own"),
        ("steady", "aabb", "contradicted", "divide"),
        ("pipeline", "aaaa", "not_seen", "stages"),
    ],
)
def test_model_names_across_ranks(folder, daemon, start_job, scenario, models, outcome, words):
    flags = f"--scenario={scenario} --processes=4 --executions=12 --few-events --save-as=process".split()
    ctl("simulate", *flags, *["--group=2"] * (scenario == "pipeline"), "--save", folder / "ranks")
    for path, model in zip(sorted((folder / "ranks").iterdir()), models):
        path.write_text(as_if_real(path, model))
        (job := start_job())(f"serve {path}"), job.end()
    wait_for(lambda: set(daemon.states()) == {"exited"})
    check = doctor("--job=j")["model_names"]
    assert check["outcome"] == outcome and words in check["detail"]


def stages(delay_ms, first_step=0):
    """Two models on two ranks each, with equal times. The second's begin that much later."""
    ranks = [Server(rank) for rank in range(4)]
    for each in ranks:
        model = 1 + each.rank // 2
        each.names[model] = f"stage{model}.neff"
        for step in range(40):
            start = 10 * step + delay_ms * (model - 1)
            each.execute(start, start + 8, start + 9, model)
        del each.events[: first_step * len(each.events) // 40]
    return plain(ranks)


@pytest.mark.parametrize(
    "delay_ms, first_step, outcome", [(0, 0, "contradicted"), (10, 0, "not_seen"), (0, 5, "not_seen")]
)
def test_a_balanced_pipeline_is_told_by_how_it_fills(delay_ms, first_step, outcome):
    assert doctor("-", input=stages(delay_ms, first_step))["model_names"]["outcome"] == outcome


def test_one_core_that_breaks_an_assumption_is_not_outvoted():
    ranks = ranks_of(32, 10)
    assert doctor("-", input=plain(ranks))["collectives"]["outcome"] == "confirmed"
    for event in ranks[7].events:
        if event["event_type"] == "cc_running":
            event["timestamp_ns"] += 5 * MS
            event["data"]["nc_timestamp_ns"] += 5 * MS
    check = doctor("-", input=plain(ranks))["collectives"]
    assert (check["outcome"], check["detail"]) == ("contradicted", "10 of 320 executions")


@pytest.mark.parametrize("lacking, outcome", [(0, "confirmed"), (4, "not_seen"), (6, "contradicted")])
def test_many_exceptions_confirm_nothing(lacking, outcome):
    (rank,) = ranks_of(1, 10)
    for event in rank.events[: lacking * len(rank.events) // 10]:
        event["data"].pop("model_id", None)
    assert doctor("-", input=plain([rank]))["models"]["outcome"] == outcome


def test_the_job_is_chosen_among_others(folder, daemon, start_job, after_job):
    (other := start_job(NRT_TRACE_JOB="other", STANDIN="spaced,renamed-type"))(STEPS), other.end()
    assert not named(after_job(STEPS), "contradicted")
    ctl("snapshot", "-o", folder / "both.json")
    assert not named(doctor("--job=j", folder / "both.json"), "contradicted")
    assert named(doctor(folder / "both.json"), "contradicted") == {"bytes", "type_names"}
    assert ctl("doctor", "--job=none", status=1).stdout == b""


# Other events


@pytest.mark.parametrize("shape, kind", [("sync", "snapshot"), ("vllm", "process"), ("host-barrier", "host")])
@pytest.mark.parametrize("scenario", ["straggler", "load-hang", "timeout", "pipeline"])
def test_simulated_jobs_neither_confirm_nor_contradict(folder, scenario, shape, kind):
    flags = f"--scenario={scenario} --shape={shape} --save-as={kind} --hosts=2 --processes=2 --executions=12".split()
    ctl("simulate", *flags, "--few-events", "--save", folder / "job")
    checks = doctor(folder / "job")
    assert named(checks, "not_seen") == checks.keys()


def test_a_program_of_its_own_confirms_nothing(daemon, start_producer):
    (producer := start_producer()).emit(3)
    assert not named(doctor(f"--pid={producer.process.pid}"), "confirmed")


def test_a_newer_runtime():
    checks = doctor(DATA / "newer-runtime.json")
    assert named(checks, "contradicted") == {"keys"} and "type_names" in named(checks, "confirmed")
    assert all(word in checks["keys"]["detail"] for word in ("dmem_buf_copyin:~mem_type", "nrt_execute:+lnc_idx"))


def test_a_model_id_that_is_not_the_hash_of_its_name(after_job):
    after_job(STEPS)
    checks = doctor("-", input=ctl("fetch").stdout.replace(b"file.neff", b"other.neff"))
    assert named(checks, "contradicted") == {"keys"} and "nrt_execute:~model_id" in checks["keys"]["detail"]


def test_a_file_that_a_tool_has_laid_out_again_says_the_same(folder, after_job):
    after_job(STEPS)
    trace = ctl("fetch").stdout
    again = json.dumps(json.loads(trace), indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
    assert doctor("-", input=again) == doctor("-", input=trace)


def test_the_explorers_rows_say_nothing_of_keys(folder):
    rows = explorer.lines(explorer.table_rows(explorer.simulate(folder / "job", "steady")))
    checks = doctor("-", input=rows.replace("simulated-", "real-").encode())
    assert named(checks, "not_seen") >= RELAYS_OWN | {"keys", "pairs", "arrival", "sync_points"}
    assert "type_names" in named(checks, "confirmed") and not named(checks, "contradicted")


# The report


def test_a_report_has_no_text_of_the_users(folder, start_daemon, start_job):
    """Every text has the same word in it, in the letters that libnrt's own names have."""
    (home := folder / "secret_home").mkdir()
    daemon = start_daemon(HistoryDirectory=folder / "secret_history", DriverDirectory=home / "secret_driver")
    names = {key: f"secret_{key.lower()}" for key in ("NRT_TRACE_JOB", "NEURON_PROCESS_TAG", "POD_NAME")}
    job = start_job(STANDIN="renamed-type", **names)
    job(STEPS), job("fail 4711"), job.end()
    # The relay's reason repeats a setting that it refuses.
    ctl("run", "--", "env", "NRT_TRACE_NC=secret_cores", *JOBS["linked"], input=b"init\n")
    wait_for(lambda: set(daemon.states()) == {"exited"})

    snapshot = ctl("snapshot").stdout.decode().replace(os.uname().nodename, "secret_host")
    (home / "secret_snapshot.json").write_text(snapshot.replace("file.neff", "secret_model"))
    trace = json.loads(ctl("fetch").stdout)
    first, second, third = trace["events"][:3]
    first["event_type"], second["data"]["secret_key"], third["secret_member"] = "secret_type", "secret_value", 1
    (home / "secret_trace.json").write_text(json.dumps(trace))

    no_daemon = {"env": {**os.environ, "NRT_TRACE_DIR": str(home)}}
    for arguments, options in ([], {}), ([], no_daemon), (["--job=secret_nrt_trace_job"], {}), ([home], {}):
        ctl("doctor", *arguments, "--report", "-o", folder / "report.json", status=None, **options)
        report = (folder / "report.json").read_text()
        assert b"secret" in ctl("doctor", *arguments, "--format=json", status=None, **options).stdout
        assert not re.search(rf"secret|{folder.name}|{BUILD}|\b{os.uname().nodename}\b|\bpid\b", report)
        assert len(report) < 4096 and json.loads(report)["checks"]
    assert "kbl_exec_after" in report and "4711:unknown" in report


def test_damaged_events_give_a_report_without_their_text(after_job):
    after_job(STEPS)
    trace, chance = ctl("fetch").stdout, random.Random(1)
    for _ in range(20):
        events = json.loads(trace)["events"]
        for event in chance.sample(events, 20):
            part = chance.choice([event, event["data"]])
            key = chance.choice(["secret", *(key for key in part if part is not event or key.endswith(("_ns", "_id")))])
            part[key] = chance.choice([0, 1, 2**63, 2**64 - 1, *["secret", None, [1]] * (part is not event)])
        events.insert(chance.randrange(len(events)), events.pop())
        result = ctl("doctor", "--report", "-", input=json.dumps({"events": events}).encode(), status=None)
        assert result.returncode in (0, 3) and b"secret" not in result.stdout and json.loads(result.stdout)["checks"]


def test_hostile_names_stay_text(folder):
    event = {"event_type": "a\x1b[2J\n b", "phase": "instant", "id": 1, "nc_idx": 0, "nc_local_id": 1, "data": {}}
    shown = ctl("doctor", "-", input=json.dumps({"events": [event | {"timestamp_ns": 1}]}).encode(), status=3).stdout
    assert b"a??2???b" in shown and b"\x1b" not in shown


def test_the_manual_has_every_check(after_job):
    page = (SOURCE / "docs/how-to/check-a-host.md").read_text()
    assert set(after_job()) <= set(re.findall(r"`(\w+)`", page))
