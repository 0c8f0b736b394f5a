# SPDX-License-Identifier: Apache-2.0
"""A rank on the stand-in libnrt that works until its input is closed: `working.py LIBNRT [WORKERS]`.

A third of each step goes to augment() and a third to the collector. A thread of its own starts its workers, which
decode. Its stacks are as deep as a framework's. Tests find lines by their comments, which begin with "at".
"""

import ctypes
import gc
import os
import select
import sys
import threading
import time

PART_SECONDS = 0.02
DEPTH = 30
libnrt = ctypes.CDLL(sys.argv[1])


def is_wanted():
    return not select.select([0], [], [], 0)[0]


def below(depth, function):
    return below(depth - 1, function) if depth else function()


def decode():
    while is_wanted():
        sum(range(20_000))
        time.sleep(0.1)  # at decode


def load():
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 2):
        if os.fork() == 0:
            below(DEPTH // 2, decode)
            os._exit(0)
    started.set()
    select.select([0], [], [])


def augment():
    time.sleep(PART_SECONDS)  # at augment


def collect():
    end = time.monotonic() + PART_SECONDS
    while time.monotonic() < end:
        gc.collect()  # at collect


def execute():
    libnrt.standin_execution_begin()
    time.sleep(PART_SECONDS)
    libnrt.standin_execution_end()


def train():
    while is_wanted():
        augment(), collect(), execute()


started = threading.Event()
threading.Thread(target=load).start()
started.wait()
assert libnrt.nrt_init(1, b"framework", b"fal") == 0
libnrt.standin_load_begin(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
libnrt.standin_load_end()
below(DEPTH, train)
