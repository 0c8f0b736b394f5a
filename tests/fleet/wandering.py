# SPDX-License-Identifier: Apache-2.0
"""`wandering.py LIBNRT RANKS` forks ranks that work until their input is closed. They wait anywhere in a call tree of
a thousand functions with long paths, below 30 frames that they share, so that samples are hard to fold."""

import ctypes
import os
import random
import select  # noqa: F401
import sys

FUNCTIONS = []
SOURCE = """def forward_{0}(depth):
    if depth < 30 or random.random() < 0.85:
        return FUNCTIONS[(3 * {0} + 1 + (random.choice([0, 0, 0, 1, 2]) if depth >= 30 else 0)) % 1000](depth + 1)
    return select.select([0], [], [], 0.5)[0]
"""
for number in range(1000):
    exec(compile(SOURCE.format(number), f"/opt/venv/lib/python3.12/site-packages/torch/nn/layer_{number}.py", "exec"))
    FUNCTIONS.append(globals()[f"forward_{number}"])


def work(rank):
    os.environ.update(RANK=str(rank), WORLD_SIZE=sys.argv[2])
    random.seed(rank)
    if os.fork() == 0:
        while not FUNCTIONS[7](0):
            pass
        os._exit(0)
    libnrt = ctypes.CDLL(sys.argv[1])
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    while not FUNCTIONS[0](0):
        libnrt.standin_execute(0, 1)
    os._exit(0)


children = [os.fork() or work(rank) for rank in range(int(sys.argv[2]))]
for child in children:
    os.waitpid(child, 0)
