# SPDX-License-Identifier: Apache-2.0
"""A traced job behaves as an untraced one, and its events are delivered or counted. The jobs are
tests/soak/program.c."""

import errno
import os
import re
import resource
import signal
import time
from pathlib import Path

import programs
import pytest
from harness import SANITIZED, ctl, record, wait_for
from programs import accounted_for
from raw import RawProducer
from supervisor import Supervised

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can do this")
unsanitized = pytest.mark.skipif(SANITIZED, reason="the sanitizer needs its address space, and its own malloc")
RELAYED, LINKED = "load init execute:2", "open:4096 emit:4"
both = pytest.mark.parametrize("begin", [RELAYED, LINKED], ids=["relay", "library"])


@pytest.fixture
def run(folder):
    def run_steps(steps, status=0, **options):
        outcome = programs.run(folder, steps, **{"NRT_TRACE_POLL_INTERVAL": "1h", **options})
        assert outcome.status == status, outcome
        return outcome

    return run_steps


@pytest.fixture
def supervised(folder, cleanup):
    daemon = Supervised(folder, ExitedMemoryMax=0)
    cleanup.callback(daemon.close)
    return daemon.start()


def last(daemon):
    return daemon.status()["producers"][-1]


def stop(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: ") T " in Path(f"/proc/{daemon.process.pid}/stat").read_text())


def resume(daemon):
    daemon.process.send_signal(signal.SIGCONT)
    daemon.status()


@pytest.mark.parametrize("first", [0, 30])
def test_generated_programs(supervised, first):
    assert sum(programs.check(seed, supervised) for seed in range(first, first + 30)) > 0


@unsanitized
def test_a_generated_python_program(supervised):
    assert programs.check(0, supervised, programs.generate_python) > 0


@pytest.mark.parametrize("begin, events", [(RELAYED, 8), (LINKED, 8), (f"{RELAYED} {LINKED}", 16)])
def test_a_job_ends_with_its_last_thread_and_flushes_its_output(daemon, run, begin, events):
    assert run(f"atexit:0 {begin} pthread_exit").output.endswith("exit handler\n")
    assert accounted_for(daemon) == events and last(daemon)["process_state"] == "closed"


@both
def test_exit_handlers_that_run_on_our_thread_take_signals(daemon, run, begin):
    run(f"terminate_at_exit {begin} pthread_exit", status=-signal.SIGTERM)


def test_a_thread_with_a_name_like_ours_keeps_the_job_traced(daemon, run):
    outcome = run(f"name_like_ours {RELAYED} thread:2000 pthread_exit", NRT_TRACE_POLL_INTERVAL="5ms")
    assert outcome.missed == 0 and accounted_for(daemon) == outcome.certain


@pytest.mark.parametrize("step", ["close", "inspect_stop", "release", "exit", "_exit"])
def test_a_signal_that_lands_during_fork(daemon, run, step):
    assert run(f"{RELAYED} {LINKED} handler:1 {step}").errors == ""
    assert accounted_for(daemon) == 16


def test_a_handler_that_interrupts_libnrt_can_still_end_the_job(daemon, run):
    run(f"{RELAYED} handler:-1 _exit:5", status=5)
    assert accounted_for(daemon) == 0 and last(daemon)["relay"] == "cut_off"


@pytest.mark.parametrize("steps", ["load init close init execute:2", "load atexit:1 init execute:2"])
def test_libnrt_is_left_alone_after_its_destructors(daemon, run, steps):
    assert run(steps).errors == "" and accounted_for(daemon) == 8


def test_a_child_never_inherits_libnrts_lock(daemon, run):
    outcome = run("load init " + "execute:900 sleep:1100 fork_exit " * 30, NRT_TRACE_POLL_INTERVAL="1ms")
    assert accounted_for(daemon) == outcome.certain == 108000


@both
def test_a_stopped_daemon_gets_the_events_of_a_job_that_has_come_and_gone(daemon, run, begin):
    daemon.fetch(cursor="early")
    stop(daemon)
    run(begin)
    resume(daemon)
    assert len(daemon.fetch()) == len(daemon.fetch(cursor="early")) == 8


def test_what_was_overwritten_before_the_daemon_answered_is_lost_to_every_cursor(daemon, run):
    daemon.fetch(cursor="early")
    stop(daemon)
    run("open:1024 emit:600")
    resume(daemon)
    assert daemon.cursor("early")["lost"] == daemon.cursor()["lost"] == 1200 - 1024


def test_a_late_refusal_is_counted_and_told(start_daemon, run):
    daemon = start_daemon(MemoryMax="3M")
    stop(daemon)

    def answer(_):
        resume(daemon)
        wait_for(lambda: daemon.status()["producers"] and last(daemon)["relay"] == "failed")

    outcome = run(f"{RELAYED} inspect_stop pause", paused=answer)
    assert outcome.errors.count("has no room") == 1 and "has no room" in last(daemon)["relay_reason"]
    assert daemon.status()["dropped"]["refused"] == 8


def test_status_gives_up_on_a_stopped_daemon(daemon):
    stop(daemon)
    assert f"pid {daemon.process.pid}) is stopped".encode() in ctl("status", status=1).stderr


@as_root
@unsanitized
@pytest.mark.parametrize(
    "steps", ["load mlockall:3 init", "load init mlockall:3", "mlockall:3 open", "open mlockall:3"]
)
def test_mlockall_leaves_the_rings_sparse(daemon, run, steps):
    def ring_bytes():
        files = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
        return sum(fd.stat().st_blocks * 512 for fd in files if fd.exists() and "memfd" in os.readlink(fd))

    def check(_):
        wait_for(lambda: daemon.states() == ["live"])
        assert wait_for(lambda: ring_bytes() < 4 << 20) if steps.startswith("open") else ring_bytes() < 4 << 20

    outcome = run(f"{steps} pause {'execute:2' if 'init' in steps else 'emit:4'}", paused=check)
    if "mlockall 0" not in outcome.output:
        pytest.skip("this machine does not allow mlockall()")
    assert accounted_for(daemon) == 8


@pytest.mark.parametrize("sandbox", ["", "sandbox"])
@both
def test_a_job_that_closes_our_descriptors_lives_on(daemon, run, begin, sandbox):
    def check(_):
        assert wait_for(lambda: last(daemon)["state"] == ("detached" if sandbox else "live"))
        assert last(daemon)["process_state"] == "live"

    outcome = run(f"{sandbox} {begin} sleep:30000 reuse pause {begin.split()[-1]} check", paused=check)
    assert outcome.output.count("file 0") == 4
    assert accounted_for(daemon) == 16 and last(daemon)["process_state"] == "closed"


@as_root
@pytest.mark.parametrize("mode, state", [(0o755, "live"), (0o700, "detached")])
def test_a_job_that_changes_its_user_outlives_a_restart(supervised, folder, run, mode, state):
    def restart(_):
        supervised.kill(), supervised.start()
        wait_for(lambda: supervised.states() == [state])

    folder.chmod(mode), (folder / "producer.sock").chmod(0o666)
    run(f"{LINKED} attach setuid:1001 pause emit:4", paused=restart)
    assert accounted_for(supervised) == 16 and supervised.counter("producers_refused_handshake") == 0


@pytest.mark.parametrize("end", ["exit", "_exit", "quick_exit", "exec:0", "exec:1", "exec:2", "exec:3"])
def test_every_orderly_end_delivers_the_last_events(daemon, run, end):
    run(f"{RELAYED} exec_missing vfork:0 vfork:1 execute:2 {end}")
    assert accounted_for(daemon) == 16 and (last(daemon)["relay"], last(daemon)["process_state"]) == ("closed",) * 2


def test_a_relay_that_was_killed_does_not_claim_to_have_closed(daemon, run):
    run(f"{RELAYED} exec_missing vfork:0 execute:2 kill:9", status=-9)
    assert accounted_for(daemon) == 8 and (last(daemon)["relay"], last(daemon)["process_state"]) == ("cut_off", "died")


@pytest.mark.parametrize(
    "end, status, state", [("exit", 0, "closed"), ("quick_exit", 0, "closed"), ("kill:9", -9, "died")]
)
def test_exit_with_a_span_open_is_no_crash(daemon, run, end, status, state):
    run(f"open begin_span fork exit done {end}", status=status)
    assert accounted_for(daemon) == 1 and last(daemon)["process_state"] == state


def test_a_death_is_seen_while_a_child_still_has_the_memory(daemon, start_producer):
    producer = start_producer()
    assert producer.call("fork") == 0
    producer.process.kill()
    wait_for(lambda: last(daemon)["process_state"] == "died")


def test_a_producer_of_the_first_release_outlives_its_connection(daemon, folder):
    with RawProducer(folder) as producer:
        producer.socket.close()
        wait_for(lambda: daemon.states() == ["detached"])
        producer.write(record())
        assert len(daemon.fetch()) == 1 and last(daemon)["process_state"] == "live"
    assert accounted_for(daemon) == 1


def origins(daemon):
    return daemon.ask("snapshot")["processes"]


@pytest.mark.parametrize("lives_on", [False, True])
def test_a_request_sees_an_end_at_once_and_with_its_time(start_daemon, folder, lives_on):
    daemon = start_daemon(DrainInterval="10s")
    with RawProducer(folder) as producer:
        producer.write(record())
        began = time.time_ns()
        producer.socket.close()
        assert daemon.states() == ["detached"]
        detached = time.time_ns()
        if lives_on:
            producer.write(record())
    (origin,) = origins(daemon)
    assert origin["process_state"] == "died"
    assert origin["ended_ns"] > detached if lives_on else began < origin["ended_ns"] < detached


def test_deaths_keep_their_order(start_daemon, start_producer):
    daemon = start_daemon(DrainInterval="10s")
    producers = [start_producer() for _ in range(8)]
    for producer in reversed(producers):
        producer.emit(1), producer.kill()
        assert {o["pid"]: o["process_state"] for o in origins(daemon)}[producer.process.pid] == "died"
    ends = {origin["pid"]: origin["ended_ns"] for origin in origins(daemon)}
    assert sorted(ends, key=ends.get) == [producer.process.pid for producer in reversed(producers)]


def test_after_fork_counts_stops_too(daemon, run):
    run("open fork emit:5 exit done")
    assert accounted_for(daemon) == daemon.status()["dropped"]["after_fork"] == 10


@pytest.mark.parametrize("value", ["false", "FALSE", "0", ""])
def test_inspection_that_is_off_leaves_tracing_on(daemon, run, value):
    run(RELAYED, NEURON_RT_INSPECT_ENABLE=value)
    assert accounted_for(daemon) == 8


@pytest.mark.parametrize(
    "flags, variables, reason",
    [
        (0, {"NEURON_RT_INSPECT_ENABLE": "True"}, b"NEURON_RT_INSPECT_ENABLE"),
        (0, {"NRT_TRACE_NC": "x"}, b"NRT_TRACE_NC takes"),
        pytest.param(os.RTLD_DEEPBIND, {}, b"extension.so calls libnrt past the relay", marks=unsanitized),
    ],
)
def test_an_empty_report_says_why(daemon, run, flags, variables, reason):
    def check(_):
        wait_for(lambda: daemon.states())
        for command in ["status"], ["summary"], ["fetch", "--peek"]:
            assert reason in ctl(*command).stderr, command

    run(f"load:{flags} init execute:2 pause", paused=check, **variables)
    check(None)


@unsanitized
def test_a_job_that_cannot_map_its_rings_is_told_once(daemon, run):
    outcome = run(f"limit_memory:2048 {RELAYED} sleep:450000", NRT_TRACE_RING_SIZE="16777216")
    assert outcome.errors.count("\n") == 1 and "ulimit -v" in outcome.errors
    assert [producer["relay"] for producer in daemon.status()["producers"]] == ["failed"]


@unsanitized
def test_a_program_that_cannot_map_its_rings_is_told_at_once(daemon, start_producer):
    producer = start_producer(4, 2**24, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)))
    assert producer.opened == -errno.ENOMEM and daemon.states() == []


def test_a_job_needs_no_spare_descriptors(daemon, run):
    run("load limit_files:3 init execute:2")
    assert accounted_for(daemon) == 8


def test_the_relay_reports_its_cpu_time(daemon, run):
    run("load init execute:1000 close")
    assert accounted_for(daemon) == 4000 and 0 < last(daemon)["relay_cpu_ns"] < 10**10
    (line,) = [each for each in ctl("metrics").stdout.splitlines() if each.startswith(b"nrt_trace_relay_cpu_")]
    assert float(line.split()[-1]) == last(daemon)["relay_cpu_ns"] / 1e9
    assert re.search(rb"MEMORY +RELAY-CPU.*\n.*iB +[\d.]+ [mu]?s\b", ctl("status").stdout)
