# SPDX-License-Identifier: Apache-2.0
"""Writes the sparse history of a simulated fleet, in the documented format.

    python3 fleet_history.py FOLDER HOSTS DAYS [CORES [HOSTS_PER_JOB]]

Each host begins a job every three hours, with a process for each core. Each of those has a few roll-ups."""

import json
import struct
import sys
import time
from pathlib import Path

NIGHT = 1798156800  # 2026-12-25 00:00 UTC
JOBS_PER_DAY, STEPS = 8, 6000
MASK = 2**64 - 1


def process_key(origin):
    """SipHash-1-3 with a key of zeros, cut to 53 bits."""
    data = "{host}/{boot}/{producer}/{pid}".format(**origin).encode()
    a, b, c, d = 0x736F6D6570736575, 0x646F72616E646F6D, 0x6C7967656E657261, 0x7465646279746573
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    words = struct.unpack(f"<{len(padded) // 8}Q", padded)
    for index, word in enumerate((*words, 0, 0, 0)):
        c ^= 0xFF if index == len(words) else 0
        d ^= word
        a, c = (a + b) & MASK, (c + d) & MASK
        b, d = (b << 13 & MASK | b >> 51) ^ a, (d << 16 & MASK | d >> 48) ^ c
        a, c = ((a << 32 & MASK | a >> 32) + d) & MASK, (c + b) & MASK
        b, d = (b << 17 & MASK | b >> 47) ^ c, (d << 21 & MASK | d >> 43) ^ a
        a, c = a ^ word, c << 32 & MASK | c >> 32
    return (a ^ b ^ c ^ d) >> 11


def write_frame(path, lines):
    """A zstd frame of raw blocks."""
    text, size = "".join(lines).encode(), 2**17
    blocks = [text[at : at + size] for at in range(0, len(text), size)]
    heads = [(len(block) << 3 | (block is blocks[-1])).to_bytes(3, "little") for block in blocks]
    path.write_bytes(b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(head + block for head, block in zip(heads, blocks)))


def rollups(origin, start, minutes, late_us, step_us):
    label = f'{process_key(origin)},"{origin["job_id"]}",{origin["rank"]},0,0,"m",1'
    parts = step_us - 8000 - late_us, 0, 7000 + late_us, 100, 0, 0, 0, 0, 900
    count, device = 60 * 10**6 // step_us, step_us - 1000
    sums, one = ",".join(str(count * us) for us in (device, device, device, *parts)), ",".join(map(str, parts))
    return [
        f'{label},{at},60,{count},0,{sums},369*{count},"",0,{at * 10**9},1,{device}000,{device}000,0,0,1000,{one}\n'
        for at in range(start, start + 60 * minutes, 60)
    ]


def write_day(folder, host, day, cores, hosts_per_job, minutes, slow, jobs):
    path = folder / f"host=h{host}" / time.strftime("date=%Y-%m-%d", time.gmtime(NIGHT + 86400 * day))
    path.mkdir(parents=True)
    processes = []
    for turn in range(day * jobs, (day + 1) * jobs):
        start, job_id, rows = NIGHT + 86400 * turn // jobs, f"j{turn}-{host // hosts_per_job}", []
        for core in range(cores):
            rank = host % hosts_per_job * cores + core
            origin = {"host": f"h{host}", "boot": "b", "producer": turn * cores + core + 1, "pid": core + 1}
            origin |= {"job_id": job_id, "rank": rank, "process_state": "closed", "ended_ns": (start + 3000) * 10**9}
            processes.append(json.dumps(origin, separators=(",", ":")) + "\n")
            late_us, step_us = 2000 * (slow.get(job_id) == rank), 12000 if job_id in slow else 10000
            rows += rollups(origin, start, minutes, late_us, step_us)
        write_frame(path / time.strftime("rollups-v1-%H00.csv.zst", time.gmtime(start)), rows)
    write_frame(path / "processes-v1-0000.jsonl.zst", processes)


def write_fleet(folder, hosts, days, cores=64, hosts_per_job=4, minutes=1, slow=None, jobs=JOBS_PER_DAY):
    """`slow` gives the straggler of some jobs, which are named jTURN-GROUP."""
    for host in range(hosts):
        for day in range(days):
            write_day(folder, host, day, cores, hosts_per_job, minutes, slow or {}, jobs)
    return folder


if __name__ == "__main__":
    write_fleet(Path(sys.argv[1]), *map(int, sys.argv[2:]))
