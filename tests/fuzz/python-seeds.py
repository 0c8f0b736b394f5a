# SPDX-License-Identifier: Apache-2.0
"""python-seeds.py FOLDER: writes the memory of a few tiny Pythons, each with a thread and an uncaught exception.

Chance would never find one. The numbers are those of client/relay/stacks/python-layout.c.
"""

import struct
import sys
from pathlib import Path

CODE_TYPE, STRING_TYPE = 1, 2
# Where 3.14 says the offsets are, and offsets that are those of 3.12.
PUBLISHED = {40: 40, 120: 384, 72: 72, 104: 352, 192: 8, 216: 136, 208: 56, 256: 8, 264: 0, 272: 56, 288: 70}
PUBLISHED.update({328: 120, 320: 112, 352: 68, 344: 136, 384: 192})


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def gnu_hash(name):
    return sum(byte * 33**at for at, byte in enumerate(reversed(name))) + 5381 * 33 ** len(name) & 0xFFFFFFFF


class Image(bytearray):
    def add(self, members=None, tail=b""):
        """An object of 64-bit members, by their offsets. Returns its address."""
        address, members = len(self), members or {}
        self += bytes(max(members, default=-8) + 8) + tail
        for offset, value in sorted(members.items()):
            struct.pack_into("<Q", self, address + offset, value)
        self += bytes(-len(self) % 8)
        return address

    def export(self, symbols):
        """Fills in the ELF header, with all symbols in one chain."""
        names = [name.encode() for name in symbols]
        strings = self.add(tail=b"".join(name.ljust(32, b"\0") for name in names))
        rows = [struct.pack("<IHHQQ", 32 * at, 0, 1, value, 0) for at, value in enumerate(symbols.values())]
        table = self.add(tail=bytes(24) + b"".join(rows))
        chain = [gnu_hash(name) & ~1 | (name == names[-1]) for name in names]
        hashes = self.add(tail=struct.pack(f"<{5 + len(chain)}I", 1, 1, 0, 0, 1, *chain))
        dynamic = self.add(tail=words(5, strings, 6, table, 0x6FFFFEF5, hashes, 0, 0))
        self[:64] = b"\x7fELF\2".ljust(32, b"\0") + words(self.add({0: 2, 16: dynamic}), 0, 0, 1)


def make(minor):
    image, old = Image(64), minor < 11

    def string(text):
        width, state, data = (1, 0x64, 48 if old else 40) if text.isascii() else (4, 0x30, 72 if old else 56)
        members = {8: STRING_TYPE, 16: len(text), 32: state, data - 8: state if data == 40 else 0}
        return image.add(members, text.encode("ascii" if width == 1 else "utf-32-le"))

    name, file = string("step"), string("/données/" + "x" * 100)
    lines = image.add({16: 12, 24: 0}, b"\xe8\x42\x01\xd9\0\0\xf1\x03\0\0\0\xff")
    if old:
        code = image.add({8: CODE_TYPE, 40: 7, 104: file, 112: name, 120: lines})
        frame = frame_object = image.add({32: code, 96: 4, 104: 4})
    else:
        code = image.add({8: CODE_TYPE, 16: 99, 68: 7, 112: file, 120: name, 136: lines, 184: 0})
        frame = image.add({0: code, 56: code + 200, 64: 0})
        frame_object = image.add({24: frame})
    entry = string("last_traceback"), image.add({24: frame_object, 32: 4})
    keys = image.add({8: 8, 32: 1, 48: 0} if old else {9: 259, 24: 1, 32: 0}, words(*entry))
    modules = image.add({32: keys})
    thread = image.add({24: frame, 56: image.add({0: frame}) if minor == 12 else frame, 176: 0})
    interpreter = image.add({8: thread, 872: modules} if old else {72: thread, 352: modules, 384: 0})
    cookie = int.from_bytes(b"xdebugpy", "little")
    runtime = image.add({40: interpreter} if old else {0: cookie, 48: interpreter, **PUBLISHED})
    symbols = {"PyCode_Type": CODE_TYPE, "PyUnicode_Type": STRING_TYPE, "_PyRuntime": runtime, "PyModule_Create2": 1}
    version = {9: "PyFrame_GetBack", 10: "Py_NewRef"}.get(minor, "Py_Version")
    image.export({**symbols, version: image.add({0: 0x030000F0 | minor << 16})})
    return bytes([minor, 255]) + image


for minor in 9, 10, 12, 14:
    Path(sys.argv[1], f"3.{minor}").write_bytes(make(minor))
