# SPDX-License-Identifier: Apache-2.0
"""Four ranks that really wait for each other, on the tests' stand-in for libnrt: `demo-job.py LIBNRT`.

One of the shards in the present folder is a named pipe, so opening it blocks as on a mount that is dead.
"""

import ctypes
import multiprocessing
import os
import sys
import time
from pathlib import Path

RANKS, STEPS = 4, 20
context = multiprocessing.get_context("fork")
barrier = context.Barrier(RANKS)
libnrt = ctypes.CDLL(sys.argv[1])


def read_shard(name: str) -> bytes:
    with open(name, "rb") as file:
        return file.read()


def execute() -> None:
    libnrt.standin_execution_begin()
    libnrt.standin_wait_begin(True)
    barrier.wait()
    libnrt.standin_wait_end()
    time.sleep(0.02)
    libnrt.standin_execution_end()


def train(rank: int) -> None:
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(RANKS), NEURON_RT_VISIBLE_CORES=str(rank))
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    libnrt.standin_load_begin(rank, RANKS)
    libnrt.standin_load_end()
    for step in range(STEPS):
        read_shard("last.shard" if (rank, step) == (2, STEPS - 1) else "good.shard")
        execute()


Path("good.shard").touch()
os.mkfifo("last.shard")
for number in range(RANKS):
    context.Process(target=train, args=[number]).start()
