# SPDX-License-Identifier: Apache-2.0
"""Builds for the systems that Neuron hosts run, as nearly as Debian can stand in for them."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, SOURCE
from libcs import compiler_for, glibc


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def build_relay(folder, version):
    folder.mkdir()
    run(SOURCE / "configure", cwd=folder)
    compiler = " ".join(compiler_for(version)) + " -idirafter /usr/include"
    assert run(*compiler.split(), "-E", "-", input="#include <stdio.h>\n__GLIBC_MINOR__").split()[-1] == version[2:]
    run("make", f"-j{os.cpu_count()}", f"CC={compiler}", "libnrt-trace-relay.la", cwd=folder)
    return folder / ".libs/libnrt-trace-relay.so"


@pytest.mark.parametrize("built_against", ["this system's", "2.34", "2.39"])
def test_the_relay_traces_a_job_under_glibc_2_34(folder, daemon, built_against):
    relay = BUILD / ".libs/libnrt-trace-relay.so"
    if built_against[0].isdigit():
        relay = build_relay(folder / "build", built_against)
    oldest = glibc("2.34") / "lib64"
    loader = oldest / "ld-linux-x86-64.so.2", "--library-path", oldest, "--preload", relay

    run(SOURCE / "tools/check-relay", relay)
    answers = run(*loader, BUILD / "tests/libnrt/job", input="init\nexecute 3\nclose\n").split()

    assert f"{oldest}/libc.so.6" in run(*loader, "--list", BUILD / "tests/libnrt/job")
    assert len(daemon.fetch()) == int(answers[1]) > 0


def test_the_rpm_builds_without_uthash(folder):
    run("make", "-s", "-C", BUILD, "dist")
    tarball = BUILD / run("make", "-s", "-C", BUILD, "print-tarball").strip()
    macros = {"_topdir": folder, "_unitdir": "/usr/lib/systemd/system", "_sysusersdir": "/usr/lib/sysusers.d"}
    macros |= {f"systemd_{name}": "true" for name in ("post", "preun", "postun_with_restart")}
    # An overlay's whiteouts take the headers away.
    hide = "mkdir upper work; for name in uthash.h utlist.h; do mknod upper/$name c 0 0; done"
    hide += '; mount -t overlay -o lowerdir=/usr/include,upperdir=upper,workdir=work overlay /usr/include; exec "$@"'
    rpmbuild = "rpmbuild", "-tb", "--nodeps", *(f"--define={name} {value}" for name, value in macros.items()), tarball

    assert "checking for uthash.h... no" in run("unshare", "--mount", "sh", "-ec", hide, "sh", *rpmbuild, cwd=folder)

    (package,) = [path for path in Path(folder).glob("RPMS/*/*.rpm") if re.match(r"nrt-trace-\d", path.name)]
    names = {Path(path).name for path in run("rpm", "--query", "--list", package).split()}
    assert {"epilog", "spank.c", "50-nrt-trace.fstab", "libnrt-trace-hooks.so"} <= names
