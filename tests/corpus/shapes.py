# SPDX-License-Identifier: Apache-2.0
"""Jobs before anything goes wrong: their layout, their programs, and each unknown about libnrt."""

from functools import cached_property

from engine import MS, SECOND, US, Drain, Graph, Idle, Load, Meet, Run, Team, Work

SHAPES = {}
NAMES = ["shared", "stage", "host", "rank", "one"]
LAYOUTS = ["process", "process with pid", "host", "host with pid"] + ["snapshot"] * 4


def divisors(number):
    return [n for n in range(1, number + 1) if number % n == 0]


class Job:
    """Every choice is drawn, then replaced by `fixed`, so that a fault pins only what it depends on.

    A job has stages x replicas x width ranks. A subclass is a shape: it lists the `sizes` to draw these from, and gives
    the operations of a `step` for each rank.
    """

    sizes, step_counts, computes = [], range(40, 70), [5 * MS, 40 * MS, 150 * MS, 600 * MS, 3 * SECOND]
    # 0 is one nrt_execute at a time. Any other is that many executions in flight.
    queues = [0, 0, 0, 1, 2, 4, 32]
    # How much a healthy rank's work differs from step to step, apart from jitter.
    spread = 0
    is_server = False
    # Whether its snapshots have facts: how processes ended, and what their threads and children did.
    has_facts = False
    # Whether executions have the spans that `--types steps` leaves out. They cost time to write.
    details = [False]

    def __init_subclass__(cls):
        SHAPES[cls.__name__.lower()] = cls

    def __init__(self, rng, **fixed):
        self.rng, self.fixed = rng, fixed
        self.draw_layout()
        self.draw_runtime()
        self.draw_work()
        self.draw_capture()
        self.prepare()
        assert not fixed, fixed

    def draw(self, name, options):
        value = self.fixed.pop(name, self.rng.choice(options))
        setattr(self, name, value)
        return value

    def draw_layout(self):
        self.stages, self.replicas, self.width = self.draw("size", self.sizes)
        self.ranks = self.stages * self.replicas * self.width
        self.per_host = self.ranks // self.draw("hosts", [n for n in divisors(self.ranks) if n <= 4])
        # The most cores that one process may have.
        most = self.width if self.is_server or self.stages > 1 else self.ranks
        cores = [n for n in divisors(self.per_host) if most % n == 0 and n < self.ranks]
        self.draw("cores", [1, 1, self.rng.choice(cores)])
        self.draw("stages_outermost", [False, True])
        self.draw("one_world", [False, True] if self.is_server else [True])
        self.name, self.restart, self.first_core = str(self.rng.randrange(1000, 99999)), 0, 0

    def draw_runtime(self):
        self.draw("physical", [1, 1, 2])
        self.draw("barrier", ["inside", "before", None])
        self.draw("queue", self.queues)
        self.draw("host_barrier", [False] if self.queue else [False, "in pre", "before pre"])
        self.draw("worker_submits", [False, True])
        # What the submitting thread shows while its queue is full.
        self.draw("blocks_in", [None, "nrt_async_sema_wait", "nrt_tensor_read"])
        self.draw("device_has_model_id", [False, True, True])
        self.draw("device_events", ["afterwards"] * 3 + ["at once"])
        self.draw("failure_reports", [None, "starts", "spans"])
        self.draw("timeout", [30 * SECOND, 30 * SECOND, 600 * SECOND])
        self.draw("detailed", self.details)

    def draw_work(self):
        self.draw("steps", self.step_counts)
        self.draw("compute", self.computes)
        self.draw("jitter", [0.002, 0.01, 0.02, 0.05])
        self.draw("chips_differ", [0.005, 0.02, 0.035])
        self.draw("reads_result", [False, True])
        self.draw("warm_up", [False, True])
        self.draw("checkpoints", [None] if self.is_server else [None] * 5 + ["by all", "by one", "once, unseen"])
        self.host_time = self.compute * self.rng.uniform(0.03, 0.3)
        self.draw("transfer_share", [self.rng.uniform(0.03, 0.25)])
        self.speeds = [1 + self.chips_differ * self.rng.random() for _ in range(self.ranks)]

    def draw_capture(self):
        self.draw("names", NAMES)
        self.draw("marks", [False, False, True])
        self.draw("layout", LAYOUTS)
        # Whether a snapshot's events lack the rank that its origins have.
        self.draw("rank_in_origin_only", [False] * 4 + [True])
        self.draw("wrapped", [False, True, True])
        skew = self.draw("skew", [MS, SECOND, 5 * SECOND])
        self.clock_offsets = [self.rng.uniform(-skew, skew) for _ in range(self.hosts)]

    def describe(self):
        return " ".join(
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in vars(self).items()
            if isinstance(value, (int, float, str, type(None)))
        )

    # Where ranks are, and whom they meet.

    def place(self, rank):
        """A rank's stage, its replica, and its position in its tensor-parallel group."""
        group, position = divmod(rank, self.width)
        if self.stages_outermost:
            return *divmod(group, self.replicas), position
        return group % self.stages, group // self.stages, position

    def host_of(self, rank):
        return rank // self.per_host

    def process_of(self, rank):
        first = rank - rank % self.cores
        return range(first, first + self.cores)

    def group_of(self, rank):
        """The ranks that wait for this one, directly or not."""
        return self.teams[rank]["world"].ranks

    def peers_of(self, rank):
        """The ranks of its group that do the same work, and itself."""
        return [peer for peer in self.group_of(rank) if self.place(peer)[0] == self.place(rank)[0]]

    def team_keys(self, rank):
        stage, replica, position = self.place(rank)
        world = replica if self.is_server else 0
        return dict(
            world=("world", world),
            # That of a graph which no other rank runs.
            stray=("stray", world),
            tensor=("tensor", stage, replica),
            data=("data", stage, position),
            previous=("link", stage - 1, replica, position),
            next=("link", stage, replica, position),
        )

    @cached_property
    def teams(self):
        """For each rank, its team in each scope."""
        keys, members = [self.team_keys(rank) for rank in range(self.ranks)], {}
        for rank, own in enumerate(keys):
            for key in own.values():
                members.setdefault(key, []).append(rank)
        teams = {key: Team(ranks, len(set(map(self.host_of, ranks))) > 1) for key, ranks in members.items()}
        return [{scope: teams[key] for scope, key in own.items()} for own in keys]

    def scopes(self, tensor=0, data=0):
        """That many collectives of each kind, if the job has anybody to meet in them."""
        return ["tensor"] * tensor * (self.width > 1) + ["data"] * data * (self.replicas > 1)

    # The pieces of a program.

    def graph(self, name, share, scopes, stage=0, overlaps=False):
        """A graph that computes for that share of a step."""
        rng, work = self.rng, self.compute * share
        weights = [rng.uniform(0.3, 1) for _ in scopes] + [rng.choice([0, 0.1, 1]) if scopes else 1]
        transfer = work * (rng.uniform(0.4, 0.9) if overlaps else self.transfer_share) / max(len(scopes), 1)
        barrier = None if not scopes else scopes[0] if len(set(scopes)) == 1 else "world"
        works = [work * weight / sum(weights) for weight in weights]
        return Graph(name, stage, works, [(scope, transfer) for scope in scopes], barrier, overlaps)

    def wobble(self, scale=1):
        return max(self.rng.gauss(1, self.jitter * scale), 0.5)

    def run(self, graph, rank, scale=1):
        scale *= self.speeds[rank] * self.wobble()
        return Run(graph, [work * scale for work in graph.works], 1 + self.jitter * self.rng.random())

    def on_host(self, runs):
        """A step: the host prepares a batch, copies it, and submits each execution after a little more work."""
        time = self.host_time * self.wobble(3)
        operations = [Work(0.5 * time), Work(0.1 * time, "nrt_tensor_write")]
        between = Work(0.4 * time / len(runs))
        for run in runs:
            operations += between, run
        return operations + [Drain()] * self.reads_result

    def step(self, index):
        return [self.on_host([self.run(graph, rank) for graph in self.graphs]) for rank in range(self.ranks)]

    def save(self, length, is_seen=True):
        """A checkpoint: the tensors are copied from the device, and then written."""
        copies = [Work(min(0.05 * length, 0.4 * SECOND), "nrt_tensor_read", 1 << 30)] * 4
        return [Drain(), *(copies if is_seen else []), Work(0.8 * length)]

    @cached_property
    def checkpoint_steps(self):
        if not self.checkpoints:
            return []
        first = self.rng.randrange(self.steps // 4, self.steps // 2)
        return [first] if self.checkpoints == "once, unseen" else range(first, self.steps - 3, max(self.steps // 3, 12))

    def start_up(self, rank, first_step):
        """Loads a few of the graphs. A first step that warms up takes long, and longer on some ranks."""
        graphs = list({it.graph.name: it.graph for it in first_step if type(it) is Run}.values())[:4]
        joins = self.teams[rank]["world"].size > 1
        loads = [Load(graph, 20 * MS, "world" if joins and graph is graphs[0] else None) for graph in graphs]
        warm_up = [Work(self.compute * self.rng.uniform(2, 6))] * self.warm_up
        return [Work(self.rng.uniform(100, 200) * MS), *loads, *warm_up]

    @cached_property
    def programs(self):
        programs = [list(program) for program in zip(*map(self.step, range(self.steps)))]
        length = max(self.rng.uniform(1, 15) * SECOND, 3 * self.compute)
        for rank, program in enumerate(programs):
            program[0] = self.start_up(rank, program[0]) + program[0]
            for step in self.checkpoint_steps if rank == 0 or self.checkpoints == "by all" else []:
                saving = self.save(length * self.rng.uniform(0.7, 1), self.checkpoints != "once, unseen")
                program[step] = saving + program[step]
        return programs


class Data(Job):
    """Data parallel, with one graph a step."""

    sizes = [(1, n, 1) for n in (2, 3, 4, 4, 6, 8, 8, 12, 16, 32)]
    step_counts, details = range(50, 110), [False, True]

    def prepare(self):
        self.graphs = [self.graph("step", 1, self.scopes(data=self.rng.randint(1, 3)))]


class Tensor(Job):
    """Tensor parallel, alone or with replicas."""

    sizes = [(1, 1, 2), (1, 1, 4), (1, 1, 8), (1, 2, 2), (1, 2, 4), (1, 4, 2), (1, 3, 4), (1, 4, 4)]
    details = [False, True]

    def prepare(self):
        self.graphs = [self.graph("step", 1, self.scopes(self.rng.randint(2, 5), 1))]


class Graphs(Job):
    """Several graphs a step, with the host running ahead, as in torch-xla."""

    sizes = [(1, 2, 1), (1, 4, 1), (1, 8, 1), (1, 2, 2), (1, 2, 4), (1, 4, 2)]
    queues, step_counts = [2, 4, 4, 32], range(40, 60)

    def prepare(self):
        passes = self.rng.randint(1, 3)
        self.graphs = [self.graph("pass", 0.8 / passes, self.scopes(2))] * passes
        self.graphs += [self.graph("reduce", 0.1, self.scopes(0, 1)), self.graph("optimizer", 0.1, [])]


class Overlap(Job):
    """Buckets of gradients are reduced while the backward pass goes on."""

    sizes = [(1, 4, 1), (1, 8, 1), (1, 2, 2), (1, 2, 4), (1, 4, 2), (1, 4, 4)]

    def prepare(self):
        buckets = self.scopes(0, self.rng.randint(3, 5))
        if self.draw("fused", [False, True]):
            self.graphs = [self.graph("step", 1, self.scopes(2) + buckets, overlaps=True)]
        else:
            self.graphs = [self.graph("forward", 0.35, self.scopes(2))]
            self.graphs += [self.graph("backward", 0.65, buckets, overlaps=True)]


class Gloo(Job):
    """Replicas meet on the host, between the backward pass and the optimizer."""

    sizes = [(1, 2, 1), (1, 4, 1), (1, 4, 1), (1, 8, 1), (1, 2, 2), (1, 4, 2)]

    def prepare(self):
        self.graphs = [self.graph("pass", 0.85, self.scopes(2)), self.graph("optimizer", 0.15, [])]

    def step(self, index):
        steps = super().step(index)
        for operations in steps:
            after = next(at for at, it in enumerate(operations) if type(it) is Run) + 1
            operations[after:after] = Drain(), Meet("data", self.compute * self.transfer_share, self.wobble())
        return steps


class Eager(Job):
    """Each operator is an execution, and so is each collective."""

    sizes = [(1, 2, 1), (1, 2, 1), (1, 3, 1), (1, 4, 1), (1, 1, 2)]
    queues, step_counts = [0, 4, 32], range(22, 26)
    computes = [150 * MS, 600 * MS, 3 * SECOND]

    def prepare(self):
        layers, kinds = self.rng.randint(6, 9), self.rng.randint(6, 8)

        def operators(stem, share, count):
            return [self.graph(f"{stem}{n}", share / count * self.rng.uniform(0.1, 1.9), []) for n in range(count)]

        def reduce(scope):
            transfer = self.compute * self.transfer_share / layers
            return Graph("all-reduce", 0, [5 * US, 0], [(scope, transfer)], scope, False)

        forward = operators("forward", 0.3 / layers, kinds) + [reduce(scope) for scope in self.scopes(1)]
        backward = operators("backward", 0.55 / layers, kinds) + [reduce(scope) for scope in self.scopes(1, 1)]
        self.graphs = operators("embed", 0.02, 2) + forward * layers + operators("loss", 0.03, 3) + backward * layers
        self.graphs += operators("adam", 0.1 / layers, 3) * layers


class Experts(Job):
    """Between two all-to-alls, a rank works on as many tokens as were routed to it."""

    sizes = [(1, 4, 1), (1, 6, 1), (1, 8, 1), (1, 8, 1), (1, 16, 1)]
    spread = 0.1

    def prepare(self):
        self.graphs = [self.graph("step", 1, self.scopes(0, 2 * self.rng.randint(1, 3) + 1))]

    def run(self, graph, rank, scale=1):
        run = super().run(graph, rank, scale)
        for piece in range(1, len(run.works) - 1, 2):
            run.works[piece] *= self.rng.lognormvariate(0, 0.3)
        return run


class Lengths(Job):
    """Each replica's batch has a length of its own, which may choose its graph."""

    sizes = [(1, 4, 1), (1, 8, 1), (1, 12, 1), (1, 2, 2), (1, 4, 2), (1, 2, 4)]
    spread = 0.25

    def prepare(self):
        self.draw("buckets", [False, True])
        self.graphs = [self.graph("pass", 0.9, self.scopes(2)), self.graph("reduce", 0.1, self.scopes(0, 1))]

    def step(self, index):
        lengths = [self.rng.choice([0.6, 0.8, 1, 1, 1.3]) for _ in range(self.replicas)]
        steps, (compute, reduce) = [], self.graphs
        for rank in range(self.ranks):
            length = lengths[self.place(rank)[1]]
            graph = compute._replace(name=f"pass-{length * 2560:.0f}") if self.buckets else compute
            steps.append(self.on_host([self.run(graph, rank, length), self.run(reduce, rank)]))
        return steps


class Pipeline(Job):
    """One forward, one backward, with unequal stages. Sends and receives are graphs, or open the next graph."""

    sizes = [(2, 1, 1), (4, 1, 1), (2, 2, 1), (3, 2, 1), (4, 2, 1), (2, 4, 1), (2, 3, 1)]
    step_counts, computes = range(24, 32), [150 * MS, 600 * MS, 3 * SECOND]

    def prepare(self):
        self.draw("microbatches", range(self.stages, self.stages + 3))
        self.draw("cut_at_sends", [False, False, True])
        differ = self.draw("stages_differ", [0.03, 0.1, 0.3])
        self.weights = [1 + differ * self.rng.uniform(-0.5, 0.5) for _ in range(self.stages)]
        self.stage_graphs = [self.stage(stage, weight) for stage, weight in enumerate(self.weights)]

    def schedule(self, stage):
        """Neighbours exchange both ways in one meeting when both have something to send, or they would deadlock."""
        ahead = self.stages - 1 - stage
        before, after = ["previous"] * (stage > 0), ["next"] * (ahead > 0)
        warm_up, cool_down = (before + ["forward"] + after) * ahead, (after + ["backward"] + before) * ahead
        steady = (["forward"] + after + ["backward"] + before) * (self.microbatches - ahead)
        return warm_up + before + steady + cool_down + ["optimizer"]

    def stage(self, stage, weight):
        share = weight / self.microbatches
        passes = dict(
            forward=self.graph("forward", 0.3 * share, self.scopes(1), stage),
            backward=self.graph("backward", 0.6 * share, self.scopes(1), stage),
            optimizer=self.graph("optimizer", 0.1, self.scopes(0, 1), stage),
        )
        transfer = 0.2 * self.compute * self.transfer_share / self.microbatches
        graphs, links = [], []
        for item in self.schedule(stage):
            if item in passes:
                graph = passes[item]
                name, works = "-".join(links + [item]), [2 * US] * len(links) + graph.works
                collectives = [(link, transfer) for link in links] + graph.collectives
                # A barrier before a link would make a rank wait for what its neighbour has yet to get from it.
                barrier = None if links and item == "optimizer" else graph.barrier
                graphs.append(Graph(name, stage, works, collectives, barrier, False))
                links = []
            elif self.cut_at_sends:
                graphs.append(Graph(item, stage, [2 * US, 0], [(item, transfer)], item, False))
            else:
                links.append(item)
        return graphs

    def step(self, index):
        stages = [self.stage_graphs[self.place(rank)[0]] for rank in range(self.ranks)]
        return [self.on_host([self.run(graph, rank) for graph in graphs]) for rank, graphs in enumerate(stages)]


class Mixed(Pipeline):
    """A pipeline of tensor-parallel groups, alone or with replicas."""

    sizes = [(2, 1, 2), (2, 1, 4), (3, 1, 2), (2, 2, 2), (2, 2, 2), (3, 2, 2)]


class Serving(Job):
    """Replicas that never meet, each with requests of its own, and idle for most of the time. A step is one token."""

    sizes = [(1, 1, 2), (1, 1, 4), (1, 2, 2), (1, 3, 2), (1, 2, 4), (1, 2, 4), (1, 4, 1)]
    queues, step_counts, computes = [0, 1, 2, 32, 32], range(120, 180), [5 * MS, 15 * MS, 40 * MS]
    is_server, spread = True, 0.05

    def prepare(self):
        scopes = self.scopes(self.rng.randint(2, 3))
        self.prefills = [self.graph(f"prefill-{128 << n}", 1.5 * 2**n, scopes) for n in range(3)]
        self.decodes = [self.graph(f"decode-{4**n}", 1 + 0.2 * n, scopes) for n in range(3)]
        self.tokens = [self.requests() for _ in range(self.replicas)]

    def pause(self):
        """The time from one request to the next, in the time that one takes."""
        return self.rng.expovariate(1 / 8)

    def requests(self):
        """For each step: when its request came, its graph, and the size of its work, which grows with the context."""
        rng, tokens, time = self.rng, [], SECOND
        load = rng.uniform(1, 1.6)
        while len(tokens) < self.steps:
            decode, count = rng.choice(self.decodes), rng.randint(4, 20)
            tokens += [(time, rng.choice(self.prefills), load)]
            tokens += [(time, decode, load * (1 + 0.003 * n)) for n in range(count)]
            time += 20 * self.compute * self.pause()
        return tokens

    def step(self, index):
        tokens = [self.tokens[self.place(rank)[1]][index] for rank in range(self.ranks)]
        return [[Idle(at), *self.on_host([self.run(graph, n, size)])] for n, (at, graph, size) in enumerate(tokens)]


class Bursts(Serving):
    """Requests come faster than they are served, and then none for a long while."""

    def pause(self):
        return self.rng.uniform(20, 600) if self.rng.random() < 0.25 else self.rng.expovariate(3)
