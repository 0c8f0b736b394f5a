# SPDX-License-Identifier: Apache-2.0
"""As much of systemd as the daemon talks to: socket activation, notifications and the fd store."""

import fcntl
import os
import socket
import subprocess
import sys
import threading

from harness import Daemon

# Moves the descriptors to 3 and up, and becomes the daemon.
LAUNCHER = """
import os, sys
fds = list(map(int, sys.argv[1].split()))
for target, fd in enumerate(fds, 3):
    os.dup2(fd, target)
    os.close(fd)
os.execve(sys.argv[2], sys.argv[2:], {**os.environ, "LISTEN_PID": str(os.getpid()), "LISTEN_FDS": str(len(fds))})
"""
BARRIER = b"SUPERVISOR=caught up"


class Supervised(Daemon):
    def __init__(self, folder, environment=(), **settings):
        super().__init__(folder, **settings)
        self.environment = {**os.environ, "NOTIFY_SOCKET": str(folder / "notify"), **dict(environment)}
        self.stored = {}
        self.messages = []
        self.caught_up = threading.Semaphore(0)
        self.listeners = [self.bind(name, socket.SOCK_STREAM) for name in ("client.sock", "producer.sock")]
        for listener in self.listeners:
            listener.listen(1024)
        self.notify = self.bind("notify", socket.SOCK_DGRAM)
        self.thread = threading.Thread(target=self.listen, daemon=True)
        self.thread.start()

    def bind(self, name, kind):
        bound = socket.socket(socket.AF_UNIX, kind)
        bound.bind(str(self.folder / name))
        return bound

    def listen(self):
        while (received := socket.recv_fds(self.notify, 4096, 1))[0]:
            message, fds = received[:2]
            fields = dict(line.split("=", 1) for line in message.decode().splitlines())
            if "FDSTORE" in fields:
                assert fields["FDNAME"] not in self.stored
                self.stored[fields["FDNAME"]] = fds[0]
            elif "FDSTOREREMOVE" in fields and fields["FDNAME"] in self.stored:
                self.discard(fields["FDNAME"], self.stored.pop(fields["FDNAME"]))
            elif message == BARRIER:
                self.caught_up.release()
            else:
                self.messages.append(message.decode())

    def discard(self, name, fd):
        os.close(fd)

    def tell_self(self, message):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message, str(self.folder / "notify"))

    def catch_up(self):
        self.tell_self(BARRIER)
        self.caught_up.acquire()

    def start(self):
        self.catch_up()
        names = ["socket"] * len(self.listeners) + list(self.stored)
        fds = [
            fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3 + len(names)) for fd in self.listeners + list(self.stored.values())
        ]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", LAUNCHER, " ".join(map(str, fds)), *self.command],
                env={**self.environment, "LISTEN_FDNAMES": ":".join(names)},
                pass_fds=fds,
                stderr=log,
            )
        for fd in fds:
            os.close(fd)
        self.status()
        return self

    def close(self):
        try:
            self.stop()
        finally:
            self.tell_self(b"")
            self.thread.join()
            for name, fd in self.stored.items():
                self.discard(name, fd)
            for bound in *self.listeners, self.notify:
                bound.close()
