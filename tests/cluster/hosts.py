"""Machines on a network of their own, made of namespaces. None has a route to anywhere else.

Each sees a folder of its own at /mnt, and holds its home, its temporary files and its studies
there. Every process of a machine dies with it.
"""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import psutil

from mlflow_runs import wait_until

ROOT = Path(__file__).resolve().parents[2]
PATH = os.pathsep.join([str(Path(sys.executable).parent), f"{ROOT}/.tools/bin", os.environ["PATH"]])
SUBNET = "10.77.0"
VARIABLES = {
    "PATH": PATH,
    "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    "HOME": "/mnt/home",
    "TMPDIR": "/mnt/tmp",
    "LANG": "C.UTF-8",
    "OMP_NUM_THREADS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DO_NOT_TRACK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}
UNSHARE = ("unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc")
# It reaps orphans, and ends with the tests: they hold the other end of its input.
INIT = "mount --bind $0 /mnt && hostname $1 && ip link set lo up && echo up && read -r _"


class Host:
    def __init__(self, folder, **variables):
        self.folder, self.name, self.ip = folder, folder.name, "127.0.0.1"
        self.variables = {**VARIABLES, **variables}
        for name in ("home", "tmp"):
            (folder / name).mkdir(parents=True)
        (folder / "home/ray_bootstrap_config.yaml").write_text("{}")
        self._holder = subprocess.Popen(
            [*UNSHARE, "bash", "-c", INIT, folder, self.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=VARIABLES,
        )
        assert self._holder.stdout.readline() == b"up\n"
        [self.init] = psutil.Process(self._holder.pid).children()
        self._started = []

    def run(self, *command, check=True, timeout=180, **variables):
        done = subprocess.run(
            self._inside(command),
            env=self._environment(variables),
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not (check and done.returncode), f"{command}\n{done.stdout}\n{done.stderr}"
        return done

    def succeeds(self, *command):
        return self.run(*command, check=False).returncode == 0

    def start(self, log, *command, **variables):
        with (self.folder / f"{log}.log").open("ab") as output:
            process = subprocess.Popen(
                self._inside(command),
                env=self._environment(variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._started.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def commands(self):
        return self.run("ps", "-e", "-ww", "-o", "args").stdout

    def bytes_received(self):
        lines = Path(f"/proc/{self.init.pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == "eth0:")

    def lose(self):
        """As if its plug were pulled."""
        if self._holder.poll() is None:
            self.succeeds("ip", "link", "delete", "eth0")
        self._holder.stdin.close()
        for process in (*self._started, self._holder):
            process.wait()
        self._holder.stdout.close()

    def _inside(self, command):
        spaces = ("--net", "--mount", "--uts", "--ipc", "--pid")
        entry = ("nsenter", "--target", str(self.init.pid), *spaces, "env", "--chdir=/mnt")
        return [*entry, *map(str, command)]

    def _environment(self, variables):
        return {k: v for k, v in {**self.variables, **variables}.items() if v is not None}


class Network:
    def __init__(self, folder):
        self.folder, self.hosts, self._numbers = folder, [], count(2)
        self._switch = Host(folder / "switch")
        self._switch.run("sh", "-ec", "ip link add name hub type bridge; ip link set hub up")

    def host(self, kind, **variables):
        number = next(self._numbers)
        host, port = Host(self.folder / f"{kind}{number}", **variables), f"port{number}"
        host.ip = f"{SUBNET}.{number}"
        self.hosts.append(host)
        # From outside, where both machines' process ids are known.
        switch = ["nsenter", "--target", str(self._switch.init.pid), "--net"]
        cable = f"ip link add name {port} type veth peer name eth0 netns {host.init.pid}"
        subprocess.run([*switch, *cable.split()], check=True, env=VARIABLES)
        self._switch.run("ip", "link", "set", port, "master", "hub", "up")
        host.run("sh", "-ec", f"ip address add {host.ip}/24 dev eth0; ip link set eth0 up")
        wait_until(lambda: "LOWER_UP" in host.run("ip", "link", "show", "eth0").stdout)
        return host

    def close(self):
        for host in (*self.hosts, self._switch):
            host.lose()
