# SPDX-License-Identifier: Apache-2.0
"""What deploy/ and the packages rest on, as far as it can be tried without a scheduler. tests/fleet has the rest."""

import os
import re
import subprocess

import pytest
from harness import DAEMON, SOURCE, Daemon


def test_the_producers_socket_can_have_a_folder_of_its_own(folder, cleanup, start_producer):
    shared = folder / "for/jobs"
    daemon = Daemon(folder)
    daemon.command += ["--producer-dir", shared]
    cleanup.callback(daemon.stop)
    daemon.start()

    start_producer(env={**os.environ, "NRT_TRACE_DIR": shared}).emit(3)

    assert len(daemon.fetch()) == 3
    assert os.listdir(shared) == ["producer.sock"] and not (folder / "producer.sock").exists()
    second = [DAEMON, "--config", os.devnull, "--runtime-dir", folder / "other", "--producer-dir", shared]
    assert b"already running" in subprocess.run(second, capture_output=True).stderr
    assert subprocess.run([DAEMON, "--producer-dir="], capture_output=True).returncode == 2


def test_the_packages_settings_are_valid(folder):
    with (folder / "packaged.conf").open("w") as file:
        subprocess.run(["sed", "-f", "packaged.sed", "nrt-traced.conf"], cwd=SOURCE / "systemd", stdout=file)

    assert "\nSpoolDirectory=/var/lib/nrt-trace\nSpoolEvents=no\n" in (folder / "packaged.conf").read_text()
    subprocess.run([DAEMON, "--check", "--config", folder / "packaged.conf"], check=True)


@pytest.mark.parametrize(
    "path, pattern",
    [
        ("debian/changelog", r"\Anrt-trace \((.*?)\)"),
        ("rpm/nrt-trace.spec", r"Version: +(.*)"),
        ("deploy/helm/nrt-trace/Chart.yaml", r"\n(?:appV|v)ersion: (.*)"),
        ("docs/how-to/kubernetes.md", r"/nrt-trace:([\d.]+)"),
    ],
)
def test_each_file_has_this_version(path, pattern):
    version = subprocess.check_output([DAEMON, "--version"], text=True).split()[1]

    assert set(re.findall(pattern, (SOURCE / path).read_text())) == {version}


def test_the_charts_settings_are_valid():
    block = (SOURCE / "deploy/helm/nrt-trace/values.yaml").read_text().split("\nsettings:")[1].split("\n\n")[0]
    flags = [f"--set={key}={value}" for key, value in re.findall(r'(?m)^  (\w+): "?([^"\n]*)', block)]

    assert flags and subprocess.run([DAEMON, "--check", "--config", os.devnull, *flags]).returncode == 0
