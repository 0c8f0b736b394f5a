# SPDX-License-Identifier: Apache-2.0
"""It takes hundreds of simulated jobs to fill a watcher's queue."""

import json
from pathlib import Path

from test_watch import QUICK, events, hang  # noqa: F401


def test_a_slow_watcher_holds_nothing_up_and_is_told_what_it_lost(start_daemon, hang):  # noqa: F811
    daemon = start_daemon(ProgressTimeout="1h", **QUICK)
    # JSON takes six bytes for each of these.
    wordy = {"KUBERNETES_SERVICE_HOST": "x", "POD_NAME": "\1" * 250, "POD_NAMESPACE": "\1" * 60}
    # More than the socket, the queue and a reply in the making can hold.
    flood = 2 * min(int(Path("/proc/sys/net/core/wmem_max").read_text()), 2**19) + 2**19 + 2**17
    with daemon.connect() as slow, daemon.connect() as quick:
        assert slow.ask("watch") == quick.ask("watch") == {"event": "listed"}
        heard = []

        def hear(job_id, event):
            while not any((each["job_id"], each["event"]) == (job_id, event) for each in heard):
                heard.append(quick.receive())

        while len(json.dumps(heard, separators=",:")) < flood:
            names = [f"{len(heard)}-{number}" + "\1" * 110 for number in range(40)]
            jobs = [hang(name, **wordy) for name in names]
            for name, each in zip(names, jobs):
                hear(name, "open"), each.end()
            for name in names:
                hear(name, "close")
        hang("last"), hear("last", "open")

        got = []
        while (message := slow.receive())["event"] != "lost":
            got.append(message)
        assert got == heard[: len(got)] and len(got) + message["count"] == len(heard)
        assert events([slow.receive(), slow.receive()]) == [("open", "last", None), ("listed", None, None)]
