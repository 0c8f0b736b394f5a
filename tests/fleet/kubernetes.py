# SPDX-License-Identifier: Apache-2.0
"""A real API server with admission on, and a node that runs the admitted pods' containers under bubblewrap."""

import json
import re
import subprocess
from pathlib import Path

from engines import conda
from harness import BUILD, SOURCE, wait_for

CHART = SOURCE / "deploy/helm/nrt-trace"


class Cluster:
    """It has no controller and no kubelet, so pods are admitted and stored, and nothing more."""

    def __init__(self, network, folder):
        packages = "kubernetes-server", "kubernetes-client", "etcd", "kubernetes-helm"
        self.bin = conda("kubernetes", *packages) / "bin"
        self.network, self.folder = network, folder
        self.start_servers()
        for setting in (
            ["set-cluster", "test", "--server=https://127.0.0.1:6443", "--insecure-skip-tls-verify"],
            ["set-credentials", "admin", "--token=secret"],
            ["set-context", "test", "--cluster=test", "--user=admin"],
            ["use-context", "test"],
        ):
            self.kubectl("config", *setting)
        wait_for(lambda: self.kubectl("get", "--raw=/readyz", status=None).returncode == 0, "the API server")

    def start_servers(self):
        key, tokens = self.folder / "key.pem", self.folder / "tokens.csv"
        tokens.write_text("secret,admin,1,system:masters\n")
        self.network.run("openssl", "genrsa", "-out", key, 2048)
        log = self.network.enter_context((self.folder / "servers.log").open("w"))
        self.network.start(self.bin / "etcd", "--data-dir", self.folder / "etcd", "--unsafe-no-fsync", stderr=log)
        self.network.start(
            self.bin / "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--advertise-address=192.0.2.1",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=test",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--token-auth-file={tokens}",
            f"--cert-dir={self.folder}",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            stderr=log,
        )

    def client(self, program, *arguments, **options):
        environment = {"HOME": self.folder, "PATH": "/usr/bin:/bin"}
        return self.network.run(self.bin / program, *arguments, env=environment, **options)

    def kubectl(self, *arguments, **options):
        return self.client("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.client("helm", *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "-o", "json", *arguments).stdout)

    def add_namespace(self, name, level):
        self.kubectl("create", "namespace", name)
        self.kubectl("label", "namespace", name, f"pod-security.kubernetes.io/enforce={level}")
        self.kubectl("create", "serviceaccount", "default", "-n", name)

    def admit(self, namespace, pod, status=0):
        """The pod as the server would store it, or the reason why it would not."""
        text = pod if isinstance(pod, str) else json.dumps({"apiVersion": "v1", "kind": "Pod", **pod})
        flags = "--dry-run=server", "--output=json", "--filename=-"
        result = self.kubectl("create", "-n", namespace, *flags, input=text, status=status)
        return result.stderr if status else json.loads(result.stdout)


class Node:
    """Does a kubelet's part: it resolves a container's variables and volumes, and gives it namespaces and a user."""

    def __init__(self, cluster, network, folder):
        self.cluster, self.network, self.folder = cluster, network, folder
        self.name = folder.name

    def volume(self, pod, name):
        """Its folder and whether it is read-only, or None for the service account's token."""
        (volume,) = [volume for volume in pod["spec"]["volumes"] if volume["name"] == name]
        if "projected" in volume:
            return None
        claim = volume.get("persistentVolumeClaim", {})
        if claim:
            bound = self.cluster.get("pvc", claim["claimName"], "-n", pod["metadata"]["namespace"])
            volume = self.cluster.get("pv", bound["spec"]["volumeName"])["spec"]
        empty = f"empty/{pod['metadata']['name']}/{name}"
        path = self.folder / (volume["hostPath"]["path"][1:] if "hostPath" in volume else empty)
        if not path.exists():
            path.mkdir(parents=True)
            path.chmod(0o755 if "hostPath" in volume else 0o777)
        return path, claim.get("readOnly", False)

    def mounts(self, pod, container):
        for mount in container.get("volumeMounts", []):
            if volume := self.volume(pod, mount["name"]):
                source = volume[0] / mount.get("subPath", "")
                if not source.exists():
                    source.mkdir()
                    source.chmod(volume[0].stat().st_mode)
                yield from ("--ro-bind" if volume[1] or mount.get("readOnly") else "--bind", source, mount["mountPath"])

    def variables(self, pod, container):
        fields = {f"metadata.{key}": value for key, value in pod["metadata"].items()} | {"spec.nodeName": self.name}
        return {"PATH": "/usr/bin:/bin", "KUBERNETES_SERVICE_HOST": "10.0.0.1"} | {
            entry["name"]: entry["value"] if "value" in entry else fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
            for entry in container.get("env", [])
        }

    def command(self, pod, container, image, *command):
        """What runs the container's own command in it, or another. `image` is bubblewrap's flags for its files."""
        variables = self.variables(pod, container)
        command = command or [re.sub(r"\$\((\w+)\)", lambda m: variables[m[1]], word) for word in container["command"]]
        security = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
        ids = f"--reuid={security.get('runAsUser', 0)}", f"--regid={security.get('runAsGroup', 0)}", "--clear-groups"
        return [
            "bwrap", "--die-with-parent", "--unshare-ipc", "--unshare-uts", "--clearenv",
            *([] if pod["spec"].get("hostPID") else ["--unshare-pid", "--unshare-net"]),
            *(word for name, value in variables.items() for word in ("--setenv", name, value)),
            *image, "--proc", "/proc", "--dev", "/dev", *self.mounts(pod, container),
            *(["--remount-ro", "/"] if security.get("readOnlyRootFilesystem") else []),
            "/usr/bin/setpriv", *ids, "--bounding-set=-all", "--inh-caps=-all", *command,
        ]  # fmt: skip


def daemon_image(folder):
    """Only setpriv is added to the recipe's files: bubblewrap cannot change the user without a user namespace."""
    subprocess.run([SOURCE / "deploy/image/make-root", BUILD, folder], check=True)
    (library,) = re.findall(r"/\S+/libcap-ng\S+", subprocess.check_output(["ldd", "/usr/bin/setpriv"], text=True))
    subprocess.run(["cp", "--dereference", "--parents", "/usr/bin/setpriv", library, folder], check=True)
    for mount_point in "jobs", "var/lib/nrt-trace", "run/nrt-trace":
        (folder / mount_point).mkdir(parents=True)
    return ["--bind", folder, "/"]


def job_image():
    """This system's programs, and the stand-in libnrt with a job that uses it."""
    system = [path for path in ("/usr", "/bin", "/lib", "/lib64") if Path(path).exists()]
    flags = [word for path in system for word in ("--ro-bind", path, path)]
    flags += ["--dir", "/etc", "--dir", "/run", "--ro-bind", BUILD / "tests/libnrt", "/job"]
    return flags + ["--setenv", "LD_LIBRARY_PATH", "/job/.libs"]
