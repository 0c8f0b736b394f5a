# SPDX-License-Identifier: Apache-2.0
"""A real Slurm of two nodes, with nrt-trace installed. Each node has its own name, /run/nrt-trace and daemon."""

import re
import subprocess

from engines import debian
from harness import BUILD, SOURCE, wait_for

NODES = ["n1", "n2"]
PYXIS = SOURCE / "tests/fleet/pyxis.c.in"
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

CONFIGURATION = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmctldPidFile=/run/slurm/head.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=2
NodeName=n1 NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=n2 NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=n[1-2] Default=YES
"""

# Slurm and the installed product lie over this system, in a mount namespace. Only olga may read every trace.
SYSTEM = """
mkdir etc work
mount -t overlay -o "lowerdir=stage/usr:$1/usr:/usr" overlay /usr
mount -t overlay -o lowerdir=/etc,upperdir=etc,workdir=work overlay /etc
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/munge /run/slurm /run/nrt-trace /etc/slurm /etc/munge
groupadd -f nrt-trace
for user in alice bob olga; do useradd -l -M -N "$user"; done
usermod -aG nrt-trace olga
mungekey --force
"""

# There is no sshd, so this runs the command as its caller, with the node's daemon.
SSH = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do case $1 in -o) shift 2 ;; *) shift ;; esac; done
export NRT_TRACE_DIR="/run/nodes/$1"
shift
exec sh -c "$*"
"""


class Machine:
    """A mount namespace and a host name, within those of another machine or of the network."""

    def __init__(self, network, parent, name, folder, set_up, *arguments):
        self.network, self.folder = network, folder
        script = f"hostname {name}\n{set_up}\necho; exec cat"
        command = *parent, "unshare", "--mount", "--uts", "sh", "-ec", script, "sh", *arguments
        self.holder = network.start(*command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), f"cannot set up {name}"
        self.prefix = ["nsenter", "--target", self.holder.pid, "--mount", "--uts", f"--wd={folder}"]
        self.prefix += ["env", "-i", f"PATH={PATH}"]

    def run(self, *command, user="root", **options):
        become = "setpriv", f"--reuid={user}", "--regid=users", "--init-groups"
        return self.network.run(*self.prefix, *(become if user != "root" else ()), *command, **options)

    def start(self, *command):
        with (self.folder / "servers.log").open("a") as log:
            return self.network.start(*self.prefix, *command, stdout=log, stderr=log)


class Cluster:
    def __init__(self, network, folder):
        self.folder, self.saved = folder, folder / "saved"
        folder.chmod(0o1777)
        self.install()
        root = debian("slurm", "slurmctld", "slurmd", "slurm-client", "munge")
        self.head = Machine(network, [], "head", folder, SYSTEM, root)
        self.run = self.head.run
        (folder / "slurm.conf").write_text(CONFIGURATION + self.documented_lines())
        self.run("cp", "slurm.conf", "/etc/slurm")
        self.build_plugins()
        self.run("install", "-d", "-g", "nrt-trace", "-m", "2755", self.saved)
        self.head.start("munged", "--foreground", "--force", "--seed-file=/run/munge/seed")
        wait_for(lambda: self.run("munge", "-n", status=None).returncode == 0, "munged")
        self.head.start("slurmctld-wlm", "-D")

        self.nodes, self.slurmd, self.daemons = {}, {}, {}
        for name in NODES:
            set_up = f"mkdir -p /run/nodes/{name}; mount --bind /run/nodes/{name} /run/nrt-trace"
            node = self.nodes[name] = Machine(network, self.head.prefix, name, folder, set_up)
            self.daemons[name] = node.start("nrt-traced")
            self.slurmd[name] = node.start("slurmd-wlm", "-D", "-N", name, "-d", "/usr/sbin/slurmstepd-wlm")
        self.wait_until_idle()

    def install(self):
        stage = self.folder / "stage"
        subprocess.run(["make", "-s", "-C", BUILD, "install", f"DESTDIR={stage}"], capture_output=True, check=True)
        (stage / "usr/local/etc/nrt-trace/slurm.conf").write_text(f"directory={self.saved}\ntimeout=4\n")
        (stage / "usr/local/bin/ssh").write_text(SSH)
        (stage / "usr/local/bin/ssh").chmod(0o755)
        subprocess.run(["cp", "-a", BUILD / "tests/libnrt/.libs", self.folder / "libnrt"], check=True)
        subprocess.run(["cp", SOURCE / "tests/fleet/rank.py", self.folder], check=True)

    @staticmethod
    def documented_lines():
        lines = re.findall(r"(?m)^    (\w+=)/usr(/share/nrt-trace/.*)", (SOURCE / "docs/how-to/slurm.md").read_text())
        return "".join(f"{key}/usr/local{path}\n" for key, path in lines)

    def build_plugins(self):
        """Ours by the documented commands, after the stand-in for pyxis."""
        page = (SOURCE / "docs/how-to/slurm.md").read_text()
        commands = "\n".join(re.findall(r"(?m)^    (.*(?:spank\.c|plugstack\.conf).*)", page))
        commands = commands.replace("sudo ", "").replace("/usr/share", "/usr/local/share")
        headers = debian("spank", "libslurm-dev") / "usr/include"
        self.run("mkdir", "-p", "/run/slurm/opt/lib")
        self.run("ln", "-s", headers, "/run/slurm/opt/include")
        self.run("ln", "-s", "/etc/slurm", "/run/slurm/opt/etc")
        self.run("cp", SOURCE / "tests/fleet/enter-container", "/run/slurm")
        self.run("cc", "-shared", "-fPIC", f"-I{headers}", "-o", "/run/slurm/pyxis.so", "-xc", PYXIS)
        self.run("tee", "/etc/slurm/plugstack.conf", input="required /run/slurm/pyxis.so\n")
        self.run("sh", "-ec", commands.replace("/opt/slurm", "/run/slurm/opt").replace("cc ", "cc -Wall -Werror "))

    def wait_until_idle(self):
        wait_for(lambda: self.run("sinfo", "-hNo", "%T", status=None).stdout.split() == ["idle"] * 2, "idle nodes")

    def submit(self, script, *flags, user="alice"):
        flags = "--parsable", "--nodes=2", "--ntasks-per-node=1", *flags
        return self.run("sbatch", *flags, input=f"#!/bin/bash\n{script}\n", user=user).stdout.strip()

    def finish(self, job):
        """Waits for its epilogs too, and returns its output."""
        wait_for(lambda: job not in self.run("squeue", "-ho", "%i").stdout.split(), f"job {job} to end")
        return (self.folder / f"slurm-{job}.out").read_text()
