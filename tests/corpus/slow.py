# SPDX-License-Identifier: Apache-2.0
"""What makes a job slow. The true cost is measured, against the same programs without the fault."""

from cases import SERVERS, Capture, Case, Truth, changed, fault, has_company, pick
from engine import MS, Idle, Load, Meet, Run, Work
from events import epoch

# How much longer a fault makes the work that it touches. What that costs the job depends on the job.
SIZES = [0.1, 0.15, 0.25, 0.5, 1, 2]
NOTICEABLE = 0.05
# What slows all ranks alike shows only against the job's own past.
WITH_A_PAST = ("begins", "begins and ends")


class Slowing:
    """A fault in a stretch of steps, in the group of one rank."""

    def __init__(self, job, rank, timings=("from the start", "from the start", *WITH_A_PAST)):
        rng, count = job.rng, job.steps
        self.job, self.rank, self.healthy = job, rank, Capture(job, rank=rank)
        timing, self.size = rng.choice(timings), rng.choice(SIZES)
        first, stop = {
            "from the start": (0, 1),
            "begins": (rng.uniform(0.35, 0.6), 1),
            "begins and ends": (begin := rng.uniform(0.3, 0.4), begin + rng.uniform(0.35, 0.42)),
        }[timing]
        self.steps = range(round(first * count), round(stop * count))
        # A fault must stand out from what healthy ranks differ by in so few steps.
        self.size = max(self.size, 8 * (job.spread + job.jitter) / len(self.steps) ** 0.5)
        self.usual = self.lengths(self.healthy)
        self.usual_step = sum(self.usual.values()) / len(self.usual)

    def lengths(self, capture):
        """Of the steps that every ring holds, without idle time, the start-up and checkpoints."""
        job, ends, lengths = self.job, capture.step_ends, {}
        for step in range(3 if job.wrapped else 1, job.steps - 1):
            came = [it.until for it in job.programs[self.rank][step][:1] if type(it) is Idle]
            if step not in job.checkpoint_steps:
                lengths[step] = ends[step] - max([ends[step - 1], *came])
        return lengths

    def measure(self, ranks, change, steps):
        self.capture = Capture(self.job, changed(self.job, ranks, steps, change), self.rank)
        lengths = self.lengths(self.capture)
        losses = {step: lengths[step] - self.usual[step] for step in self.steps if step in lengths}
        # A host that runs ahead may be slow for a while before the job loses anything.
        mean = sum(losses.values()) / len(losses)
        self.first = next(step for step, loss in losses.items() if loss >= min(mean / 4, mean))
        stretch = [step for step in losses if step >= self.first]
        self.step = sum(lengths[step] for step in stretch) / len(stretch)
        self.cost = self.step * len(stretch) / sum(self.usual[step] for step in stretch) - 1
        self.lasts = len(stretch) >= 0.6 * len(losses)

    def apply(self, ranks, change, steps=None):
        """`change` reads `size`. A queue or a bubble may hide a fault, so mostly that is raised until it costs."""
        self.measure(ranks, change, steps or self.steps)
        for _ in range(4 if self.job.rng.random() < 0.9 else 0):
            if self.cost < 1.2 * NOTICEABLE or not self.lasts:
                self.size = 2 * self.size + 0.1
                self.measure(ranks, change, steps or self.steps)

    def case(self, **truth):
        job, capture = self.job, self.capture
        truth = Truth(slowdown=self.cost, step_ns=None if job.is_server else self.step, **truth)
        truth.may_be_silent |= self.cost < NOTICEABLE or not self.lasts
        if self.steps.start:
            began = capture.step_ends[self.first] - self.lengths(capture)[self.first]
            truth.since_ns = epoch(job, self.rank) + int(began)
            truth.window_ns = int(capture.until - capture.since[self.rank])
        return Case([capture], truth, f"steps {self.steps[0]}-{self.steps[-1]}, by {self.size:.2f}")

    def straggler(self, ranks, side):
        case = self.case(kinds=["straggler"], culprits=sorted(ranks), side=side)
        job, truth = self.job, case.truth
        if set(ranks) == set(job.peers_of(self.rank)) and not self.steps.start:
            truth.note, truth.bottleneck = "imbalance", truth.culprits
            # A short stage that is slow looks like one of the usual length.
            weights = list(job.weights)
            truth.may_be_silent |= weights.pop(job.place(self.rank)[0]) * (1 + self.size) < 1.1 * max(weights)
        if side == "host" and waits_unseen(job):
            # The late rank's own time and the others' wait are both a gap between executions.
            truth.kinds, truth.culprits, truth.suspects = ["straggler", "slowdown"], [], truth.culprits
            truth.side = None
        if truth.may_be_silent:
            truth.culprits, truth.suspects = [], sorted(ranks)
        self.capture.perhaps_leave_out_a_host(ranks)
        return case

    # Changes to one step of one rank.

    def on_device(self, operations, rank, step):
        return scaled(operations, 1 + self.size)

    def on_link(self, operations, rank, step):
        factor = 1 + self.size / self.job.transfer_share
        return [it._replace(link=it.link * factor) if type(it) in (Run, Meet) else it for it in operations]

    def on_host(self, every=1):
        """In its loader, in the copy of its batch, or in all its code, as when it is short of CPU."""
        where = self.job.rng.choice(["loader", "copy", "everywhere"] if every == 1 else ["loader"])

        def change(operations, rank, step):
            copy = batch_copy(operations)
            places = [at for at, it in enumerate(operations) if at > copy and type(it) is Work]
            places = dict(loader=[copy - 1], copy=[copy], everywhere=[copy - 1, *places])[where]
            extra = self.size * self.usual_step * every * self.job.wobble(2) / len(places)
            return [it._replace(time=it.time + extra) if at in places else it for at, it in enumerate(operations)]

        return change

    def in_a_device_pause(self, every):
        def change(operations, rank, step):
            at = self.job.rng.choice([at for at, it in enumerate(operations) if type(it) is Run])
            first, *rest = operations[at].works
            run = operations[at]._replace(works=[first + self.size * self.usual_step * every, *rest])
            return [*operations[:at], run, *operations[at + 1 :]]

        return change

    def period(self):
        """Of pauses, so that the stretch has at least five."""
        return max(min(self.job.rng.randint(3, 10), len(self.steps) // 5), 2)


def scaled(operations, factor):
    return [it._replace(works=[work * factor for work in it.works]) if type(it) is Run else it for it in operations]


def batch_copy(operations):
    return next(at for at, it in enumerate(operations) if type(it) is Work and it.call == "nrt_tensor_write")


def waits_unseen(job):
    """Whether no rank ever waits for another where libnrt sees it."""
    return not any(type(it) is Run and it.graph.collectives for it in job.programs[0][1])


def has_peers(count):
    return lambda job: len(job.peers_of(0)) >= count


def slowing_on(side, job, rank):
    if side == "host" and waits_unseen(job):
        return Slowing(job, rank, WITH_A_PAST)
    return Slowing(job, rank)


def steady(job, rank, ranks, side):
    it = slowing_on(side, job, rank)
    it.apply(ranks, it.on_device if side == "device" else it.on_host())
    return it.straggler(ranks, side)


def pausing(job, side):
    rank, ranks = pick(job)
    it = slowing_on(side, job, rank)
    every = it.period()
    # Not in the last step: a pause that is still going on may as well be a hang.
    it.apply(ranks, it.in_a_device_pause(every) if side == "device" else it.on_host(every), it.steps[:-1:every])
    return it.straggler(ranks, side)


@fault(weight=5)
def none(draw, rng):
    capture = Capture(draw())
    capture.perhaps_leave_out_a_host([0])
    return Case([capture], Truth(may_be_silent=True))


@fault(weight=2)
def slow_device(draw, rng):
    job = draw(has_company)
    return steady(job, *pick(job), "device")


@fault(weight=2)
def slow_host(draw, rng):
    job = draw(has_company)
    return steady(job, *pick(job), "host")


@fault()
def device_pauses(draw, rng):
    return pausing(draw(has_company), "device")


@fault()
def host_pauses(draw, rng):
    return pausing(draw(has_company), "host")


@fault()
def several(draw, rng):
    """Two or three stragglers, and at most half of their stage."""
    job = draw(has_peers(4))
    peers = job.peers_of(rng.randrange(job.ranks))
    ranks = rng.sample(peers, rng.randint(2, min(len(peers) // 2, 3)))
    return steady(job, ranks[0], ranks, rng.choice(["device", "host"]))


@fault()
def most_of_a_stage(draw, rng):
    job = draw(has_peers(4))
    peers = job.peers_of(rng.randrange(job.ranks))
    ranks = rng.sample(peers, len(peers) * 3 // 4)
    return steady(job, ranks[0], ranks, "device")


@fault(only=["data", "tensor", "graphs", "overlap", "mixed"])
def straggler_unseen(draw, rng):
    """Its host was not collected, so whoever is named is healthy."""
    job = draw(lambda job: job.hosts > 1 and job.ranks > 2)
    rank = rng.randrange(job.ranks)
    capture = steady(job, rank, [rank], rng.choice(["device", "host"])).captures[0]
    capture.hosts = [host for host in range(job.hosts) if host != job.host_of(rank)]
    return Case([capture], Truth(kinds=["straggler", "slowdown"], suspects=[rank], may_be_silent=True))


def remote_teams(job, rank):
    """Those that the rank meets across hosts."""
    operations = job.programs[rank][1]
    scopes = {scope for it in operations if type(it) is Run for scope, _ in it.graph.collectives}
    scopes |= {it.scope for it in operations if type(it) is Meet}
    return [team for scope, team in job.teams[rank].items() if scope in scopes and team.is_remote]


def slow_links(job, ranks):
    it = Slowing(job, ranks[0], WITH_A_PAST)
    it.apply(ranks, it.on_link)
    on_host = any(type(operation) is Meet for operation in job.programs[0][1])
    return it.case(kinds=["slowdown"], cause=None if on_host else "network")


@fault()
def network(draw, rng):
    job = draw(lambda job: job.teams[0]["world"].is_remote)
    return slow_links(job, job.group_of(0))


@fault(but=SERVERS)
def nic(draw, rng):
    job = draw(lambda job: job.hosts > 2, layout="snapshot")
    host = rng.randrange(job.hosts)
    case = slow_links(job, [rank for rank in range(job.ranks) if job.host_of(rank) == host])
    # Where every transfer between hosts crosses this one, nothing sets it apart.
    teams = [team for rank in range(job.ranks) for team in remote_teams(job, rank)]
    if case.truth.cause and any(host not in map(job.host_of, team.ranks) for team in teams):
        case.truth.host = f"node{host}"
    return case


@fault(but=SERVERS)
def stall(draw, rng):
    """On all hosts, as when their storage is slow."""
    job = draw()
    it = Slowing(job, 0, WITH_A_PAST)
    it.apply(range(job.ranks), it.on_host())
    return it.case(kinds=["slowdown"])


@fault()
def recompiling(draw, rng):
    """In each step every rank compiles a graph anew, and loads it."""
    job = draw()
    it = Slowing(job, 0, WITH_A_PAST)

    def change(operations, rank, step):
        at = next(at for at, operation in enumerate(operations) if type(operation) is Run)
        run = operations[at]._replace(graph=operations[at].graph._replace(name=f"{operations[at].graph.name}-{step}"))
        compiling = Work(4 * it.size * it.usual_step * job.wobble(2))
        return [*operations[:at], compiling, Load(run.graph, 10 * MS, None), run, *operations[at + 1 :]]

    it.apply(job.group_of(0), change)
    return it.case(kinds=["slowdown"], cause="recompile")


@fault(only=["pipeline", "mixed"], weight=3)
def long_stage(draw, rng):
    """One stage, most often the last, has work that the others should have had."""
    job = draw(stages_differ=0.03)
    stage = rng.choice([job.stages - 1, rng.randrange(job.stages)])
    ranks = [rank for rank in range(job.ranks) if job.place(rank)[0] == stage]
    it = Slowing(job, ranks[0], ["from the start"])

    def change(operations, rank, step):
        moved = min(0.15 + it.size / 2, 0.6)
        return scaled(operations, 1 + moved if rank in ranks else 1 - moved / (job.stages - 1))

    it.apply(range(job.ranks), change)
    return it.case(note="imbalance", bottleneck=ranks)


@fault()
def wandering(draw, rng):
    """In each step another rank is late, as when each collects its garbage at a time of its own."""
    job = draw(lambda job: len(job.group_of(0)) >= 4)
    group, order = job.group_of(0), []
    while len(order) < job.steps:
        order += rng.sample(group, len(group))
    it = Slowing(job, 0, ["from the start"])
    delay = it.on_device if waits_unseen(job) or rng.random() < 0.4 else it.on_host()
    it.apply(group, lambda operations, rank, step: delay(operations, rank, step) if order[step] == rank else operations)
    case = it.case(note="imbalance")
    if job.spread >= 0.1:
        # The job has wandering load of its own, which the note counts too.
        case.truth.slowdown = None
    return case


@fault()
def few_steps(draw, rng):
    """Three or four steps, in which one rank may happen to be the slowest."""
    job = draw(has_company, steps=rng.choice([4, 5]), wrapped=False, checkpoints=None, warm_up=False)
    rank, factor = rng.randrange(job.ranks), rng.choice([1, 1.1, 1.2])
    programs = changed(job, [rank], range(job.steps), lambda operations, *_: scaled(operations, factor))
    return Case([Capture(job, programs, rank)], Truth(note="undecided", suspects=[rank] * (factor > 1)))
