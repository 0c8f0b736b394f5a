# SPDX-License-Identifier: Apache-2.0
"""A small trace whose every figure can be worked out on paper. Times are nanoseconds after BASE."""

import struct

from harness import INSTANT, START, STOP, record

BASE = 1790000000000000000
DEVICE = 5000000  # the device's clock at BASE
MODEL = 605291374318702  # file.neff
WEIGHTS = 6


class Script:
    """The records of one core, in ring order."""

    def __init__(self, nc=0, base=BASE):
        self.nc = nc
        self.base = base
        self.records = []

    def add(self, name, phase, time_ns, data=b"", tracking_id=None, thread=1):
        id = len(self.records) + 1
        keys = {"nc": self.nc, "id": id, "tracking_id": tracking_id, "thread": thread, "data": data}
        self.records.append(record(name, phase, time_ns=self.base + time_ns, **keys))
        return id

    def host(self, name, start, stop, data=b"", result=b"", thread=1):
        self.add(name, STOP, stop, result, self.add(name, START, start, data, thread=thread), thread)

    def device(self, name, start, stop, data, seen_at):
        """The host hears of device spans late, so the records' own times are no guide."""
        id = self.add(name, START, seen_at, data(DEVICE + start))
        if stop is not None:
            self.add(name, STOP, seen_at, struct.pack("<Q", DEVICE + stop), id)

    def execution(self, exec_id, physical_core, start, stop, seen_at):
        self.device(
            "nc_exec_running", start, stop, lambda t: struct.pack("<IIQ8xQ", physical_core, exec_id, t, MODEL), seen_at
        )

    def collective(self, exec_id, op_id, start, stop, seen_at):
        self.device("cc_running", start, stop, lambda t: struct.pack("<III4xQ", 0, op_id, exec_id, t), seen_at)

    def sync(self, exec_id, at):
        self.add("timestamp_sync_point", INSTANT, at, struct.pack("<3Q", exec_id, DEVICE + at, self.base + at))

    def write(self, producer):
        producer.intern("file.neff")
        assert producer.write(*self.records) == 0
        return producer


def one_step(slowdown=0):
    """
    0-1000 allocates 4096 bytes; 1000-3000 copies 100 in; 3000-9000 is nrt_execute, which waits from 3500 to 8500;
    the two physical cores run 4000-7000 and 5000-8000, with a collective at 6000-6500; 9500-10000 copies 30 out.
    `slowdown` lengthens the second core's run, and delays all that follows.
    """
    script, model, late = Script(), struct.pack("<Q", MODEL), slowdown
    script.host(
        "nrt_dma_mem_alloc", 0, 1000, struct.pack("<II?", 0, WEIGHTS, True), struct.pack("<5Q", 4096, 0, 0, 4096, 4096)
    )
    script.host("dmem_buf_copyin", 1000, 3000, struct.pack("<20xI", 100))
    call = script.add("nrt_execute", START, 3000, model)
    script.host("kbl_exec_wait", 3500, 8500 + late, struct.pack("<QQ", 7, MODEL))
    script.execution(7, 0, 4000, 7000, 8600 + late)
    script.execution(7, 1, 5000, 8000 + late, 8600 + late)
    script.collective(7, 3, 6000, 6500, 8600 + late)
    script.sync(7, 8700 + late)
    script.add("nrt_execute", STOP, 9000 + late, tracking_id=call)
    script.host("dmem_buf_copyout", 9500 + late, 10000 + late, struct.pack("<20xI", 30))
    return script
