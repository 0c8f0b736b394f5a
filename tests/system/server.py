# SPDX-License-Identifier: Apache-2.0
"""A simulated inference server, whose every request is chosen by the test. Times are milliseconds."""

import zlib

from ranks import Rank, snapshot
from script import BASE


class Server(Rank):
    def __init__(self, rank=0, base=BASE, **origin):
        super().__init__(rank, base, **origin)
        self.names = {}

    def add(self, name, phase, ms, tracking_id=None, /, **data):
        if "model_id" in data:
            data["model_name"] = self.names[data["model_id"]]
        return super().add(name, phase, ms, tracking_id, **data)

    def request(self, model, compute=20, copy=3, load=0, idle=5):
        self.names[model_id := zlib.crc32(model.encode())] = model
        self.now += idle
        for call, ms in ("nrt_load", load), ("nrt_tensor_write", copy):
            if ms:
                self.call(call, self.now, self.now + ms)
                self.now += ms
        self.execute(self.now, self.now + compute, self.now + compute, model_id)
        return self

    def serve(self, count, model, **times):
        """A time may be a function of the request's number."""
        for number in range(count):
            self.request(model, **{key: ms(number) if callable(ms) else ms for key, ms in times.items()})
        return self


def save(path, *servers):
    path.write_bytes(snapshot(servers))
    return path
