"""A private Slurm of one node, on loopback, for as long as a test runs."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")


def lacking():
    return [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def configuration(home):
    host, user = socket.gethostname().split(".")[0], getpass.getuser()
    controller, daemon = free_ports(2)
    settings = {
        "ClusterName": "tests",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": controller,
        "SlurmdPort": daemon,
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={home}/munge",
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home,
        "SlurmctldPidFile": home / "slurmctld.pid",
        "SlurmdPidFile": home / "slurmd.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,sched_min_interval=0",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000",
        "PartitionName": "all Nodes=ALL Default=YES",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


class Cluster:
    def __init__(self, home):
        self.environment = os.environ | {"SLURM_CONF": str(home / "slurm.conf")}

    def run(self, *words):
        done = subprocess.run(
            words, env=self.environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self, *words):
        return self.run("squeue", "--noheader", "--array", "--format=%i", *words).split()

    def drain(self):
        wait_until(lambda: not self.jobs())


@contextmanager
def private_cluster(daemon_environment):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        (home / "slurm.conf").write_text(configuration(home))
        (home / "key").write_bytes(os.urandom(64))
        (home / "key").chmod(0o600)
        cluster = Cluster(home)
        own = {"SLURM_CONF": str(home / "slurm.conf"), "PATH": SEARCH_PATH}

        def start(*words):
            daemon = stack.enter_context(subprocess.Popen(words, env=daemon_environment | own))
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={home}/{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge", *files)
        wait_until((home / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: cluster.run("sinfo", "--noheader", "--format=%T").strip() == "idle")
        stack.callback(cluster.drain)
        stack.callback(cluster.run, "scancel", "--partition=all")
        yield cluster
