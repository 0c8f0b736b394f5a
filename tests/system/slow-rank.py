# SPDX-License-Identifier: Apache-2.0
"""A job on the stand-in libnrt, in which one rank turns slow: `slow-rank.py LIBNRT FAULT RANK`.

Under torchrun it is one rank, with gloo and a DataLoader. Otherwise it forks $RANKS of them, which need Python alone.
The rank that is named, or "all", is healthy for $HEALTHY steps, and in $SLOW more loses about $LOSS of a step to FAULT,
a key of FAULTS or "worker". Tests find lines by their comments, which begin with "at".
"""

import ctypes
import gc
import mmap
import multiprocessing
import os
import random
import sys
import time
from contextlib import suppress

HEALTHY, SLOW = int(os.environ["HEALTHY"]), int(os.environ["SLOW"])
# Sleep stands in for the device, so that many jobs keep their pace on a machine with few CPUs.
STEP_SECONDS, WORK_SECONDS = 0.08, 0.0002
LOST_SECONDS = STEP_SECONDS * float(os.environ["LOSS"])
libnrt = ctypes.CDLL(sys.argv[1])
context = multiprocessing.get_context("fork")
kept = []


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(300))


def repeat(action):
    end = time.monotonic() + LOST_SECONDS
    while time.monotonic() < end:
        action()


# Each fault is set up before the job begins, and returns what to do in a slow step.


def garbage():
    """What the imports have left is set aside, so that one collection is short."""
    gc.freeze()
    kept.extend([] for _ in range(30_000))
    return lambda: repeat(gc.collect)


def page_faults():
    def touch():
        with mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) as memory:
            memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)

    return lambda: repeat(touch)


def disk_reads():
    block = mmap.mmap(-1, 1 << 20)
    shard = os.open(os.environ["SHARD"], os.O_RDONLY | os.O_DIRECT)
    blocks = os.fstat(shard).st_size // len(block)
    return lambda: repeat(lambda: os.preadv(shard, [block], random.randrange(blocks) * len(block)))


def busy_neighbour():
    """It is no child of the rank's, shares its CPU, and takes that whenever the rank has work to do."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        if os.fork() == 0:
            os.close(writer)
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
            while os.read(reader, 1):
                compute(LOST_SECONDS)
        os._exit(0)
    os.wait()
    return lambda: os.write(writer, b".")


def augment(seconds):
    time.sleep(seconds)  # at augment


def tokenize(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(30_000))  # at tokenize


def quota():
    """The kernel's accounts of a cgroup, made up."""
    total = [0]

    def throttle():
        time.sleep(LOST_SECONDS)
        total[0] += int(LOST_SECONDS * 1e6)
        with open(os.environ["CPU_STAT"], "r+") as file:
            file.write(f"nr_periods 1\nnr_throttled 1\nthrottled_usec {total[0]}\n")

    return throttle


FAULTS = {
    "gc": garbage,
    "page_faults": page_faults,
    "io": disk_reads,
    "cpu_wait": busy_neighbour,
    "augment": lambda: lambda: augment(LOST_SECONDS),
    "tokenize": lambda: lambda: tokenize(LOST_SECONDS),
    "cpu_quota": quota,
}


class Samples:
    def __init__(self, is_slow):
        self.is_slow = is_slow

    def __len__(self):
        return HEALTHY + SLOW

    def __getitem__(self, step):
        augment(STEP_SECONDS + LOST_SECONDS + 0.003 if self.is_slow and step >= HEALTHY else STEP_SECONDS / 10)
        return step


def plain_loader(samples):
    queue = context.Queue(2)

    def work():
        for step in range(len(samples)):
            queue.put(samples[step])

    context.Process(target=work).start()
    return (queue.get() for _ in range(len(samples)))


def torch_loader(samples):
    from torch.utils.data import DataLoader

    return DataLoader(samples, None, num_workers=1, multiprocessing_context=context)


def execute(barrier):
    libnrt.standin_execution_begin()
    libnrt.standin_wait_begin(True)
    barrier()
    libnrt.standin_wait_end()
    time.sleep(STEP_SECONDS)
    libnrt.standin_execution_end()


def train(rank, world_size, barrier, load):
    fault = sys.argv[2] if sys.argv[3] in (str(rank), "all") else None
    # The device is a sleep, so a rank that shared the busy CPU would seem slow there.
    if sys.argv[2] == "cpu_wait":
        *others, busy = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, others if others and not fault else [busy])
    lose_time = FAULTS[fault]() if fault in FAULTS else None
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(world_size), NEURON_RT_VISIBLE_CORES=str(rank))
    # Whatever else the machine does would be a wait for a CPU.
    with suppress(PermissionError):
        os.nice(-15)
    barrier()
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    libnrt.standin_load_begin(rank, world_size)
    libnrt.standin_load_end()
    for step in load(Samples(fault == "worker")) if sys.argv[2] == "worker" else range(HEALTHY + SLOW):
        if lose_time and step >= HEALTHY:
            lose_time()
        compute(WORK_SECONDS)
        execute(barrier)


if "LOCAL_RANK" in os.environ:
    import torch.distributed as dist

    dist.init_process_group("gloo")
    train(dist.get_rank(), dist.get_world_size(), dist.barrier, torch_loader)
    dist.destroy_process_group()
else:
    count = int(os.environ["RANKS"])
    meet = context.Barrier(count).wait
    for number in range(count):
        context.Process(target=train, args=[number, count, meet, plain_loader]).start()
