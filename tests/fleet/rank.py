# SPDX-License-Identifier: Apache-2.0
"""A rank that knows only libnrt, and meets the others through files: `rank.py LIBNRT FOLDER [ABSENT RANK]`.

After its healthy steps it leaves FOLDER/done-RANK. With an absent rank, the others then wait for it for good. With
-1, they all wait. The absent one first runs the command in $AWAY.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

STEPS = 20
libnrt, folder, absent = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL), Path(sys.argv[2]), list(map(int, sys.argv[3:]))
rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
world_size = int(os.environ.get("WORLD_SIZE") or os.environ["SLURM_NTASKS"])


def meet(name):
    (folder / f"{name}-{rank}").touch()
    while not all((folder / f"{name}-{other}").exists() for other in range(world_size)):
        time.sleep(0.002)


def step(name):
    libnrt.standin_execution_begin()
    time.sleep(0.02)
    libnrt.standin_wait_begin(False)
    meet(name)
    libnrt.standin_wait_end()
    libnrt.standin_execution_end()


folder.mkdir(exist_ok=True)
assert libnrt.nrt_init(1, b"framework", b"fal") == 0
libnrt.standin_load_begin(rank, world_size)
meet("load")
libnrt.standin_load_end()
for number in range(STEPS):
    step(number)
(folder / f"done-{rank}").touch()
if rank in absent:
    subprocess.run(os.environ.get("AWAY", "true").split())
    signal.pause()
if -1 in absent:
    world_size += 1
step("last")
