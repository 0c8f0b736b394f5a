# SPDX-License-Identifier: Apache-2.0
"""Version 1 of the handshake and the layout, written without the product's code: a producer that may misbehave."""

import mmap
import os
import socket
import struct

from harness import PATIENCE

MAGIC = b"nt-trace"
CONTROLS, NAMES, SLOTS = 4096, 65536, 1088 * 1024


def hello(cores=1, slots=1024, *, magic=MAGIC, version=1, name=b"raw", tag=b"", first_core=-1, source=0, flags=0):
    geometry = cores, slots, 1024, 0
    return struct.pack("<8sII4IiI56x32s128s", magic, version, source, *geometry, first_core, flags, name, tag)


class RawProducer:
    def __init__(self, folder, message=None, offer=None, slots=1024, **keys):
        self.slots = slots
        self.fd = self.memory = None
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(folder / "producer.sock"))
        socket.send_fds(self.socket, [message or hello(slots=slots, **keys)], [] if offer is None else [offer])
        welcome, fds, _, _ = socket.recv_fds(self.socket, 16, 1)
        magic, version, self.error = struct.unpack("<8sII", welcome)
        assert (magic, version) == (MAGIC, 1)
        if fds:
            self.fd = fds[0]
            self.memory = mmap.mmap(self.fd, 0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
        if self.memory:
            self.memory.close()
            os.close(self.fd)

    def write(self, record, tag=0, core=0):
        (ticket,) = struct.unpack_from("<Q", self.memory, CONTROLS + 128 * core)
        slot = SLOTS + 128 * (core * self.slots + ticket % self.slots)
        struct.pack_into("<Q112sQ", self.memory, slot, 2 * ticket + 2, record, tag)
        struct.pack_into("<Q", self.memory, CONTROLS + 128 * core, ticket + 1)
