# SPDX-License-Identifier: Apache-2.0
"""Runs each rank's program. Ranks that meet leave together, and nothing else makes one wait for another.

A program is a list of steps, and a step is a list of the operations below. The engine draws nothing, so two runs differ
only where their programs do. Times are nanoseconds since the job began. What never happens does so at NEVER, which
spreads as any delay does.
"""

from collections import Counter, namedtuple
from math import inf as NEVER

US, MS, SECOND = 1e3, 1e6, 1e9
LATENCY = 8 * US

# The device computes before each of `collectives`, a list of (scope, transfer), and after the last: one more `works`.
# With `overlaps` it computes on while they run, and only the last piece of work waits for them.
Graph = namedtuple("Graph", "name stage works collectives barrier overlaps")

# The host works. `call` is None in the job's own code.
Work = namedtuple("Work", "time call size", defaults=(None, 65536))
# The host submits an execution. Transfers between hosts take `link` times as long.
Run = namedtuple("Run", "graph works link")
# The host waits for all that it has submitted.
Drain = namedtuple("Drain", "")
# The host meets other ranks where libnrt does not see it, as in gloo.
Meet = namedtuple("Meet", "scope transfer link")
# The host has nothing to do until a request comes.
Idle = namedtuple("Idle", "until")
# The host loads a graph. With a scope, it then waits for those ranks to load their collectives.
Load = namedtuple("Load", "graph time scope")


class Team:
    """A communicator. Its members' meetings are matched by their order."""

    def __init__(self, ranks, is_remote):
        self.ranks, self.size, self.is_remote = ranks, len(ranks), is_remote


class Execution:
    """One rank's part in one execution. Its times are listed in the order in which they come."""

    __slots__ = "graph step call launch begin released collectives end done".split()


class Rank:
    """`play` yields at each meeting, and is sent the time at which that ends."""

    def __init__(self, job, rank):
        self.job, self.teams, self.meetings = job, job.teams[rank], Counter()
        self.now = self.device_free = self.all_done = 0
        # `calls` has (operation, begin, end) for what the host did between executions.
        self.executions, self.calls, self.step_begins, self.step_ends = [], [], [], []

    def meeting(self, place, scope, time, transfer=0, link=1):
        team = self.teams[scope]
        self.meetings[place, team] += 1
        return (team, place, self.meetings[place, team]), time, transfer * link if team.is_remote else transfer

    def play(self, program):
        for step, operations in enumerate(program):
            self.step_begins.append(self.now)
            for operation in operations:
                if self.now == NEVER:
                    break
                if type(operation) is Run:
                    yield from self.execute(operation, step)
                elif type(operation) is Work and not operation.call:
                    self.now += operation.time
                else:
                    yield from self.call(operation)
            self.step_ends.append(max(self.now, self.all_done))

    def call(self, operation):
        begin, kind = self.now, type(operation)
        if kind is Drain:
            self.now = max(begin, self.all_done)
        elif kind is Idle:
            self.now = max(begin, operation.until)
        elif kind is Meet:
            self.now = yield self.meeting("gloo", operation.scope, begin, operation.transfer, operation.link)
        elif kind is Load and operation.scope:
            self.now = yield self.meeting("load", operation.scope, begin + operation.time, operation.time)
        else:
            self.now += operation.time
        self.calls.append((operation, begin, self.now))

    def execute(self, run, step):
        job, graph, it = self.job, run.graph, Execution()
        it.graph, it.step, it.call = graph, step, self.now
        admitted = it.call + LATENCY
        if graph.barrier and job.host_barrier:
            admitted = yield self.meeting("host", graph.barrier, admitted)
        it.launch = max(admitted, self.all_done if job.worker_submits else 0) + LATENCY
        it.begin = max(it.launch + LATENCY, self.device_free) + LATENCY
        it.released = it.begin + LATENCY
        if graph.barrier and job.barrier:
            it.released = yield self.meeting("barrier", graph.barrier, it.released)
        yield from self.compute(run, it)
        self.device_free, self.all_done = it.end, it.done
        self.executions.append(it)
        self.wait_for_a_slot(it)

    def compute(self, run, it):
        graph, it.collectives = run.graph, []
        computed = left = it.released
        for work, (scope, transfer) in zip(run.works, graph.collectives):
            computed = (computed if graph.overlaps else left) + work
            arrival = max(computed, left + US)
            left = yield self.meeting("device", scope, arrival, transfer, run.link)
            it.collectives.append((arrival, left))
        it.end = left + run.works[-1] + LATENCY
        it.done = it.end + 5 * LATENCY

    def wait_for_a_slot(self, it):
        depth = self.job.queue or 1
        self.now = begin = it.call + 3 * LATENCY
        if len(self.executions) >= depth:
            self.now = max(begin, self.executions[-depth].done)
        if self.job.queue and self.now > begin + LATENCY:
            self.calls.append((None, begin, self.now))


def simulate(job, programs):
    """Returns a Rank for each program, with all that it did."""
    ranks = [Rank(job, rank) for rank in range(job.ranks)]
    ready, meetings = [(rank.play(program), None) for rank, program in zip(ranks, programs)], {}
    while ready or meetings:
        if not ready:
            # Nobody can move, so the oldest meeting will never be complete.
            ready = [(player, NEVER) for player, _, _ in meetings.pop(next(iter(meetings)))]
        player, time = ready.pop()
        try:
            key, arrival, transfer = player.send(time)
        except StopIteration:
            continue
        present = meetings.setdefault(key, [])
        present.append((player, arrival, transfer))
        if len(present) == key[0].size:
            players, arrivals, transfers = zip(*meetings.pop(key))
            end = max(arrivals) + max(transfers)
            ready += [(player, end) for player in players]
    return ranks
