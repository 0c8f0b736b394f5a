# SPDX-License-Identifier: Apache-2.0
"""Every name that a script can depend on, as the running product gives it."""

import json
import re
import subprocess

from harness import DAEMON, START, Producer, ctl, record, wait_for

# Their keys are data.
MAPS = {"host_calls", "device_memory_bytes"}


def flags_in(usage):
    return re.findall(r"(?m)^ +(?:-., )?(--[a-z-]+)", usage.decode())


def verbs():
    return re.findall(r"(?m)^  ([a-z-]+)  +[A-Z]", ctl("--help").stdout.decode())


def paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in MAPS:
                yield from paths(item, f"{path}.{key}")


def surface(daemon):
    ctl("simulate", "--scenario=hang", "--executions=6", "--rate=1000")
    # A simulated hang has no device event, and an open collective has keys of its own.
    (producer := Producer()).write(record("cc_running", START))
    producer.kill()
    ctl("simulate", "--scenario=straggler", "--executions=20", "--rate=1000")
    wait_for(lambda: set(daemon.states()) == {"exited"})
    for verb in verbs():
        yield from (f"flag {verb} {flag}" for flag in flags_in(ctl(verb, "--help").stdout))
    yield from (f"flag nrt-traced {flag}" for flag in flags_in(subprocess.check_output([DAEMON, "--help"])))
    for command in "status", "metrics", "stalls":
        yield from paths(daemon.ask(command), f"key {command}")
    yield from paths(json.loads(ctl("summary", "--format=json").stdout), "key summary")
    yield from paths(json.loads(ctl("diagnose", "--format=json").stdout), "key diagnose")
    yield from paths(json.loads(ctl("doctor", "--format=json", status=None).stdout), "key doctor")
    history = json.loads(ctl("history", "--format=json").stdout)
    jobs = [each | {"timeline": [], "costs": [], "changes": []} for each in history["jobs"]]
    yield from paths(history | {"jobs": jobs, "incidents": []}, "key history")
    yield from paths(json.loads(ctl("snapshot").stdout) | {"events": []}, "key snapshot")
    yield from paths(json.loads(ctl("stalls", "--format=json").stdout), "key ctl-stalls")
    for name, labels in re.findall(r"(?m)^(nrt_trace_\w+)(\{.*\})?", ctl("metrics").stdout.decode()):
        yield " ".join(["metric", name, *re.findall(r'(\w+)="', labels)])
