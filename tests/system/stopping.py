# SPDX-License-Identifier: Apache-2.0
"""A rank that executes once and then stops or ends, for any Python from 3.9 on: `stopping.py LIBNRT FUNCTION`.

Tests find its lines by their comments, which begin with "at".
"""

import asyncio
import contextlib
import ctypes
import faulthandler
import fcntl
import logging
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import threading
import time

LONG = 3600
libnrt = ctypes.CDLL(sys.argv[1])
folder = os.environ["NRT_TRACE_DIR"]
held = threading.Lock()
held.acquire()


def execute():
    libnrt.standin_execution_begin()
    libnrt.standin_execution_end()


def start(*functions):
    for function in functions:
        threading.Thread(target=function, daemon=True).start()


# What a thread can wait for


def for_lock():
    held.acquire()  # at lock


def for_sleep():
    time.sleep(LONG)  # at sleep


def fifo(name):
    os.mkfifo(f"{folder}/{name}")
    return f"{folder}/{name}"


def for_open():
    open(fifo("unopened"))  # at open


def for_read():
    os.read(os.open(fifo("unwritten"), os.O_RDWR), 1)  # at read


def for_write():
    os.write(os.open(fifo("unread"), os.O_RDWR), bytes(1 << 24))  # at write


def for_file_lock():
    with open(f"{folder}/lock", "w") as first, open(f"{folder}/lock") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        fcntl.flock(second, fcntl.LOCK_EX)  # at file_lock


def for_pipe():
    ours, _theirs = socket.socketpair()
    ours.recv(1)  # at pipe


def for_child():
    os.waitpid(subprocess.Popen(["sleep", str(LONG)]).pid, 0)  # at child


def waits():
    secret = "a value of the job's"
    start(for_lock, for_sleep, for_open, for_read, for_write, for_file_lock, for_pipe, for_child)
    held.acquire(bool(secret))  # at waits


# The shapes that a stack can have


def in_generator():
    def inner():
        yield for_lock()

    def outer():
        yield from inner()

    return [sum(item for item in outer()) for _ in range(1)]


def in_coroutine():
    async def items():
        yield for_lock()

    async def main():
        await asyncio.sleep(0)
        async for _ in items():
            pass

    asyncio.run(main())


def in_names():
    source = "def größe(): 模型()\ndef 模型(): 𠮷()\ndef 𠮷(): for_lock()\ngröße()"
    exec(compile(source, "/données/訓練 🙂.py", "exec"), {"for_lock": for_lock})


def in_long_function():
    source = "def f(x):\n" + "    x = x + 1\n" * 3000 + "\n" * 500 + "    for _ in 1, 2:\n        x = max(\n"
    exec(compile(source + "x,\nfor_lock(),\n)\nf(0)", "generated.py", "exec"), {"for_lock": for_lock})


class Layer:
    def __init__(self, last):
        if last:
            with contextlib.ExitStack() as stack:
                stack.callback(lambda: self.weight)

    @property
    def weight(self):
        try:
            raise KeyError
        except KeyError:
            sorted([1], key=lambda _: for_lock())


def in_specialised_code():
    for step in range(1000):
        Layer(step == 999)


def in_recursion(depth=900):
    return in_recursion(depth - 1) if depth else for_lock()


def shapes():
    start(in_generator, in_coroutine, in_names, in_long_function, in_specialised_code, in_recursion)
    held.acquire()


# Work without progress


def backtrack():
    re.match("(a+)+$", "a" * 64 + "b")  # at gil


def gil():
    start(backtrack)
    while True:
        time.sleep(0.01)  # at waiting for the gil


def checkpoint():
    with open(f"{folder}/checkpoint", "wb", buffering=0) as file:
        while True:
            file.write(bytes(1000))
            time.sleep(0.01)


def work():
    held.acquire()  # at worker


def children():
    for method in "fork", "spawn", "forkserver":
        multiprocessing.get_context(method).Process(target=work).start()
    os.symlink("/bin/sh", f"{folder}/neuronx-cc")
    subprocess.run([f"{folder}/neuronx-cc", "-c", "while :; do sleep 0.01; done", "secret"], check=False)


def idle_worker(depth=60):
    if depth == 0:
        start(*[for_sleep] * 5)
    return idle_worker(depth - 1) if depth else for_sleep()


def crowd():
    for target in [idle_worker] * 47 + [work]:
        multiprocessing.get_context("fork").Process(target=target).start()
    start(*[in_recursion] * 100)
    for_lock()


def undumpable():
    if os.geteuid() == 0:
        os.setuid(65534)
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
    if os.fork() == 0:
        for_sleep()
    for_lock()


# Ends


def fail():
    raise ValueError("a value of the job's")  # at raise


def exception():
    try:
        {}["first"]
    except KeyError:
        fail()  # at fail


def exception_with_a_silent_hook():
    sys.excepthook = lambda *_: None
    threading.Thread(target=for_lock).start()
    fail()


def survives():
    try:
        fail()
    except ValueError:
        logging.exception("it goes on")
    ctypes.pythonapi.PyRun_SimpleString(b"1 / 0")
    sys.exit(3)


def leaves():
    os._exit(4)  # at _exit


def segfault():
    faulthandler.enable()
    sys.stdin.read()
    ctypes.string_at(0)  # at segfault


def trains():
    while True:
        execute()
        time.sleep(0.05)  # at step


if __name__ == "__main__":
    assert libnrt.nrt_init(1, b"framework", b"fal") == 0
    execute()
    globals()[sys.argv[2]]()
