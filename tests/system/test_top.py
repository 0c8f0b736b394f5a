# SPDX-License-Identifier: Apache-2.0
"""nrt-tracectl top, in a real terminal."""

import os
import signal
import subprocess

import pytest
from harness import CTL, ctl, wait_for
from script import one_step


@pytest.fixture
def tmux(folder, cleanup):
    def call(*arguments):
        return subprocess.check_output(["tmux", "-f", os.devnull, "-S", folder / "tmux", *arguments], text=True)

    call("new-session", "-d", "-x", "90", "-y", "8", "bash --norc")
    cleanup.callback(call, "kill-server")
    return call


@pytest.mark.parametrize("way_out", ["q", "C-c", "C-z", "SIGTERM", "the daemon's end"])
def test_it_shows_each_core_and_restores_the_terminal(daemon, start_producer, tmux, folder, way_out):
    def shows(text):
        return wait_for(lambda: text in tmux("capture-pane", "-p"), text)

    def modes():
        terminal, *flags = tmux("display", "-p", "#{pane_tty} #{alternate_on} #{cursor_flag} #{wrap_flag}").split()
        return flags, " -echo " in subprocess.check_output(["stty", "-a", "-F", terminal], text=True)

    producers = [one_step().write(start_producer()) for _ in range(7)]
    tmux("send-keys", f"sh -c 'echo $$ >{folder}/pid; exec {CTL} top --interval 50ms'; sleep 600", "Enter")
    shows("7 processes, 7 cores"), shows(f"{producers[0].pid}  driver"), shows("4.00 KiB")
    assert modes() == (["1", "0", "0"], True)
    tmux("send-keys", "Down"), shows(f"{producers[5].pid}  driver")

    if way_out == "SIGTERM":
        os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
    elif way_out == "the daemon's end":
        daemon.stop()
    else:
        tmux("send-keys", way_out)
    wait_for(lambda: modes()[0] == ["0", "1", "1"])
    # After Ctrl-C the shell is back at its prompt, with modes of its own.
    wait_for(lambda: way_out == "C-c" or not modes()[1])


def test_rates_are_those_of_the_interval(daemon, cleanup):
    job = cleanup.enter_context(subprocess.Popen([CTL, "simulate", "--processes=1", "--duration=10min"]))
    cleanup.callback(job.terminate)

    def is_busy():
        frame = ctl("top", "--interval", "500ms").stdout.decode()
        return "[||" in frame and " ms " in frame and "\033" not in frame

    wait_for(is_busy)
