# SPDX-License-Identifier: Apache-2.0
"""The shipped rules in a real Prometheus, over three daemons that run all of these jobs at once."""

import json

import pytest
from harness import ctl
from hosts import Hosts

STOPPED, SLOW = "NeuronJobStopped", "NeuronStraggler"
# A job's name is its flags. With one process a host, the culprit's own daemon sees nothing wrong.
FAULTY = {
    "--scenario=hang --processes=2": (STOPPED, "5"),
    "--scenario=hang --processes=1": (STOPPED, "2"),
    "--scenario=hang --processes=1 --cores=2 --shape=vllm": (STOPPED, "4"),
    "--scenario=hang --processes=1 --shape=host-barrier": (STOPPED, "2"),
    "--scenario=load-hang --processes=1": (STOPPED, "2"),
    "--scenario=timeout --processes=1": (STOPPED, "2"),
    "--scenario=timeout --processes=2": (STOPPED, "5"),
    "--scenario=timeout --timeout=10s --processes=1": (STOPPED, "2"),
    "--scenario=timeout --timeout=7s --processes=2": (STOPPED, "5"),
    "--scenario=crash --processes=1": (STOPPED, "2"),
    "--scenario=crash --processes=2": (STOPPED, "5"),
    "--scenario=teardown --processes=2": (STOPPED, "5"),
    "--scenario=straggler --processes=2": (SLOW, "5"),
    "--scenario=straggler --processes=1": (SLOW, "2"),
    "--scenario=slow-host --processes=1 --cores=2": (SLOW, "4"),
    "--scenario=pauses --processes=1": (SLOW, "2"),
}
UNSCRAPED = {"--scenario=hang": [(STOPPED, None, None)], "--scenario=straggler": []}
HEALTHY = [
    f"--scenario={name}"
    for name in ("steady", "wandering", "slow-network", "checkpoint", "replicas", "pipeline", "long-load")
] + ["--scenario=long-execution", "--scenario=long-load --processes=1", "--scenario=checkpoint --processes=1"]


@pytest.fixture(scope="module")
def hosts():
    with Hosts(3) as hosts:
        for flags in [*FAULTY, *HEALTHY]:
            hosts.simulate(flags, flags)
        for flags in UNSCRAPED:
            hosts.simulate(f"unscraped {flags}", flags, unscraped=1)
        # These two take the longest.
        timed_out = 'nrt_trace_rank_posture{posture="timed_out", job_id!~".*--timeout.*"}'
        hosts.wait_until(f"count(count_over_time({timed_out}[1h]) >= 8) == 7")
        hosts.wait_until('count_over_time(ALERTS{alertstate="firing", job_id=~".*load-hang.*"}[1h]) >= 12')
        yield hosts


def ever_fired(hosts, job):
    rows = hosts.prometheus.query(f'max_over_time(ALERTS{{alertstate="firing", job_id="{job}"}}[1h])')
    return [(labels["alertname"], labels.get("rank"), labels.get("hostname")) for labels, _ in rows]


@pytest.mark.parametrize("job", FAULTY)
def test_one_alert_names_the_culprit(hosts, job):
    assert ever_fired(hosts, job) == [(*FAULTY[job], "sim-node2")]


@pytest.fixture(scope="module")
def findings(hosts):
    environments = [hosts.environment(index, "") for index in range(len(hosts.daemons))]
    snapshots = b"".join(ctl("snapshot", "--brief", env=environment).stdout for environment in environments)
    return json.loads(ctl("diagnose", "--format=json", "-", input=snapshots).stdout)["findings"]


@pytest.mark.parametrize("job", FAULTY)
def test_diagnose_names_the_same_rank_and_cause(hosts, findings, job):
    ((alert, _),) = hosts.prometheus.query(f'max_over_time(ALERTS{{alertstate="firing", job_id="{job}"}}[1h])')
    (finding,) = [each for each in findings if each["job_id"] == job and each["culprits"]]
    assert int(alert["rank"]) == min(finding["culprits"])
    # The rules know no cause for a straggler that they have found themselves.
    assert alert.get("cause") in ({finding["cause"]} if alert["alertname"] == STOPPED else {finding["cause"], None})


@pytest.mark.parametrize("flags", UNSCRAPED)
def test_nobody_stands_in_for_a_culprit_that_is_not_scraped(hosts, flags):
    assert ever_fired(hosts, f"unscraped {flags}") == UNSCRAPED[flags]


@pytest.mark.parametrize("job", HEALTHY)
def test_a_healthy_job_has_no_alert(hosts, job):
    assert ever_fired(hosts, job) == []


def test_every_rule_can_be_evaluated(hosts):
    rules = [rule for group in hosts.prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
