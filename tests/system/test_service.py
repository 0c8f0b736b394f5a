# SPDX-License-Identifier: Apache-2.0
"""Life as a service: systemd, restarts and settings."""

import re
import signal
import socket
import stat
import subprocess
import time

import pytest
from harness import BUILD, DAEMON, SOURCE, Daemon, free_port, ids, wait_for
from supervisor import Supervised


@pytest.fixture
def supervise(folder, cleanup):
    def start(**settings):
        daemon = Supervised(folder, **settings)
        cleanup.callback(daemon.close)
        return daemon.start()

    return start


def test_socket_activation(folder, cleanup, start_producer):
    daemon = Daemon(folder)
    listen = [f"--listen={folder}/{name}.sock" for name in ("producer", "client")]
    daemon.command = [
        "systemd-socket-activate",
        *listen,
        DAEMON,
        "--config=/dev/null",
        f"--runtime-dir={folder}/unused",
    ]
    cleanup.callback(daemon.stop)
    daemon.start()
    start_producer().emit(2)
    assert ids(daemon.fetch()) == [1, 2]
    assert b"already running" in subprocess.run(Daemon(folder).command, capture_output=True).stderr
    daemon.stop()
    assert (folder / "client.sock").exists() and not (folder / "unused").exists()


def test_readiness_watchdog_reload_and_stop_are_announced(supervise):
    daemon = supervise(environment={"WATCHDOG_USEC": "60000"})
    wait_for(lambda: daemon.messages.count("WATCHDOG=1") >= 3)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.messages.count("READY=1") == 2)
    daemon.stop()
    daemon.catch_up()
    assert [m for m in daemon.messages if m != "WATCHDOG=1"] == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_without_systemd_live_producers_bring_back_their_unread_events(daemon, start_producer, end):
    producer = start_producer()
    producer.emit(5)
    assert len(daemon.fetch(max_events_per_nc=2)) == daemon.cursor()["read"] == 2
    getattr(daemon, end)()
    producer.emit(1)
    daemon.start()
    wait_for(lambda: daemon.states() == ["live"])
    assert ids(daemon.fetch()) == [3, 4, 5, 6]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_the_fd_store_brings_back_the_dead_and_the_cursors(supervise, start_producer, end):
    daemon = supervise()
    dead, dying, live = start_producer(), start_producer(), start_producer()
    for producer in dead, dying, live:
        producer.emit(4)
    dead.kill()
    daemon.fetch(max_events_per_nc=1), daemon.fetch(cursor="a", max_events_per_nc=3)
    assert daemon.cursor("a")["read"] == 9
    getattr(daemon, end)()
    dying.emit(1), dying.kill()
    daemon.start()
    wait_for(lambda: daemon.states() == ["exited", "exited", "live"])
    assert ids(daemon.fetch()) == [2, 3, 4] + [2, 3, 4, 5] + [2, 3, 4]
    assert ids(daemon.fetch(cursor="a")) == [4, 4, 5, 4]


def test_an_evicted_producer_leaves_the_fd_store_and_stays_counted(supervise, start_producer):
    daemon = supervise(ProducersMax=2)
    for _ in range(5):
        producer = start_producer()
        producer.emit(10), producer.exit()
    daemon.kill(), daemon.start()
    assert len(daemon.stored) == 1 + 2 * 2
    assert (daemon.cursor()["lost"], daemon.cursor()["unread"]) == (30, 20)


def test_with_no_producer_the_daemon_sleeps(start_daemon, start_producer, folder):
    daemon = start_daemon(DrainInterval="1ms", SpoolDirectory=folder / "spool", SpoolFileAge="1ms")
    producer = start_producer()
    producer.emit(1), producer.exit()
    wait_for(lambda: daemon.cursor("@spool")["read"])

    def has_slept():
        before = daemon.proc_status("voluntary_ctxt_switches")
        time.sleep(1.1)
        return daemon.proc_status("voluntary_ctxt_switches") == before

    wait_for(has_slept)


def test_anyone_may_produce_and_few_may_read(folder, cleanup):
    daemon = Daemon(folder / "a/b")
    daemon.log_path = folder / "log"
    cleanup.callback(daemon.stop)
    daemon.start(umask=0o077)
    modes = [
        stat.S_IMODE((folder / name).stat().st_mode) for name in ("a", "a/b", "a/b/producer.sock", "a/b/client.sock")
    ]
    assert modes[:3] == [0o755, 0o755, 0o666] and modes[3] in (0o600, 0o660)


def test_a_reload_takes_a_good_file_and_changes_nothing_for_a_bad_one(start_daemon, start_producer, folder):
    path = folder / "conf"
    path.write_text("ClientsMax=7\n")
    daemon = start_daemon(config=path)
    start_producer().emit(1)
    for text, words in ("\nDrainInterval=soon", f"{path}:3: DrainInterval"), (
        "SpoolDirectory=/dev/null/x",
        "SpoolDirectory",
    ):
        path.write_text(f"ClientsMax=8\n{text}\n")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: words in daemon.log())
        assert daemon.status()["settings"]["ClientsMax"] == 7

    path.write_text(f"SpoolDirectory={folder}/spool\nSpoolFileAge=1ms")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: list(folder.glob("spool/trace-*")))
    path.write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "@spool" not in [cursor["name"] for cursor in daemon.status()["cursors"]])


def test_a_reload_moves_the_metrics_listener_or_keeps_it(start_daemon, folder):
    port, path = free_port(), folder / "conf"
    path.write_text(f"MetricsListen={port}")
    daemon = start_daemon(config=path)
    path.write_text(f"MetricsListen=127.0.0.1:{port}")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.status()["settings"]["MetricsListen"] == f"127.0.0.1:{port}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        path.write_text(f"MetricsListen={taken.getsockname()[1]}")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "cannot listen" in daemon.log())
    with socket.create_connection(("127.0.0.1", port)) as scraper:
        scraper.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b" 200 " in scraper.recv(100)


def test_a_file_as_people_save_it(start_daemon, folder):
    (folder / "conf").write_bytes("\ufeff# café\r\n[Daemon]\r\n  ClientsMax = 7 \r\n\tMemoryMax=1.5G ; why".encode())
    settings = start_daemon(config=folder / "conf").status()["settings"]
    assert (settings["ClientsMax"], settings["MemoryMax"]) == (7, 3 * 2**29)


@pytest.mark.parametrize(
    "text, words",
    [
        (b"\nClientMax=1", b":2: there is no setting 'ClientMax'"),
        (b"ClientsMax", b":1: expected Key=Value"),
        (b"ClientsMax=0", b":1: ClientsMax runs from 1"),
        (b"MetricsListen=example.org:80", b":1: MetricsListen takes a port"),
        ("ClientsMax=1".encode("utf-16"), b"UTF-16"),
    ],
)
def test_a_bad_file_names_its_line(folder, text, words):
    (folder / "conf").write_bytes(text)
    result = subprocess.run([DAEMON, "--check", "--config", folder / "conf"], capture_output=True)
    assert result.returncode == 1 and words in result.stderr


def test_the_shipped_file_lists_every_default(start_daemon, folder):
    shipped = dict(re.findall(r"^#(\w+)=(.*)", (SOURCE / "systemd/nrt-traced.conf").read_text(), re.M))
    defaults = start_daemon().status()["settings"]
    (folder / "other").mkdir()
    assert (
        list(shipped) == list(defaults) and start_daemon(folder / "other", **shipped).status()["settings"] == defaults
    )


def test_the_units_are_valid_and_hardened(folder):
    service = folder / "nrt-traced.service"
    service.write_text(re.sub(r"=\S+/nrt-traced\b", f"={DAEMON}", (BUILD / "systemd/nrt-traced.service").read_text()))
    for unit in SOURCE.glob("systemd/*.socket"):
        (folder / unit.name).write_text(unit.read_text())
    verify = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", *folder.glob("nrt-traced*")],
        capture_output=True,
    )
    assert (verify.returncode, verify.stderr) == (0, b"")
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=true", service], text=True)
    assert float(re.search(r"exposure level for .*: ([\d.]+)", report)[1]) < 2.0
