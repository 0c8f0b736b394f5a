# SPDX-License-Identifier: Apache-2.0
"""job.c as a Python process: `job.py EXTENSION`. A command that names a libnrt function goes by ctypes."""

import ctypes
import sys

extension = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
libnrt = ctypes.CDLL("libnrt.so.1", ctypes.RTLD_LOCAL)

for line in sys.stdin:
    if line.startswith("nrt_"):
        name = line.strip()
        result = getattr(libnrt, name)(*((1, b"framework", b"fal") if name == "nrt_init" else ()))
    else:
        result = extension.job_obey(line.encode())
    print(result, flush=True)
