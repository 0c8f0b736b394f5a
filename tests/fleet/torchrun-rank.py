# SPDX-License-Identifier: Apache-2.0
"""One rank of a PyTorch job on CPUs: `torchrun-rank.py LIBNRT FAULT RANK`.

The ranks really block on each other, in gloo. A step's forward and backward passes stand for an execution on the
device, and are timed into the stand-in libnrt. What goes wrong with the rank that is named:

    none, slow-host, slow-device, absent, dies (in the first run only), and the keys of FAULTS, or worker

$STEPS is the job's length, and a fault comes halfway. $START_METHOD is that of the named rank's loader workers. Tests
find lines by their comments, which begin with "at".
"""

import ctypes
import json
import os
import re
import signal
import sys
import threading
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

STEPS, LAYERS, BATCH = int(os.environ.get("STEPS", 60)), 3, 16
FAULT_STEP = STEPS // 2
# Sleep stands in for most of the work, so that four ranks keep their pace on a machine with fewer CPUs.
HOST_SECONDS, LAYER_SECONDS, SLOWER_SECONDS = 0.010, 0.030, 0.021

libnrt = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
fault = sys.argv[2] if rank == int(sys.argv[3]) else "none"


def pipe():
    """It stands in for a file on a mount that is dead."""
    path = f"{os.environ['NRT_TRACE_DIR']}/shard"
    os.mkfifo(path)
    return path


def take_lock():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # at lock


def read_file():
    os.read(os.open(pipe(), os.O_RDWR), 1)  # at read


def hold_gil():
    re.match("(a+)+$", "a" * 64 + "b")  # at gil


def hold_gil_in_thread():
    threading.Thread(target=hold_gil).start()
    time.sleep(0.1)


def fail():
    raise ValueError("a bad batch")  # at exception


FAULTS = {
    "lock": take_lock,
    "read": read_file,
    "gil": hold_gil,
    "gil-in-thread": hold_gil_in_thread,
    "SIGKILL": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "SIGSEGV": lambda: ctypes.string_at(0),
    "exception": fail,
}


class Samples(Dataset):
    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        if fault == "worker" and index == FAULT_STEP * BATCH:
            open(pipe())  # at worker
        return torch.randn(64)


def wait(is_barrier, collective, *arguments):
    libnrt.standin_wait_begin(is_barrier)
    collective(*arguments)
    libnrt.standin_wait_end()


def execute(layers, batch, step):
    wait(True, dist.barrier)
    for layer in layers:
        layer(batch).square().mean().backward()
        time.sleep(LAYER_SECONDS + (SLOWER_SECONDS / LAYERS if fault == "slow-device" else 0))
        if fault == "dies" and step == FAULT_STEP and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            os.kill(os.getpid(), signal.SIGKILL)
        wait(False, dist.all_reduce, layer.weight.grad)


def train():
    layers = [torch.nn.Linear(64, 64) for _ in range(LAYERS)]
    method = "fork" if fault == "none" else os.environ.get("START_METHOD", "fork")
    for step, batch in enumerate(DataLoader(Samples(), BATCH, num_workers=2, multiprocessing_context=method)):
        time.sleep(HOST_SECONDS + (SLOWER_SECONDS if fault == "slow-host" else 0))
        if fault == "absent" and step == FAULT_STEP:
            signal.pause()
        if fault in FAULTS and step == FAULT_STEP:
            FAULTS[fault]()
        libnrt.standin_execution_begin()
        try:
            execute(layers, batch, step)
        except RuntimeError as error:
            # gloo notices that a peer is gone. A device does not, and waits until libnrt's timeout.
            print(error, file=sys.stderr)
        if libnrt.standin_execution_end() != 0:
            sys.exit("the execution timed out")


def main():
    variables = {key: value for key, value in os.environ.items() if key.startswith(("RANK", "WORLD_", "TORCHELASTIC_"))}
    os.write(1, json.dumps(variables).encode() + b"\n")
    # torch-neuronx does this.
    os.environ["NEURON_RT_VISIBLE_CORES"] = os.environ["LOCAL_RANK"]
    os.environ["NEURON_RT_ROOT_COMM_ID"] = "127.0.0.1:62182"
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0

    libnrt.standin_load_begin(rank, world_size)
    dist.init_process_group("gloo")
    dist.barrier()
    libnrt.standin_load_end()
    dist.group.WORLD.set_timeout(timedelta(seconds=int(os.environ.get("NEURON_RT_EXEC_TIMEOUT", 30))))
    train()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
