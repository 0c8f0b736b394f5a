# SPDX-License-Identifier: Apache-2.0
"""A table of jobs and their verdicts: (kind, culprits, waiting, side). Times are milliseconds."""

import re

import pytest
from harness import ctl
from ranks import Rank, diagnose, job, plain, run, snapshot, verdicts
from script import BASE, MODEL

CASES = {}


def case(*expected):
    return lambda function: CASES.setdefault(function.__name__, (function, list(expected)))


def waiting_for(*absent, ranks=None, timeout=None):
    ranks = ranks or job()
    return [each if each.rank in absent else each.wait(timeout) for each in ranks]


@case(("straggler", [2], [0, 1, 3], "host"))
def late_on_the_host():
    return plain(job(gap=lambda rank, step: 1 + 0.7 * (rank == 2)))


@case(("straggler", [1, 5], [0, 2, 3, 4, 6, 7], "device"))
def two_slow_on_the_device():
    return plain(job(8, work=lambda rank, step: {1: 12, 5: 10}.get(rank, 8)))


@case(("straggler", [3], [0, 1, 2], "host"))
def pauses_again_and_again():
    return plain(job(steps=80, gap=lambda rank, step: 31 if rank == 3 and step % 20 == 5 else 1))


@case(("straggler", [1], [0], "host"))
def one_of_two_pauses_often():
    return plain(job(2, steps=60, gap=lambda rank, step: 31 if rank == 1 and step % 6 == 5 else 1))


@case(("straggler", [3], [0, 1, 2], "device"))
def hosts_with_other_clocks_and_other_stretches():
    ranks = run([Rank(rank, BASE + 7 * 10**9 * (rank > 1)) for rank in range(4)], work=lambda rank, _: 8 + (rank == 3))
    del ranks[0].events[:203], ranks[3].events[-120:]
    return plain(ranks[:2]) + plain(ranks[2:])


@case()
def slower_by_under_five_percent():
    return plain(job(work=lambda rank, step: 8 + 0.3 * (rank == 2)))


@case()
def one_checkpoint():
    return plain(job(gap=lambda rank, step: 20000 if rank == 0 and step == 12 else 1))


@case(("slowdown", [], [0, 1, 2, 3], None))
def a_network_that_is_slow_for_all():
    return plain(job(network=lambda step: 1 if step < 15 else 30))


@case()
def pauses_that_wander():
    return plain(job(steps=80, gap=lambda rank, step: 21 if step % 4 == 0 and step // 4 % 4 == rank else 1))


@case()
def replicas_at_their_own_speeds():
    return b"".join(plain(job(2, work=lambda rank, step: work)) for work in (8, 12, 20))


@case()
def stages_of_a_pipeline():
    return plain(job(work=lambda rank, step: 8 + 6 * (rank > 1), model=lambda rank: 40 + rank // 2))


@case(("hang", [1], [0, 2, 3], "host"))
def one_never_arrives():
    return snapshot(waiting_for(1), after=6000)


@case()
def too_soon_to_tell():
    return snapshot(waiting_for(1), after=3000)


@case()
def a_plain_trace_does_not_say_how_long_they_have_waited():
    return plain(waiting_for(1))


@case()
def an_execution_that_is_usually_long():
    return snapshot(waiting_for(ranks=job(steps=5, work=lambda rank, step: 12000)), after=20000)


@case(("hang", [], [0, 1, 2, 3], None))
def all_wait():
    return snapshot(waiting_for(), after=6000)


@case(("hang", [1], [0, 2, 3], "host"))
def timed_out():
    return plain(waiting_for(1, timeout=30000))


@case(("hang", [1], [0, 2, 3], "host"))
def timed_out_and_killed_by_the_launcher():
    ranks = waiting_for(1, timeout=30000)
    return snapshot([each.end("died", 31000 if each.rank == 1 else 10 * each.rank) for each in ranks], after=2000)


def failing_for(*absent, timeout):
    return [each if each.rank in absent else each.fail(timeout) for each in job()]


@case(("hang", [1], [0, 2, 3], "host"))
def a_timeout_of_any_length_that_the_device_reports():
    return plain(failing_for(1, timeout=7000))


@case(("hang", [1], [0, 2, 3], "host"))
def a_short_timeout_after_which_the_job_has_ended():
    return snapshot([each.end("closed", 1500) for each in failing_for(1, timeout=1100)], after=2000)


@case(("hang", [], [0, 1, 2, 3], None))
def all_time_out_after_a_minute():
    return plain(failing_for(timeout=60000))


@case()
def the_network_is_slow_in_the_last_step():
    return plain(failing_for(timeout=7000))


@case()
def a_checkpoint_before_the_last_step():
    return plain(job(gap=lambda rank, step: 10001 if rank == 0 and step == 29 else 1))


@case(("hang", [1], [0, 2, 3], "host"))
def a_host_whose_clock_is_far_behind():
    ranks = run([Rank(rank, BASE - 40 * 10**9 * (rank in (1, 2))) for rank in range(4)])
    return plain(waiting_for(1, ranks=ranks, timeout=30000))


@case(("hang", [1], [0, 2, 3], "host"))
def later_events_of_the_document_show_how_long_they_have_waited():
    return plain([*waiting_for(1), Rank(-1).call("nrt_tensor_free", 8000, 8001)])


@case()
def a_replica_that_has_finished_shows_nothing_of_the_others():
    ranks = [Rank(rank) for rank in range(3)]
    for each in ranks:
        for step in range(5):
            each.execute(10 * step + 1, 10 * step + 9, 10 * step + 9)
    ranks[1].call("nrt_tensor_free", 8000, 8001)
    return b"".join(plain([each]) for each in waiting_for(1, ranks=ranks))


@case(("hang", [2], [0, 1, 3], "host"))
def all_time_out_but_one_whose_trace_stops():
    return plain([each.wait(None if each.rank == 2 else 30000) for each in job()])


@case(("hang", [1], [0], "host"))
def another_group_goes_on():
    return plain(waiting_for(1, ranks=job(2), timeout=30000) + run([Rank(2), Rank(3)], 100, work=lambda *_: 100))


@case(("hang", [], [0, 1, 2, 3], None))
def only_some_devices_report_the_timeout():
    return plain([each.fail(7000) if each.rank == 2 else each.wait(7000) for each in job()])


@case()
def a_running_job_on_hosts_whose_clocks_are_far_apart():
    return plain(waiting_for(1, ranks=run([Rank(rank, BASE + 40 * 10**9 * (rank > 1)) for rank in range(4)])))


@case(("hang", [], [0, 1, 2, 3], None))
def several_are_killed_before_their_timeout():
    return plain([each.wait(None if each.rank > 1 else 30000) for each in job()])


@case(("hang", [], [0, 1, 2, 3], None))
def one_began_later_and_is_killed_before_its_timeout():
    ranks = job()
    ranks[2].now += 500
    return plain([each.wait(None if each.rank == 2 else 30000) for each in ranks])


@case(("hang", [2], [0, 1, 3], "host"))
def one_is_slow_to_die_while_the_others_live_on():
    return snapshot([each.end("died", 9000) if each.rank == 2 else each for each in waiting_for()], after=12000)


@case(("hang", [], [0, 1, 2, 3], None))
def one_is_killed_long_after_the_others_were_last_seen():
    *others, last = waiting_for()
    return snapshot(others, after=12000) + snapshot([last.end("died", 600000)], after=601000, host="b")


@case(("crash", [], [0, 1, 2, 3], None))
def killed_one_by_one_for_a_fault_on_another_host():
    ranks = run([Rank(rank, world_size=8) for rank in range(4)])
    return snapshot([each.end("died", 300 + 150 * each.rank) for each in waiting_for(ranks=ranks)], after=1000)


@case(("hang", [1], [0, 2, 3], "host"))
def a_restart_that_is_quicker_than_the_clocks_differ():
    def attempt(pid, start):
        return run([Rank(rank, BASE + (start + 7 * (rank > 1)) * 10**9, pid=pid + rank) for rank in range(4)])

    return plain(attempt(100, 0) + waiting_for(1, ranks=attempt(200, 3), timeout=30000))


@case(("hang", [3], [0, 1, 2], "device"))
def stuck_on_the_device():
    ranks = waiting_for()
    for each in ranks:
        each.on_device("nc_exec_running", each.now + 1, None, device_core_idx=0, model_id=MODEL)
        if each.rank != 3:
            each.on_device("cc_running", each.now + 9, None)
    return snapshot(ranks, after=6000)


@case(("hang", [2], [0, 1], "host"))
def never_loads_its_collectives():
    ranks = [Rank(rank).call("nrt_load_collectives", 1, g_device_id=rank, g_device_count=3) for rank in (0, 1)]
    return snapshot([*ranks, Rank(2)], after=40000)


@case()
def waits_for_a_long_load():
    ranks = waiting_for(1)
    ranks[1].call("nrt_load", ranks[1].now + 1)
    return snapshot(ranks, after=40000)


@case()
def idle_workers():
    return snapshot([each.call("nrt_async_sema_wait", each.now) for each in job()], after=3600000)


@case()
def a_profiler_took_the_capture():
    ranks = waiting_for(1)
    for each in ranks:
        each.origin["interrupted_ns"] = each.ns(each.now + 5)
    return snapshot(ranks, after=60000)


@case(("crash", [2], [0, 1, 3], "host"))
def one_dies_and_the_launcher_kills_the_rest():
    return snapshot([each.end("died", 3 if each.rank == 2 else 400) for each in waiting_for()], after=1000)


def deaths(*times):
    return snapshot([each.end("died", times[each.rank]) for each in waiting_for(ranks=job(len(times)))], after=1000)


@case(("crash", [2], [0, 1, 3], "host"))
def torchrun_kills_the_rest_within_a_tenth_of_a_second():
    return deaths(60, 61, 3, 60)


@case(("crash", [0], [1, 2, 3, 4, 5, 6, 7], "host"))
def more_ranks_may_take_longer_to_die():
    return deaths(3, 45, 47, 50, 52, 53, 58, 60)


@case()
def a_cancelled_job_dies_one_by_one():
    return deaths(3, 45, 52, 70)


@case()
def two_deaths_at_once_may_be_chance():
    return deaths(3, 60, 60)


@case()
def the_job_is_cancelled():
    return snapshot([each.end("died", 5 + each.rank) for each in waiting_for()], after=1000)


@case()
def exit_with_a_span_open():
    return snapshot([each.end("closed", 5) for each in waiting_for()], after=60000)


@case(("hang", [1], [0], "host"), ("straggler", [0], [1], "device"))
def two_jobs_on_a_host():
    first, second = waiting_for(1, ranks=job(2)), job(2, work=lambda rank, step: 10 - 2 * rank)
    for name, ranks, offset in ("a", first, 0), ("b", second, 50):
        for each in ranks:
            each.origin |= {"job_id": name, "producer": offset + each.rank + 1, "pid": offset + each.rank + 1}
    return snapshot(first + second, after=6000)


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    make, expected = CASES[name]
    assert verdicts(diagnose("-", input=make())) == expected


def test_ranks_that_are_not_in_the_input_are_unseen():
    ranks = waiting_for()
    for each in ranks:
        each.origin["world_size"] = 6
    (finding,) = diagnose("-", input=snapshot(ranks, after=6000))["findings"]
    assert (finding["culprits"], finding["unseen"]) == ([], [4, 5]) and "snapshot --brief" in finding["advice"]


def test_ranks_below_the_highest_are_unseen_though_the_size_is_not_known():
    (finding,) = diagnose("-", input=plain(waiting_for(timeout=30000)[2:]))["findings"]
    assert (finding["culprits"], finding["unseen"]) == ([], [0, 1]) and "size is not known" in finding["message"]


def test_queued_executions_without_a_last_stage_are_measured_in_order():
    """The first ones await a kbl_exec_post, which this trace does not have."""
    ranks = [Rank(rank) for rank in range(2)]
    for each in ranks:
        for step in range(6):
            start, end = 10 * step + 1, 10 * step + 11
            each.exec_id += 1
            each.call("kbl_exec_pre", start - 0.5, start, exec_id=each.exec_id, model_id=MODEL)
            wait = each.add("kbl_exec_wait", "start", start, exec_id=each.exec_id, model_id=MODEL)
            each.on_device("nc_exec_running", start, end, device_core_idx=0)
            each.on_device("cc_running", start + 6 + 3 * each.rank, end)
            each.add("kbl_exec_wait", "stop", end, wait)
            times = {"nc_timestamp_ns": each.device_ns(end), "cpu_timestamp_ns": each.ns(end)}
            each.add("timestamp_sync_point", "instant", end, exec_id=each.exec_id, **times)
    (finding,) = diagnose("-", input=plain(ranks))["findings"]
    assert (finding["culprits"], finding["slowdown"]) == ([1], pytest.approx(3 / 7))


def test_a_slow_rank_behind_a_slower_stage_gets_a_note():
    ranks = job(work=lambda rank, step: [14, 14, 8, 12][rank], model=lambda rank: 40 + rank // 2)
    report = diagnose("-", input=plain(ranks))
    (note,) = [each for each in report["notes"] if each["kind"] == "uneven"]
    assert (report["findings"], note["culprits"], note["bottleneck"]) == ([], [], [3])
    assert re.match(r"Rank 3 .* is slow on the device by 4.00 ms a step", note["message"])


def test_a_straggler_is_named_with_its_place_its_calls_and_its_cost():
    ranks = [Rank(rank, first_core=8 + rank) for rank in range(3)]
    for _ in range(10):
        ranks[1].call("nrt_tensor_write", ranks[1].now + 1, ranks[1].now + 6)
        run(ranks, 1, gap=lambda rank, step: 6 if rank == 1 else 1)
    (finding,) = diagnose("-", input=snapshot(ranks, host="trn-7"))["findings"]
    assert finding["slowdown"] == pytest.approx(0.5)
    assert (
        "Rank 1 (host trn-7, core 9) is late on the host by 5.00 ms a step, in copies (nrt_tensor_write)"
        in finding["message"]
    )


def test_a_trace_that_ends_inside_a_call_says_where():
    text = ctl("diagnose", "-", input=plain(waiting_for(1))).stdout
    assert b"ends inside kbl_exec_wait" in text and b"Found no" not in text
    assert b"If it is, look first at rank 1 " in text


@pytest.mark.parametrize("name", ["hostcc_wait_completion", "host_cc_wait_done", "wait_for_peers"])
def test_a_rank_in_a_wait_of_any_name_is_not_blamed(name):
    ranks = job()
    ranks[0].wait(), ranks[1].wait(), ranks[2].call(name, ranks[2].now + 1)

    assert [each[:2] for each in verdicts(diagnose("-", input=snapshot(ranks, 60000)))] == [("hang", [3])]


def test_a_hang_in_a_host_collective_of_another_name_is_found():
    ranks = job()
    for rank in ranks[:3]:
        rank.call("host_cc_wait_done", rank.now + 1)

    assert verdicts(diagnose("-", input=snapshot(ranks, 60000)))[0][:3] == ("hang", [3], [0, 1, 2])
