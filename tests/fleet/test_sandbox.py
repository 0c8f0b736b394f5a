# SPDX-License-Identifier: Apache-2.0
"""The daemon with /proc as its unit has systemd mount it. tests/vm has systemd itself."""

import json
import re
from pathlib import Path

from harness import BUILD, Daemon, ctl, wait_for


def test_the_daemon_knows_the_boot_and_sees_another_users_process_die(folder, cleanup, start_producer):
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", (BUILD / "systemd/nrt-traced.service").read_text()))
    options = f"hidepid={unit['ProtectProc']}" + (",subset=pid" if unit.get("ProcSubset") == "pid" else "")
    enter = f'mount -t proc -o {options} proc /proc && exec setpriv --reuid=65532 --regid=65532 --clear-groups "$@"'
    folder.chmod(0o777)
    daemon = Daemon(folder)
    daemon.command = ["unshare", "--mount", "sh", "-c", enter, "sh", *daemon.command]
    cleanup.callback(daemon.stop)
    daemon.start()
    (producer := start_producer()).emit(1)

    (process,) = json.loads(ctl("snapshot", "--brief").stdout)["processes"]
    assert process["boot"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
    assert daemon.states() == ["live"]
    producer.kill()
    wait_for(lambda: daemon.states() == ["exited"])
