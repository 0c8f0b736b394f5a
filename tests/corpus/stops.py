# SPDX-License-Identifier: Apache-2.0
"""What stops a job, and what only looks as if it had."""

from cases import SERVERS, Capture, Case, Truth, changed, fault, has_company, pick
from engine import MS, NEVER, SECOND, Drain, Graph, Load, Run, Work
from events import wait_of
from files import pid_of
from shapes import Eager, Gloo
from slow import none, slow_device, slow_host


def short(draw, suits=has_company, **fixed):
    """A job with few steps, since only its end matters, and none so long that ten seconds could be one."""
    steps = 60 if draw.shape.is_server else 10 if draw.shape is Eager else 18
    compute = draw.rng.choice([compute for compute in draw.shape.computes if compute < SECOND])
    job = draw(suits, **{"steps": steps, "compute": compute, "checkpoints": None, **fixed})
    job.has_facts = job.layout == "snapshot" and draw.rng.random() < 0.5
    return job


def processes_meet(job):
    """Whether each process is waited for by another, where libnrt sees it."""
    return job.cores < (job.width if job.is_server or isinstance(job, Gloo) else job.ranks)


def live(draw, suits=processes_meet, **fixed):
    """A plain document has no time of capture, and no state of a process."""
    return short(draw, suits, layout="snapshot", **fixed)


def live_or_timing_out(draw, suits=processes_meet):
    """A wait at the host's barrier never times out."""
    times_out = draw.rng.random() < 0.5
    return short(draw, suits, host_barrier=False) if times_out else live(draw, suits), times_out


def late_step(job, rank):
    """In a server, one in the middle of a request."""
    program, steps = job.programs[rank], range(job.steps * 2 // 3, job.steps - 2)
    return job.rng.choice([n for n in steps if not job.is_server or program[n - 2][0] == program[n + 1][0]])


class Stop:
    """One step of some ranks is changed, so that their group stops for good. It is captured before any timeout."""

    def __init__(self, job, ranks, change):
        self.job, self.ranks, self.step = job, list(ranks), late_step(job, ranks[0])
        programs = changed(job, ranks, [self.step], lambda operations, *_: change(operations))
        self.capture = capture = Capture(job, programs, ranks[0])
        # For each rank that waits for good: the execution, and when libnrt would give up.
        self.stuck, self.timeouts, times = {}, {}, []
        for rank in job.group_of(ranks[0]):
            idle = 0
            for it in capture.ranks[rank].executions:
                if it.end == NEVER:
                    self.stuck[rank], self.timeouts[rank] = it, wait_of(job, it, idle)[1]
                    times.append(it.call)
                    break
                idle = it.done
                times += [idle] * (rank not in ranks or it.step < self.step)
        self.standstill = max(times)
        capture.until = self.standstill + job.rng.uniform(11, 24) * SECOND

    def time_out(self):
        """Whoever times out exits, and the launcher may then kill the rest."""
        rng, capture, last = self.job.rng, self.capture, max(self.timeouts.values())
        killed = last + rng.uniform(1, 10) * SECOND if rng.random() < 0.5 else NEVER
        how, failure = rng.choice(["aborts", "raises"]), dict(kind="failure", call="execution", status=5, count=1)
        for rank in self.job.group_of(self.ranks[0]):
            if rank in self.timeouts:
                capture.facts[self.job.process_of(rank)[0]] = [(self.timeouts[rank], self.timeouts[rank], failure)]
                capture.end(rank, self.timeouts[rank] + rng.uniform(0.3, 0.9) * SECOND, how)
            else:
                capture.end(rank, killed, "is killed")
        capture.until = last + rng.uniform(11, 100) * SECOND

    def end(self, how):
        """The changed ranks' processes end where they stopped."""
        finished = [it.done for rank in self.ranks for it in self.capture.ranks[rank].executions if it.done < NEVER]
        begun = [min(it.released, it.call + SECOND) for rank, it in self.stuck.items() if rank in self.ranks]
        for rank in self.ranks:
            self.capture.end(rank, max(finished + begun) + (0.5 * SECOND if how == "exits" else 0.1 * MS), how)
            self.timeouts.pop(rank, None)

    def look(self, *threads):
        """What the relay saw of the first changed rank's main thread, and then of its children."""
        pid, facts = pid_of(self.job, self.ranks[0]), []
        for child, keys in enumerate(threads):
            whose = dict(pid=pid + 50 * child, tid=pid + 50 * child, parent_pid=pid if child else 0, executes=not child)
            keys = dict(keys, kind="thread", measured_ns=3 * 10**9, has_io=True, **whose)
            facts.append((self.standstill + SECOND, self.capture.until - 2 * SECOND, keys))
        self.capture.facts[self.job.process_of(self.ranks[0])[0]] = facts

    def crash(self):
        return self.case(kinds=["crash", "hang"], culprits=self.ranks, cause="signal" if self.job.has_facts else None)

    def case(self, **truth):
        return Case([self.capture], Truth(**truth), f"in step {self.step}")

    def hang(self, is_decidable=True, **truth):
        job, capture = self.job, self.capture
        if job.layout == "snapshot" or not job.wrapped:
            truth["unseen"] = sorted(set(range(job.ranks)) - capture.seen())
        if is_decidable:
            return self.case(kinds=["hang"], culprits=self.ranks, **truth)
        return self.case(kinds=["hang"], suspects=self.ranks, unseen=truth.get("unseen"))


def first(*instead):
    """A change that does this before the step's own work, once a server has its request."""

    def change(operations):
        at = next(at for at, it in enumerate(operations) if type(it) is Work)
        return [*operations[:at], *instead, *operations[at:]]

    return change


def in_the_longest_run(change):
    def change_step(operations):
        runs = [at for at, it in enumerate(operations) if type(it) is Run]
        at = max(runs, key=lambda at: sum(operations[at].works))
        return [*operations[:at], change(operations[at]), *operations[at + 1 :]]

    return change_step


def for_longer(time):
    """The largest piece of the step's computing takes that much more."""

    def change(run):
        piece = run.works.index(max(run.works))
        return run._replace(works=[work + (time if at == piece else 0) for at, work in enumerate(run.works)])

    return in_the_longest_run(change)


def stray_graph(job, scope):
    return Graph("evaluate", 0, [job.compute / 2] * (2 if scope else 1), [(scope, MS)] if scope else [], scope, False)


def any_process(job):
    return job.process_of(job.rng.randrange(job.ranks))


def is_absent(job, times_out=False):
    stop = Stop(job, pick(job)[1], first(Work(NEVER, job.rng.choice([None, None, "nrt_tensor_write"]))))
    stop.look(dict(program="python", state="sleeping", wait="lock"))
    if not stop.stuck:
        # The others wait in gloo.
        stop.capture.until += 120 * SECOND
        return stop.case(kinds=["hang"], suspects=stop.ranks, note="silent")
    if times_out:
        stop.time_out()
    if not isinstance(job, Gloo):
        stop.capture.perhaps_leave_out_a_host(stop.ranks)
    return stop.hang(side="host", cause="absent")


@fault(weight=2)
def absent(draw, rng):
    return is_absent(live(draw, has_company))


@fault()
def timed_out(draw, rng):
    return is_absent(short(draw, processes_meet, host_barrier=False), times_out=True)


@fault(but=[*SERVERS, "gloo"])
def absent_unseen(draw, rng):
    """Its host was not collected."""
    job, times_out = live_or_timing_out(draw, lambda job: job.hosts > 1)
    stop = Stop(job, [rank := rng.randrange(job.ranks)], first(Work(NEVER)))
    stop.capture.hosts.remove(job.host_of(rank))
    if times_out:
        stop.time_out()
    return stop.hang(is_decidable=False)


@fault()
def absent_at_start(draw, rng):
    job = live(draw, has_company, wrapped=False)
    rank, ranks = pick(job)
    capture = Capture(job, changed(job, ranks, [0], lambda *_: [Work(NEVER)]), rank)
    capture.until = rng.uniform(600, 3600) * SECOND
    return Case([capture], Truth(kinds=["hang"], culprits=ranks))


@fault(only=SERVERS, weight=3)
def other_replicas_idle(draw, rng):
    """They had their last request before one replica hung."""
    job = live(draw, lambda job: job.replicas > 1 and processes_meet(job), one_world=True)
    rank = rng.randrange(job.ranks)
    hangs_after = job.programs[rank][job.steps // 2][0].until
    for other in set(range(job.ranks)) - set(job.group_of(rank)):
        program = job.programs[other]
        program[1:] = [step for step in program[1:] if step[0].until <= hangs_after]
    return Stop(job, [rank], first(Work(NEVER))).hang(side="host", cause="absent")


@fault()
def stuck_on_device(draw, rng):
    job, times_out = live_or_timing_out(draw)
    stop = Stop(job, [rng.randrange(job.ranks)], for_longer(NEVER))
    if times_out:
        stop.time_out()
    # Without the device's events, it waits like all the others.
    return stop.hang(job.device_events == "at once" or times_out and bool(job.failure_reports), side="device")


@fault()
def all_waiting(draw, rng):
    """No transfer ever ends."""

    def cut(run):
        return run._replace(graph=run.graph._replace(collectives=[(it, NEVER) for it, _ in run.graph.collectives]))

    job, times_out = live_or_timing_out(draw)
    stop = Stop(job, job.group_of(0), lambda operations: [cut(it) if type(it) is Run else it for it in operations])
    if times_out:
        stop.time_out()
    return stop.case(kinds=["hang"])


@fault()
def other_graph(draw, rng):
    job, times_out = live_or_timing_out(draw)
    graph = stray_graph(job, "stray")
    stop = Stop(job, [rng.randrange(job.ranks)], first(Run(graph, graph.works, 1)))
    if times_out:
        stop.time_out()
    return stop.hang(job.names != "one", cause="desync")


@fault()
def loads_a_graph(draw, rng):
    """It waits for the others to load its collectives too."""
    job = live(draw)
    return Stop(job, pick(job)[1], first(Load(stray_graph(job, "stray"), 20 * MS, "stray"))).hang(cause="desync")


@fault()
def runs_alone(draw, rng):
    job = live(draw)
    run = Run(stray_graph(job, None), [rng.uniform(100, 300) * MS], 1)
    rank = rng.choice([0, rng.randrange(job.ranks)])
    return Stop(job, [rank], first(*[Work(MS), run] * 400, Work(NEVER))).hang(cause="desync")


@fault()
def exits_early(draw, rng):
    job = live(draw)
    stop = Stop(job, any_process(job), first(Drain(), Work(NEVER)))
    stop.end("exits")
    return stop.hang(cause="exited")


@fault(but=[*SERVERS, "gloo", "pipeline", "mixed"])
def one_batch_more(draw, rng):
    """All the other processes exit in good order. Either side may be said to be the one that differs."""
    job = live(draw)
    stop = Stop(job, sorted(set(range(job.ranks)) - set(any_process(job))), first(Drain(), Work(NEVER)))
    stop.end("exits")
    return stop.case(kinds=["hang"], suspects=list(range(job.ranks)))


def death(job):
    """A process dies between two executions, or in the middle of one."""
    stop = Stop(job, any_process(job), job.rng.choice([first(Work(NEVER)), for_longer(NEVER)]))
    stop.end("segfaults")
    return stop


@fault()
def dies(draw, rng):
    times_out = rng.random() < 0.4
    stop = death(live(draw, host_barrier=False) if times_out else live(draw))
    if times_out and stop.timeouts:
        stop.time_out()
    return stop.crash()


@fault()
def dies_and_rest_killed(draw, rng):
    stop = death(job := live(draw))
    died = max(stop.standstill, *(time for time, _ in stop.capture.ends.values()))
    # Without facts, only the order of the deaths tells the culprit.
    soonest, latest = (5 * MS, 100 * MS) if job.has_facts else (200 * MS, 8 * SECOND)
    after = [rng.uniform(soonest, latest) for _ in range(job.hosts)]
    for rank in job.group_of(stop.ranks[0]):
        stop.capture.end(rank, died + after[job.host_of(rank)] + rng.uniform(0, 5 * MS), "is killed")
    return stop.crash()


def beside(case, draw, **fixed):
    """The capture of a healthy job on the same hosts."""
    job = case.captures[0].job
    job.layout = "snapshot"
    case.captures.append(Capture(short(draw, lambda job: True, size=job.size, hosts=job.hosts, **fixed)))
    return case.captures


def end_together(first, second):
    second.job.clock_offsets = [offset + first.until - second.until for offset in first.job.clock_offsets]


@fault(but=SERVERS)
def restarted(draw, rng):
    """The first run's culprit is the only one: its ranks did not fail to arrive in the second."""
    case = dies_and_rest_killed(draw, rng)
    first, second = beside(case, draw, cores=case.captures[0].job.cores)
    second.job.name, second.job.restart = first.job.name, 1
    first.until += second.until + rng.uniform(5, 200) * SECOND
    end_together(first, second)
    return case


@fault()
def shared_hosts(draw, rng):
    case = rng.choice([none, slow_host, slow_device, absent, absent])(draw, rng)
    # Only whose fault it is counts here.
    case.truth.slowdown = case.truth.since_ns = case.truth.step_ns = None
    first, second = beside(case, draw)
    second.job.name, second.job.first_core = first.job.name + "0", first.job.per_host
    end_together(first, second)
    return case


@fault()
def numerical_error(draw, rng):
    """From the next step on, all that have met the rank have one too."""
    job = short(draw)
    rank = rng.randrange(job.ranks)
    capture, step = Capture(job, rank=rank), rng.randrange(job.steps // 2, job.steps - 4)
    capture.errors = {**dict.fromkeys(job.group_of(rank), step + 1), rank: step}
    return Case([capture], Truth(kinds=["numerical_error"], culprits=[rank]))


# No rank is at fault in the rest.


@fault(but=SERVERS)
def checkpointing(draw, rng):
    """One rank has copied the tensors from the device, and is writing them while the others wait."""
    stop = Stop(job := live(draw), [0], first(*job.save(8 * SECOND), Work(NEVER)))
    written = dict(cpu_ns=10**9, io_bytes=1 << 30, written_bytes=1 << 30)
    stop.look(dict(program="python", state="uninterruptible", wait="write", **written))
    return stop.case(note="pause", cause="checkpoint")


@fault()
def compiling(draw, rng):
    """Only the facts tell it from a rank that is absent."""
    stop = Stop(job := live(draw), any_process(job), first(Work(NEVER)))
    job.has_facts = True
    compiler = dict(program="neuronx-cc", state="running", cpu_ns=29 * 10**8)
    stop.look(dict(program="python", state="sleeping", wait=rng.choice(["child", "pipe"])), compiler)
    return stop.case(note="pause", cause="compile")


@fault()
def loading(draw, rng):
    """One rank is inside nrt_load while the others wait. A host that runs ahead may have begun that long ago."""
    job = live(draw, wrapped=False)
    return Stop(job, pick(job)[1], first(Load(stray_graph(job, None), NEVER, None))).case(note="pause", cause="load")


@fault()
def compiled(draw, rng):
    """One rank kept the others waiting while it compiled, at the start or later, and then the job went on."""
    job = short(draw, timeout=600 * SECOND, wrapped=False)
    rank = rng.randrange(job.ranks)
    step, run = rng.choice([0, late_step(job, rank)]), next(it for it in job.programs[rank][1] if type(it) is Run)
    change = first(Work(rng.uniform(20, 300) * SECOND), Load(run.graph, 20 * MS, None))
    capture = Capture(job, changed(job, [rank], [step], lambda operations, *_: change(operations)), rank)
    return Case([capture], Truth(note="pause", may_be_silent=True))


def last_end(capture):
    return max(rank.step_ends[-1] for rank in capture.ranks)


def healthy(capture):
    return Case([capture], Truth(may_be_silent=True))


def exit_after_the_last_step(capture, how="exits"):
    rng, end = capture.job.rng, last_end(capture)
    for rank in range(capture.job.ranks):
        capture.end(rank, end + rng.uniform(0.1, 3 if how == "exits" else 0.4) * SECOND, how)
    capture.until = end + rng.uniform(20, 900) * SECOND
    return healthy(capture)


@fault()
def silent(draw, rng):
    """Every rank has done nothing for minutes, as a server may."""
    capture = Capture(job := live(draw, has_company))
    capture.until = last_end(capture) + rng.uniform(120, 900) * SECOND
    return Case([capture], Truth(note="silent", may_be_silent=job.is_server))


@fault()
def finished(draw, rng):
    """The processes exit, or their pool ends them."""
    return exit_after_the_last_step(Capture(short(draw)), rng.choice(["exits", "is killed"]))


@fault()
def cancelled(draw, rng):
    capture = Capture(job := live(draw, has_company))
    how = rng.choice(["is cancelled", "is killed"])
    for rank in range(job.ranks):
        capture.end(rank, capture.until + rng.uniform(0, 5 * MS), how)
    capture.until += rng.uniform(5, 100) * SECOND
    return healthy(capture)


@fault(but=SERVERS)
def long_steps(draw, rng):
    """Each takes many seconds, perhaps about as long as the default timeout, and the capture falls inside one."""
    just_over = dict(compute=30 * SECOND / 1.1, transfer_share=0.1, jitter=0.002, chips_differ=0.005)
    fixed = rng.choice([just_over, dict(compute=rng.uniform(8, 40) * SECOND)])
    capture = Capture(short(draw, timeout=600 * SECOND, warm_up=False, **fixed))
    capture.until = rng.uniform(*capture.step_ends[-2:])
    return healthy(capture)


@fault()
def long_last_step(draw, rng):
    """On all ranks, which then exit in good order. It may be only the third."""
    few = rng.choice([{}, {}, dict(steps=3, wrapped=False)])
    job, change = short(draw, timeout=600 * SECOND, **few), for_longer(rng.choice([5.2, 5.2, 15, 30.1]) * SECOND)
    programs = changed(job, range(job.ranks), [job.steps - 1], lambda operations, *_: change(operations))
    return exit_after_the_last_step(Capture(job, programs))
