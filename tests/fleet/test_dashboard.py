# SPDX-License-Identifier: Apache-2.0
"""Each query of the Grafana dashboard, in a real Prometheus that scrapes two simulated hosts.

Three jobs of four ranks run at 10 steps a second while all is well. Rank 3 makes each step of "slow" 30 ms longer, and
never begins an execution of "hung", whose other ranks time out.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, CTL, SOURCE, Producer, record
from hosts import Hosts
from pytest import approx

DASHBOARD = json.loads((SOURCE / "deploy/grafana/nrt-trace.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
NODES = ["sim-node0", "sim-node1"]
CHECKS = {}


@pytest.fixture(scope="module")
def hosts():
    with Hosts(2) as hosts:
        hosts.simulate("steady", "--scenario=steady")
        hosts.simulate("slow", "--scenario=straggler")
        hosts.simulate("hung", "--scenario=timeout --executions=20")

        relayed = [CTL, "run", "--", BUILD / "tests/libnrt/job"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        job = hosts.enter_context(subprocess.Popen(relayed, env=hosts.environment(0, "relayed"), **pipes))
        job.stdin.write(b"init\nexecute 1 0\n"), job.stdin.flush()

        lossy = Producer(1, 1024, env=hosts.environment(1, "lossy"))
        hosts.callback(lossy.kill)
        lossy.write(*[record()] * 20000), lossy.emit(1, 7)

        hosts.wait_until('count(nrt_trace_rank_posture{posture="timed_out"} offset 3s) == 3')
        yield hosts


class Panel:
    def __init__(self, hosts, title):
        self.hosts, self.targets, self.asked = hosts, PANELS[title]["targets"], set()

    def by(self, label, job="slow", target=0):
        """The values by a label, with Grafana's variables filled in."""
        self.asked.add(target)
        query = self.targets[target]["expr"].replace("$job", job).replace("$__rate_interval", "15s")
        rows = self.hosts.prometheus.query(query)
        legend = re.findall(r"{{(\w+)}}", self.targets[target].get("legendFormat", ""))
        assert all(name in labels for labels, _ in rows for name in legend)
        keys = [tuple(map(labels.get, label)) if isinstance(label, tuple) else labels.get(label) for labels, _ in rows]
        assert len(set(keys)) == len(rows)
        return {key: value for key, (_, value) in zip(keys, rows)}

    def value(self, **keys):
        return self.by(None, **keys)[None]

    def daemons(self):
        return dict(zip(self.hosts.targets, self.hosts.daemons))


def checks(title):
    return lambda function: CHECKS.setdefault(title, function)


for title, count in {"Hosts": 2, "Jobs at work": 2, "Ranks at work": 8, "Stopped jobs": 1}.items():

    @checks(title)
    def _(panel, count=count):
        assert panel.value() == count


@checks("Culprits")
def _(panel):
    assert set(panel.by(("alertname", "job_id", "rank", "hostname"))) == {
        ("NeuronJobStopped", "hung", "3", "sim-node1"),
        ("NeuronStraggler", "slow", "3", "sim-node1"),
    }


@checks("Device time by job")
def _(panel):
    shares = panel.by("job_id")
    assert 0.5 < shares["steady"] < shares["slow"] * 1.05 < 1.1 and shares["lossy"] == 0


@checks("Goodput by job")
def _(panel):
    shares = panel.by("job_id")
    assert shares["steady"] > 0.95 and shares["hung"] == 0 and shares["slow"] < 0.95


@checks("Where the time goes")
def _(panel):
    slow = panel.by("use")
    assert panel.by("use", "hung")["hang"] == approx(1) and slow["productive"] + slow["slow"] == approx(1, abs=0.02)
    assert 0.05 < slow["slow"] < 30 / 130 + 0.03


@checks("Waiting by rank")
def _(panel):
    shares, median = panel.by("rank"), panel.value(target=1)
    assert shares == approx({"0": median, "1": median, "2": median, "3": median - 30 / 130}, abs=0.03)
    steady = panel.by("rank", "steady").values()
    assert max(steady) - min(steady) < 0.03


@checks("Ranks that wait least")
def _(panel):
    assert next(iter(panel.by(("rank", "hostname")))) == ("3", "sim-node1")


@checks("Latency by model")
def _(panel):
    for job in "steady", "slow":
        taken = [daemon_executions(panel.hosts, index, job) for index in range(2)]
        totals = sorted(taken[0] + taken[1])
        for target, quantile in enumerate([0.5, 0.99]):
            exact = totals[int(quantile * len(totals))] / 1e9
            assert panel.by("model", job, target) == {"simulated-llm.neff": approx(exact, rel=0.22)}


def daemon_executions(hosts, index, job):
    """How long each nrt_execute of the job took, from the events themselves."""
    command = [CTL, "snapshot", "--job", job]
    events = json.loads(subprocess.check_output(command, env=hosts.environment(index, job)))["events"]
    calls = {}
    for event in events:
        if event["event_type"] == "nrt_execute":
            calls.setdefault((event["pid"], event["tracking_id"]), []).append(event["timestamp_ns"])
    return [times[1] - times[0] for times in calls.values() if len(times) == 2]


@checks("Executions a second")
def _(panel):
    assert panel.by("hostname", "steady") == approx(dict.fromkeys(NODES, 10), rel=0.1)
    assert panel.by("hostname", "slow") == approx(dict.fromkeys(NODES, 10 / 1.3), rel=0.1)


@checks("What the ranks are doing")
def _(panel):
    assert panel.by("posture", "hung") == {"timed_out": 3, "absent": 1}
    assert panel.by("posture", "steady") == {"running": 4}


@checks("Ranks that have begun fewest")
def _(panel):
    begun = panel.by("rank", "hung")
    assert begun == {"3": 10, "0": 11, "1": 11, "2": 11} and next(iter(begun)) == "3"


@checks("Timeouts")
def _(panel):
    assert panel.by("hostname", "hung") == {"sim-node0": 2, "sim-node1": 1}


def mean_cpu(pid):
    """Since the process began, by the kernel's count."""
    start = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
    used_ns = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    return used_ns / 1e9 / (float(Path("/proc/uptime").read_text().split()[0]) - start)


@checks("The daemon's CPU")
def _(panel):
    shares = panel.by("instance")
    assert all(1 / 4 < shares[name] / mean_cpu(daemon.process.pid) < 4 for name, daemon in panel.daemons().items())


@checks("The relays' CPU")
def _(panel):
    ((name, share),) = panel.by("instance").items()
    (pid,) = [each["pid"] for each in panel.daemons()[name].status()["producers"] if each["job_id"] == "relayed"]
    used = max(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    assert 0 < share * 15 <= used


@checks("Ring memory")
def _(panel):
    assert panel.by("instance") == {name: each.ask("metrics")["memory_bytes"] for name, each in panel.daemons().items()}


@checks("Events a second")
def _(panel):
    rates = panel.by("instance")
    for name, daemon in panel.daemons().items():
        cores = [core for process in daemon.ask("metrics")["processes"] for core in process["cores"]]
        (*_, busiest) = sorted(cores, key=lambda core: core["executions"])
        assert rates[name] == approx(2 * (10 + 10 / 1.3) * busiest["events"] / busiest["executions"], rel=0.15)


@checks("Events lost by readers")
def _(panel):
    assert panel.by("cursor")["@metrics"] == panel.hosts.daemons[1].cursor("@metrics")["lost"] > 0


@checks("Events dropped by producers")
def _(panel):
    assert {reason: count for reason, count in panel.by("reason").items() if count} == {"bad_core": 1}


@pytest.mark.parametrize("title", PANELS)
def test_a_panel_shows_the_right_values(hosts, title):
    CHECKS[title](panel := Panel(hosts, title))
    assert panel.asked == set(range(len(panel.targets)))


def test_the_jobs_can_be_chosen(hosts):
    (variable,) = [each for each in DASHBOARD["templating"]["list"] if each["name"] == "job"]
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()

    jobs = hosts.prometheus.ask(f"label/{label}/values", **{"match[]": series})
    assert jobs == ["hung", "lossy", "relayed", "slow", "steady"]
