# SPDX-License-Identifier: Apache-2.0
"""The chart, as docs/how-to/kubernetes.md installs it, and the image."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from engines import conda
from harness import SOURCE, wait_for
from kubernetes import CHART, Cluster, Node, daemon_image, job_image
from libcs import Job
from network import Network

NEURON = {"limits": {"aws.amazon.com/neuron": "1"}}
RELAY = "libnrt-trace-relay.so"


def job(name="train", labels=None, volumes=(), **container):
    containers = [{"name": "log", "image": "log"}, {"name": "job", "image": "job", "resources": NEURON, **container}]
    spec = {"containers": containers, "volumes": list(volumes), "automountServiceAccountToken": False}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec}


def mounted(container):
    return [mount["mountPath"] for mount in container.get("volumeMounts", [])]


def operator_kind(kind):
    """The Prometheus Operator's kinds, without its schemas."""
    plural, schema = kind.lower() + "s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return json.dumps({**kind, "metadata": {"name": f"{plural}.monitoring.coreos.com"}, "spec": spec})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Network() as network:
        cluster = Cluster(network, tmp_path_factory.mktemp("cluster"))
        levels = {"nrt-trace": "privileged", "red": "baseline", "blue": "baseline", "strict": "restricted"}
        for namespace, level in {**levels, "other": "baseline"}.items():
            cluster.add_namespace(namespace, level)
        for kind in "PodMonitor", "PrometheusRule":
            cluster.kubectl("create", "-f", "-", input=operator_kind(kind))
        cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
        values = "--set=image.repository=example.invalid/nrt-trace", "--set=jobs.namespaces={red,blue,strict}"
        cluster.notes = cluster.helm("install", "nrt-trace", CHART, "-n", "nrt-trace", *values).stdout
        wait_for(lambda: "volumes" in cluster.admit("red", job())["spec"], "the policies to take effect")
        yield cluster


def test_the_chart_is_clean_and_says_what_it_did(cluster):
    cluster.helm("lint", "--strict", CHART, "--set=image.repository=x", "--set=jobs.namespaces={a}")

    assert "traced in: red, blue, strict" in cluster.notes
    assert "set image.repository" in cluster.helm("template", CHART, status=1).stderr


@pytest.mark.parametrize(
    "value, words",
    [
        ("jobs.namespaces=training", "namespaces.*array"),
        ("jobs.namespaces={Training}", "namespaces.*pattern"),
        ("jobs.namespace={training}", "jobs.*namespace.*not allowed"),
        ("jobs.inject=no", "inject.*boolean"),
        ("instanceTypes=trn2.48xlarge", "instanceTypes.*array"),
        ("image.pullSecrets={registry}", "pullSecrets.*object"),
    ],
)
def test_a_value_of_the_wrong_shape_is_named(value, words):
    helm = conda("helm", "kubernetes-helm") / "bin/helm"
    command = helm, "template", CHART, "--set=image.repository=x", f"--set={value}"

    assert re.search(words, subprocess.run(command, capture_output=True, text=True).stderr)


def test_an_older_cluster_gets_only_what_it_knows(cluster):
    values = "--set=image.repository=x", "--set=jobs.namespaces={a}", "--kube-version=1.30.0"
    kinds = re.findall(r"(?m)^kind: (\w+)", cluster.helm("template", CHART, *values).stdout)

    assert "ValidatingAdmissionPolicy" in kinds and not {"MutatingAdmissionPolicy", "PodMonitor"} & set(kinds)


def test_numbers_in_a_values_file_stay_as_typed(cluster, folder):
    values = folder / "values.yaml"
    values.write_text("image: {repository: x, tag: 20261226}\nsettings: {HistoryMaxSize: 1073741824, CursorsMax: }\n")
    rendered = cluster.helm("template", CHART, f"--values={values}").stdout

    assert '"x:20261226"' in rendered and '"--set=HistoryMaxSize=1073741824"' in rendered
    assert "CursorsMax" not in rendered


def test_the_rules_are_the_shipped_ones(cluster, folder):
    stored = cluster.get("prometheusrule", "nrt-trace", "-n", "nrt-trace")["spec"]
    (folder / "rules.json").write_text(json.dumps(stored))

    shipped = re.findall(r"- (?:alert|record): (\S+)", (SOURCE / "deploy/prometheus/alerts.yml").read_text())
    assert [rule.get("alert", rule.get("record")) for group in stored["groups"] for rule in group["rules"]] == shipped
    subprocess.run(["promtool", "check", "rules", folder / "rules.json"], check=True)


def test_baseline_refuses_a_host_path_and_admits_the_documented_pod(cluster):
    refusal = cluster.admit("red", job(volumes=[{"name": "a", "hostPath": {"path": "/run/nrt-trace"}}]), status=1)
    (documented,) = re.findall(r"(?s)```yaml\n(.*?)```", (SOURCE / "docs/how-to/kubernetes.md").read_text())

    by_hand = cluster.admit("red", documented)["spec"]["containers"][0]
    injected = cluster.admit("red", job())["spec"]["containers"][1]

    assert "violates PodSecurity" in refusal
    assert by_hand["volumeMounts"][:3] == injected["volumeMounts"] and by_hand["env"] == injected["env"]


def test_restricted_admits_a_traced_pod(cluster):
    pod = job()
    pod["spec"]["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for container in pod["spec"]["containers"]:
        container["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}

    assert "/run/nrt-trace" in mounted(cluster.admit("strict", pod)["spec"]["containers"][1])


def test_only_neuron_containers_are_changed_and_they_keep_what_they_set(cluster):
    own = [{"name": "NRT_TRACE_TYPES", "value": "all"}, {"name": "LD_PRELOAD", "value": "libtcmalloc.so"}]
    pod = job(env=own, volumeMounts=[{"name": "a", "mountPath": "/a"}], volumes=[{"name": "a", "emptyDir": {}}])

    log, traced = cluster.admit("red", pod)["spec"]["containers"]

    assert mounted(log) == [] and "env" not in log
    assert mounted(traced) == ["/a", "/run/nrt-trace", "/etc/ld.so.preload", "/run/nrt-trace-container"]
    assert traced["env"][:2] == own and [entry["name"] for entry in traced["env"][2:]] == ["POD_NAME", "POD_NAMESPACE"]


def test_a_container_with_a_resource_claim_is_traced(cluster):
    pod = job(resources={"claims": [{"name": "neurons"}]})
    pod["spec"]["resourceClaims"] = [{"name": "neurons", "resourceClaimTemplateName": "all-neurons"}]

    log, traced = cluster.admit("red", pod)["spec"]["containers"]

    assert mounted(log) == [] and "/etc/ld.so.preload" in mounted(traced)


@pytest.mark.parametrize(
    "values, wanted",
    [
        ("{}", {"inf2.xlarge", "trn2.48xlarge", "trn3.48xlarge", "ml.trn3en.24xlarge", "labelled"}),
        ("instanceTypes: [trn2.48xlarge]", {"trn2.48xlarge"}),
        ("instanceTypes: []", None),
    ],
)
def test_the_nodes_that_get_a_daemon(cluster, folder, values, wanted):
    types = "inf2.xlarge", "trn2.48xlarge", "trn3.48xlarge", "ml.trn3en.24xlarge", "m7i.large", "labelled"
    nodes = {name: {"node.kubernetes.io/instance-type": name} for name in types}
    nodes["labelled"]["neuron.amazonaws.com/present"] = "true"
    (folder / "values.yaml").write_text(values)
    flags = "--set=image.repository=x", f"--values={folder}/values.yaml", "--show-only=templates/daemonset.yaml"
    rendered = cluster.helm("template", CHART, "-n", "other", *flags).stdout
    stored = cluster.kubectl("create", "--dry-run=server", "-ojson", "-f-", input=rendered).stdout
    affinity = json.loads(stored)["spec"]["template"]["spec"].get("affinity")

    def meets(labels, rule):
        return rule["key"] in labels and (rule["operator"] == "Exists" or labels[rule["key"]] in rule["values"])

    def is_chosen(labels):
        terms = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        return any(all(meets(labels, rule) for rule in term["matchExpressions"]) for term in terms)

    assert (affinity and {name for name, labels in nodes.items() if is_chosen(labels)}) == wanted


@pytest.mark.parametrize(
    "namespace, pod",
    [
        ("other", job()),
        ("red", job(labels={"nrt-trace": "off"})),
        ("red", job(resources={})),
        ("red", job(volumes=[{"name": "a"}], volumeMounts=[{"name": "a", "mountPath": "/etc/ld.so.preload"}])),
    ],
    ids=["another namespace", "opted out", "no device", "its own preload"],
)
def test_other_pods_are_left_alone(cluster, namespace, pod):
    assert "nrt" not in json.dumps(cluster.admit(namespace, pod)["spec"]).lower()


def test_the_claim_cannot_be_mounted_writable(cluster):
    pod = job(volumes=[{"name": "a", "persistentVolumeClaim": {"claimName": "nrttrace"}}])

    assert "needs 'readOnly: true'" in cluster.admit("red", pod, status=1)


class Recorder(Node):
    """A node with the DaemonSet's pod."""

    def __init__(self, cluster, network, folder):
        super().__init__(cluster, network, folder)
        template = cluster.get("daemonset", "nrt-trace", "-n", "nrt-trace")["spec"]["template"]
        self.pod = cluster.admit("nrt-trace", {**template, "metadata": {"name": "nrt-trace-abcde"}})
        (self.container,) = self.pod["spec"]["containers"]
        self.image = daemon_image(folder / "image")

    def start(self):
        for container in self.pod["spec"]["initContainers"]:
            self.network.run(*self.command(self.pod, container, self.image))
        self.daemon = self.network.start(*self.command(self.pod, self.container, self.image))
        self.network.callback(self.kill)
        wait_for(self.is_alive, "the liveness probe")
        return self

    def kill(self):
        """The daemon has another user, so it would outlive bubblewrap."""
        if self.daemon.poll() is None:
            pid = self.daemon.pid
            os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)
            self.daemon.wait()

    def exec(self, *command, **options):
        return self.network.run(*self.command(self.pod, self.container, self.image, *command), **options)

    def is_alive(self):
        return self.exec(*self.container["livenessProbe"]["exec"]["command"], status=None).returncode == 0

    def status(self):
        return json.loads(self.exec("nrt-tracectl", "status", "--format=json").stdout)

    def metrics(self):
        """By the readiness probe's request."""
        path, port = self.container["readinessProbe"]["httpGet"]["path"], self.container["ports"][0]["containerPort"]
        code = f"from http.client import *; c = HTTPConnection('192.0.2.1', {port}); c.request('GET', '{path}')"
        return self.network.run("python3", "-c", code + "; print(c.getresponse().read().decode())").stdout

    def job(self, namespace, name, *command, image=(), **container):
        pod = self.cluster.admit(namespace, job(name, **container))
        return self.command(pod, pod["spec"]["containers"][1], [*job_image(), *image], *command)

    def start_job(self, namespace, name, **container):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self.network.start(*self.job(namespace, name, "/job/job", **container), **pipes)

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        assert ask("init") == 0
        return ask


@pytest.fixture
def node(cluster, network, folder):
    return Recorder(cluster, network, folder / "node-1")


def executions(node):
    """By namespace and pod, which a query would join in from the origins."""
    page = node.metrics()

    def series(name):
        lines = re.findall(rf"(?m)^nrt_trace_{name}{{(.*)}} (\d+)", page)
        return [(dict(re.findall(r'(\w+)="(.*?)"', labels)), int(value)) for labels, value in lines]

    pods = {labels["producer"]: (labels.get("namespace"), labels.get("pod")) for labels, _ in series("origin_info")}
    return {pods[labels["producer"]]: value for labels, value in series("executions_total")}


def test_unchanged_jobs_are_traced_under_their_pods_names(node):
    node.start()
    node.start_job("red", "train-0")("execute 3")
    node.start_job("blue", "serve-0", securityContext={"runAsUser": 1000})("execute 5")

    producers = wait_for(lambda: len(found := node.status()["producers"]) == 2 and found)
    assert [(p["host"], p["namespace"], p["pod"], p["uid"]) for p in producers] == [
        ("node-1", "red", "train-0", 0),
        ("node-1", "blue", "serve-0", 1000),
    ]
    assert all(os.readlink(f"/proc/{producer['pid']}/exe").endswith("/job") for producer in producers)
    wait_for(lambda: executions(node) == {("red", "train-0"): 3, ("blue", "serve-0"): 5}, "the pods' metrics")


def test_a_rank_that_is_started_through_ssh_has_its_containers_settings(node):
    node.start()
    env = [{"name": "NRT_TRACE_JOB", "value": "mpi-7"}, {"name": "SECRET", "value": "hunter2"}]
    script = "NRT_TRACE_NC=5 /bin/true; env -i LD_LIBRARY_PATH=/job/.libs /job/job; cat /run/nrt-trace-container/*"
    command = node.job("red", "worker-0", "sh", "-c", script, env=env, securityContext={"runAsUser": 1000})

    output = node.network.run(*command, input="init\nexecute 3\n").stdout

    (producer,) = wait_for(lambda: node.status()["producers"])
    assert (producer["job_id"], producer["namespace"], producer["pod"]) == ("mpi-7", "red", "worker-0")
    types = {event["event_type"] for event in json.loads(node.exec("nrt-tracectl", "fetch").stdout)["events"]}
    rows = [row.split("\t") for row in (SOURCE / "common/event/event-types.tsv").read_text().splitlines()]
    assert "nrt_execute" in types and types <= {row[1] for row in rows if row[-1] == "yes"}
    assert "mpi-7" in output and "hunter2" not in output


def test_an_image_with_an_old_glibc_runs(node, folder):
    old = Job(folder / "old", "2.28")
    image = [word for path in (old.folder, old.libraries) for word in ("--ro-bind", path, path)]

    result = node.network.run(*node.start().job("red", "old", *old.command, image=image))

    assert result.stdout == Job.OUTPUT and "needs glibc 2.34" in result.stderr


def test_a_job_gets_the_relay_and_the_producers_socket_alone(node):
    node.start()

    listed = node.network.run(*node.job("red", "a", "ls", "-A", "/run/nrt-trace")).stdout
    written = node.network.run(*node.job("red", "a", "touch", f"/run/nrt-trace/{RELAY}"), status=1).stderr

    assert listed.split() == ["ld.so.preload", "libnrt-trace-hooks.so", RELAY, "producer.sock"]
    assert "Read-only file system" in written
    assert "not permitted" in node.exec("rm", "-f", f"/jobs/{RELAY}", status=1).stderr


def test_a_job_that_comes_before_the_daemon_runs_and_does_not_block_it(node):
    assert node.start_job("red", "early")("capturing") == 0

    node.start().start_job("red", "late")

    wait_for(lambda: [producer["pod"] for producer in node.status()["producers"]] == ["late"])


def test_a_job_runs_through_the_replacement_of_the_daemons_pod(node):
    ask = node.start().start_job("red", "train-0")
    ask("execute 3")
    wait_for(lambda: sum(executions(node).values()) == 3)

    node.kill()
    assert not node.is_alive()
    ask("execute 4")
    node.start()

    wait_for(lambda: sum(executions(node).values()) == 7, "all of the job's executions")


def write_kubectl(path, nodes):
    """With no kubelet there is no exec, so this enters the containers. The pod `down` does not answer."""
    script = '#!/bin/bash\n[[ $3 != get ]] || exec echo pod/node-1 pod/node-2 pod/down\n'
    script += 'target=$4; while [[ $1 != -- ]]; do shift; done; shift\ncase $target in\n'
    for pattern, node in zip(["pod/node-1 | -i", "pod/node-2"], nodes):
        enter = node.command(node.pod, node.container, node.image, "--")
        script += f'{pattern}) {shlex.join(map(str, enter))} "$@";;\n'
    path.write_text(script + "*) exit 1;;\nesac\n")
    path.chmod(0o755)


def test_the_documented_commands_name_the_culprit_of_two_nodes(cluster, cleanup, folder):
    nodes = [Recorder(cluster, cleanup.enter_context(Network()), folder / f"node-{n}").start() for n in (1, 2)]
    (folder / "ranks").mkdir()
    image = "--bind", folder / "ranks", "/ranks", "--ro-bind", SOURCE / "tests/fleet/rank.py", "/rank.py"
    for rank in range(4):
        variables = {"RANK": rank, "WORLD_SIZE": 4, "NEURON_RT_ROOT_COMM_ID": "train-0:62182"}
        env = [{"name": name, "value": str(value)} for name, value in variables.items()]
        command, node = ("python3", "/rank.py", "libnrt.so.1", "/ranks", 2), nodes[rank // 2]
        node.network.start(*node.job("red", f"train-{rank}", *command, image=image, env=env))
    (script,) = re.findall(r"(?s)```sh\n(.*?)```", (SOURCE / "docs/how-to/kubernetes.md").read_text())
    write_kubectl(folder / "kubectl", nodes)
    environment = {"PATH": f"{folder}:{os.environ['PATH']}", "TMPDIR": folder}

    def verdicts():
        as_json = script.replace("diagnose", "diagnose --format=json")
        result = nodes[0].network.run("bash", "-c", as_json, env=environment)
        assert "pod/down is unseen" in result.stderr
        return [(each["kind"], each["culprits"], each["waiting"]) for each in json.loads(result.stdout)["findings"]]

    wait_for(lambda: len(list(folder.glob("ranks/done-*"))) == 4, "the healthy steps")
    assert wait_for(verdicts) == [("hang", [2], [0, 1, 3])]

    (loop,) = re.findall(r"(?s)```sh\n(.*?)```", (SOURCE / "docs/how-to/act-on-a-verdict.md").read_text())
    (folder / "name-the-culprit").write_text(script)
    with (folder / "verdict").open("w") as output:
        options = {"env": environment | {"job": "train-0:62182"}, "cwd": folder, "start_new_session": True}
        watching = nodes[0].network.start("bash", "-c", loop, stdout=output, **options)
    cleanup.callback(os.killpg, watching.pid, signal.SIGKILL)
    wait_for(lambda: "Rank 2 " in (folder / "verdict").read_text(), "the watch to bring on a verdict")
