# SPDX-License-Identifier: Apache-2.0
"""A program that the relay cannot trace runs as it would without it."""

import subprocess

import pytest
from harness import CTL
from libcs import Job


def run(*command):
    return subprocess.run([CTL, "run", "--", *command], capture_output=True, text=True)


@pytest.mark.parametrize("bind_now", ["", "1"])
@pytest.mark.parametrize("libc", ["2.17", "2.28", "musl"])
def test_a_program_with_another_libc_runs_and_is_told_why_it_is_untraced(folder, daemon, monkeypatch, libc, bind_now):
    job = Job(folder / "job", libc)
    monkeypatch.setenv("LD_BIND_NOW", bind_now)

    result = run(*job.command)

    assert (result.returncode, result.stdout) == (0, Job.OUTPUT)
    (line,) = result.stderr.splitlines()
    assert "needs glibc 2.34" in line and daemon.states() == []


def test_a_32_bit_program_runs(folder, daemon):
    source = "void exit(int); void _start(void) { exit(7); }"
    command = "gcc", "-m32", "-nostdlib", "-o", folder / "program", "-xc", "-", "-xnone", "/usr/lib32/libc.so.6"
    subprocess.run(command, input=source, text=True, check=True)

    assert run(folder / "program").returncode == 7
