"""A laptop, a Ray cluster, MLflow and S3, each on a machine of its own."""

import json
import secrets
import shutil
from base64 import b64encode
from pathlib import Path

import numpy as np
import pandas as pd

from cluster.hosts import ROOT
from mlflow_runs import wait_until
from skewtune import load_results
from skewtune.store.directory import StudyDirectory

START = ROOT / "docker/start"
SLOW = 150
"""Seconds that any one step may take."""
GRPC_PORT = 6380
"""Each raylet's. It answers as a GCS on an unusual port would."""
QUICK_HEALTH_CHECKS = {"RAY_health_check_timeout_ms": "4000", "RAY_health_check_period_ms": "1000"}
TOKEN, PASSWORD, S3_SECRET = (secrets.token_hex(16) for _ in range(3))
CONFIGS = 32
"""Of the study below: one search, in two waves of four rounds."""
STUDY = {
    "datasets": [{"path": "rows.csv", "target": "class"}],
    "methods": ["cost_sensitive"],
    "params": {"network": "gated:build", "epochs": 3, "batch_size": 1000, "ensemble": 1},
    "evaluation": {"test": "holdout", "inner_folds": 1},
    "resources": {"gpu": 0},
    "trials": 32,
    "wave": 4,
    "pruning": False,
}


def write_study(folder, name, **keys):
    """Names differ, so that ids do. The results are the same."""
    random = np.random.default_rng(0)
    rare = np.arange(150) % 5 == 0
    table = pd.DataFrame(random.normal(size=(150, 3)) + rare[:, None], columns=list("abc"))
    table.assign(**{"class": np.where(rare, "rare", "common")}).to_csv(
        folder / "rows.csv", index=False
    )
    (folder / ".gitignore").write_text("*.csv\n")
    shutil.copy(Path(__file__).with_name("gated.py"), folder)
    (folder / f"{name}.json").write_text(json.dumps({**STUDY, **keys}))
    return f"{name}.json"


def rounds(folder):
    directory = StudyDirectory(folder)
    return {
        (*search, record.first): record
        for dataset, method in directory.manifest.entries()
        for search in dataset.searches(method.name)
        for record in directory.rounds(search)
    }


def attempts(folder):
    return {record.attempt for record in rounds(folder).values()}


def outcome(folder):
    """Every trial and every score, with no times."""
    results = load_results(folder)
    methods = [m.model_dump(exclude={"seconds"}) for d in results.datasets for m in d.methods]
    return results.state, methods, {key: r.trials for key, r in rounds(folder).items()}


class Gate:
    """The other end of gated.py. Each network takes a turn, so a round takes four."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def close(self):
        self.open()
        for path in self.folder.iterdir():
            path.unlink()
        (self.folder / "closed").touch()

    def open(self):
        (self.folder / "closed").unlink(missing_ok=True)

    def allow(self, turns):
        for turn in turns:
            (self.folder / f"allow-{turn}").touch()

    def waiting(self):
        """By turn: the machine, the process and the job."""
        turns = {int(p.name[5:]): str(p.readlink()).split(" ") for p in self.folder.glob("turn-*")}
        return {n: who for n, who in turns.items() if not (self.folder / f"allow-{n}").exists()}

    def hold(self, workers=2):
        wait_until(lambda: len(self.waiting()) >= workers, SLOW)
        return self.waiting()

    def hold_midway(self):
        """Ten turns of two workers: at least one round has finished, and two are under way."""
        self.hold()
        self.allow(range(10))
        return self.hold()


class Lab:
    def __init__(self, network):
        self.network, self.gate = network, Gate(network.folder / "gate")
        self.shared = network.folder / "shared"
        self.shared.mkdir()
        self.mlflow, self.s3 = network.host("mlflow"), network.host("s3")
        # The laptop knows MLflow by a second address, which the cluster cannot reach.
        self.mlflow.run("ip", "address", "add", "10.78.0.1/24", "dev", "eth0")
        self._everywhere = {
            "RAY_AUTH_TOKEN": TOKEN,
            "AWS_ACCESS_KEY_ID": "lab",
            "AWS_SECRET_ACCESS_KEY": S3_SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{self.s3.ip}:8333",
        }
        self.laptop = network.host(
            "laptop",
            MLFLOW_TRACKING_URI="http://10.78.0.1:5000",
            MLFLOW_TRACKING_USERNAME="admin",
            MLFLOW_TRACKING_PASSWORD=PASSWORD,
            **self._everywhere,
        )
        self.laptop.run("ip", "address", "add", "10.78.0.2/24", "dev", "eth0")
        self._start_servers()
        self.head, self.workers = None, []

    def start_cluster(self, workers=2, *options, **variables):
        """In place of any earlier one."""
        if self.head:
            self.lose(self.head, *self.workers)
        self.head = self._node("head", MLFLOW_TRACKING_URI=f"http://{self.mlflow.ip}:5000")
        self._start_ray(self.head, "head", *options, SKEWTUNE_LISTEN="0.0.0.0", **variables)
        wait_until(lambda: self.head.succeeds(START, "check", "head"), SLOW)
        self.laptop.variables["RAY_ADDRESS"] = f"http://{self.head.ip}:8265"
        for _ in range(workers):
            self.add_worker(wait=False)
        for node in (self.head, *self.workers):
            wait_until(lambda node=node: node.succeeds(START, "check", "worker"), SLOW)
        wait_until(lambda: self.mlflow.succeeds(START, "check", "mlflow"), SLOW)

    def add_worker(self, *options, wait=True):
        worker = self._node("worker", SKEWTUNE_HEAD=f"{self.head.ip}:6379")
        self._start_ray(worker, "worker", *(options or ("--num-cpus", "1")))
        self.workers.append(worker)
        wait_until(lambda: not wait or worker.succeeds(START, "check", "worker"), SLOW)
        return worker

    def worker(self, name):
        return next(worker for worker in self.workers if worker.name == name)

    def lose(self, *nodes):
        for node in nodes:
            node.lose()
        self.workers = [worker for worker in self.workers if worker not in nodes]

    def set_mlflow_reachable(self, reachable):
        self.mlflow.run("ip", "link", "set", "eth0", "up" if reachable else "down")

    def skewtune(self, *arguments, **variables):
        return json.loads(self.laptop.run("skewtune", *arguments, "--json", **variables).stdout)

    def submit(self, name, **keys):
        return self.skewtune("submit", write_study(self.laptop.folder, name, **keys))["id"]

    def log(self, study_id):
        return self.laptop.run("skewtune", "logs", study_id).stdout

    def finish(self, study_id):
        """Returns the job's log."""
        self.gate.open()
        return self.laptop.run("skewtune", "logs", "--follow", study_id).stdout

    def fetch(self, study_id, name="fetched"):
        self.skewtune("fetch", study_id, "--out", f"{name}/{study_id}")
        return self.laptop.folder / name / study_id

    def ray_api(self, path):
        return self._ask(self.laptop.variables["RAY_ADDRESS"] + path, f"Bearer {TOKEN}")

    def mlflow_runs(self, study_id):
        """The tags and the state of its configs' runs."""
        found = self._mlflow(f"experiments/get-by-name?experiment_name={study_id}")
        search = {"experiment_ids": [found["experiment"]["experiment_id"]]}
        runs = self._mlflow("runs/search", json.dumps(search)).get("runs", [])
        return [run for run in runs if any("parentRun" in t["key"] for t in run["data"]["tags"])]

    def _mlflow(self, path, body=""):
        basic = b64encode(f"admin:{PASSWORD}".encode()).decode()
        return self._ask(f"http://10.78.0.1:5000/api/2.0/mlflow/{path}", f"Basic {basic}", body)

    def _ask(self, url, authorization, body=""):
        return json.loads(self.laptop.run("python", "-Sc", ASK, url, authorization, body).stdout)

    def _node(self, kind, **variables):
        return self.network.host(kind, GATE=str(self.gate.folder), **self._everywhere, **variables)

    def _start_ray(self, node, role, *options, **variables):
        sizes = ("--node-ip-address", node.ip, "--object-store-memory", 200 * 2**20)
        options = (*sizes, "--node-manager-port", GRPC_PORT, *options)
        node.start("ray", START, role, *options, **QUICK_HEALTH_CHECKS, **variables)

    def _start_servers(self):
        self.mlflow.start(
            "mlflow",
            *(START, "mlflow"),
            SKEWTUNE_LISTEN="0.0.0.0",
            SKEWTUNE_MLFLOW_HOSTS=f"{self.mlflow.ip}:5000,10.78.0.1:5000",
            MLFLOW_BACKEND_STORE_URI="sqlite:////mnt/mlflow.db",
            MLFLOW_AUTH_ADMIN_PASSWORD=PASSWORD,
            MLFLOW_FLASK_SERVER_SECRET_KEY=secrets.token_hex(16),
        )
        self.s3.start(
            "s3",
            *("nice", "-n", "19"),  # It spins when idle, and Ray's workers would yield to it.
            *("weed", "server", "-s3", "-dir=/mnt", f"-ip={self.s3.ip}", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=20"),
            AWS_ACCESS_KEY_ID="lab",
            AWS_SECRET_ACCESS_KEY=S3_SECRET,
        )


ASK = """
import sys, urllib.request as web
url, authorization, body = sys.argv[1:]
headers = {"Authorization": authorization, "Content-Type": "application/json"}
print(web.urlopen(web.Request(url, body.encode() or None, headers)).read().decode())
"""
