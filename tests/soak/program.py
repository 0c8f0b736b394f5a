# SPDX-License-Identifier: Apache-2.0
"""program.c's counterpart in Python: `program.py EXTENSION LEDGER STEP...`

It keeps changing what the relay reads of it, and stalls for long enough to be looked at.
"""

import atexit
import ctypes
import logging
import mmap
import multiprocessing
import os
import struct
import subprocess
import sys
import threading
import time

# Nobody looks at an untraced program.
STALL_SECONDS = 1.2 if "TRACED" in os.environ else 0.02

obey = ctypes.CDLL(sys.argv[1]).job_obey
with open(sys.argv[2], "r+b") as file:
    ledger = mmap.mmap(file.fileno(), 0)
certain = possible = 0
ending = threading.Event()
churners = []


def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\n")


def count(events=0, vouch=False):
    global certain, possible
    possible += events
    certain = possible if vouch else certain
    struct.pack_into("2q", ledger, 0, certain, possible)


def recurse(depth):
    """Through code that is freed at once, and through a generator."""
    return sum(eval(f"recurse({depth - 1})") for _ in "1") if depth else time.sleep(0.002) or 0


def churn(depth):
    while not ending.is_set():
        thread = threading.Thread(target=recurse, args=[depth])
        thread.start()
        thread.join()


def churn_children(_):
    while not ending.wait(0.02):
        if (child := os.fork()) == 0:
            recurse(3)
            os._exit(0)
        os.waitpid(child, 0)


def start(function, number):
    churners.append(threading.Thread(target=function, args=[number], daemon=True))
    churners[-1].start()


def linger(depth):
    while True:
        recurse(depth)


def stall(_=0, now=time.monotonic, sleep=time.sleep, seconds=STALL_SECONDS):
    """It needs no global, since it also runs after the interpreter has cleared those."""
    end = now() + seconds
    while now() < end:
        sleep(0.05)


def stall_with_descriptors(_):
    """The lowest free number must stay the same."""
    numbers, end = set(), time.monotonic() + STALL_SECONDS
    while time.monotonic() < end:
        numbers.add(fd := os.dup(0))
        os.close(fd)
        time.sleep(0.0005)
    say("descriptors", numbers)


def stall_in_worker(method):
    """A spawned worker would run this file again, so that is a bare Python."""
    if method:
        say("spawned", subprocess.call([sys.executable, "-Sc", f"import time; time.sleep({STALL_SECONDS})"]))
        return
    worker = multiprocessing.get_context("fork").Process(target=stall)
    worker.start()
    worker.join()
    say("forked", worker.exitcode)


class Straggler:
    __del__ = stall


def stall_in_shutdown(when):
    """Before the interpreter's end, within it, or after it."""
    if when == 0:
        atexit.register(stall)
    elif when == 1:
        sys.modules["os"].straggler = Straggler()
    else:
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(int(STALL_SECONDS * 1e6)), None)


def fail(depth):
    return fail(depth - 1) if depth else 1 / 0


def log_failure(depth):
    try:
        fail(depth)
    except ZeroDivisionError:
        logging.exception("it goes on")


def close(_):
    count(vouch=True)
    obey(b"close")


def wind_down(vouch):
    """CPython itself may crash if a thread starts during its end."""
    ending.set()
    for thread in churners:
        thread.join()
    count(vouch=vouch)


STEPS = {
    "init": lambda _: say("init", obey(b"init")),
    "close": close,
    "execute": lambda number: count(obey(b"execute %d 0" % number)),
    "threads": lambda depth: start(churn, depth),
    "forks": lambda _: start(churn_children, 0),
    "linger": lambda depth: threading.Thread(target=linger, args=[depth], daemon=True).start(),
    "log": log_failure,
    "stall": stall,
    "descriptors": stall_with_descriptors,
    "worker": stall_in_worker,
    "shutdown": stall_in_shutdown,
    "wind_down": wind_down,
    "raise": fail,
    "exit": sys.exit,
    "_exit": os._exit,
    "exec": lambda _: os.execv("/bin/echo", ["echo", "replaced"]),
    "kill": lambda number: os.kill(os.getpid(), number),
}

for step in sys.argv[3:]:
    word, _, argument = step.partition(":")
    STEPS[word](int(argument or 0))
