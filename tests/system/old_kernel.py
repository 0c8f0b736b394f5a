# SPDX-License-Identifier: Apache-2.0
"""For `preexec_fn`: a seccomp filter under which PIDFD_GET_INFO fails, as it does before Linux 6.13."""

import ctypes
import errno
import platform
import struct

IOCTL = {"x86_64": 16, "aarch64": 29}[platform.machine()]
PIDFD_GET_INFO = 0xC040FF0B
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
NO_NEW_PRIVS, SECCOMP, FILTER = 38, 22, 2


def without_pidfd_info():
    steps = [
        (LOAD, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, 3, IOCTL),
        (LOAD, 0, 0, 24),
        (JUMP_IF_EQUAL, 0, 1, PIDFD_GET_INFO),
        (RETURN, 0, 0, 0x50000 | errno.ENOTTY),
        (RETURN, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc, word = ctypes.CDLL(None), ctypes.c_ulong
    assert libc.prctl(NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) == 0
    assert libc.prctl(SECCOMP, word(FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
