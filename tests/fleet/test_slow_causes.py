# SPDX-License-Identifier: Apache-2.0
"""Why a rank is slow, with real Python processes. See tests/system/slowing.py.

Each case runs $NRT_TRACE_RUNS times, $NRT_TRACE_PARALLEL at once and mixed with the others, so that their CPU time is
spread out. Every $NRT_TRACE_TORCHRUN-th run is under torchrun. A run's number decides how many ranks it has, which is
slow, and by how much. 19 of 20 must be right, and none may be certain of a wrong cause. With -s, it prints the scores.
With few CPUs the jobs delay each other, most of all in cpu_wait. Choose that with $NRT_TRACE_CASES, and run it alone.
"""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from engines import conda
from network import Network
from slowing import CASES, SlowJob

RUNS = int(os.environ.get("NRT_TRACE_RUNS", 1))
PARALLEL = int(os.environ.get("NRT_TRACE_PARALLEL", 4 * os.cpu_count()))
TORCHRUN = int(os.environ.get("NRT_TRACE_TORCHRUN", 7))
CHOSEN = os.environ.get("NRT_TRACE_CASES", " ".join(CASES)).split()


def grade(number, case, shard):
    chance = random.Random(number)
    is_torchrun = (number + number // len(CHOSEN) * (len(CHOSEN) % TORCHRUN == 0)) % TORCHRUN == 0
    ranks = 2 if is_torchrun else chance.randint(2, 4)
    with SlowJob(case, ranks, chance.randrange(ranks), chance.uniform(0.11, 0.25), SHARD=shard) as job:
        if is_torchrun:
            network = job.enter_context(Network())
            job.run(conda("torch", "pytorch-cpu") / "bin/torchrun", f"--nproc-per-node={ranks}", prefix=network.prefix)
        else:
            job.run()
        mark, said = job.grade(job.diagnose())
    print(f"{case} {number}{' under torchrun' * is_torchrun}, rank {job.culprit} of {ranks}: {mark}: {said}")
    return case, mark


def test_the_cause_is_right(tmp_path):
    shard = tmp_path / "shard"
    with shard.open("wb") as file:
        file.write(os.urandom(1 << 26))
        os.fsync(file)
    conda("torch", "pytorch-cpu")
    with ThreadPoolExecutor(PARALLEL) as pool:
        marks = Counter(pool.map(lambda run: grade(*run, shard), enumerate(CHOSEN * RUNS)))
    for case in CHOSEN:
        print(f"{case}:", ", ".join(f"{count} {mark}" for (each, mark), count in marks.items() if each == case))
    for case in CHOSEN:
        assert marks[case, "certain and wrong"] == 0
        assert marks[case, "right"] + marks[case, "seems right"] >= 0.95 * RUNS
