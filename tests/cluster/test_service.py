"""Studies on a cluster that works."""

import json

import numpy as np
import pandas as pd
import pytest

from cluster.lab import CONFIGS, GRPC_PORT, PASSWORD, S3_SECRET, SLOW, TOKEN, outcome, write_study
from mlflow_runs import wait_until

pytestmark = pytest.mark.cluster

SUBMIT_AS_IF_LARGE = """
import skewtune
from skewtune.cluster import payload
payload.MOST_BYTES = 100_000
print(skewtune.submit("large.json").id)
"""


def test_two_studies_share_the_cluster_and_are_watched_from_the_laptop(lab, undisturbed):
    first = lab.submit("first")
    lab.gate.hold()
    again = lab.skewtune("submit", "first.json")
    assert (again["id"], again["already_running"]) == (first, True)
    assert again["link"].startswith("http://10.78.0.1:5000/#/experiments/")
    second = lab.submit("second", trials=4)
    listed = {study["id"]: study["state"] for study in lab.skewtune("status")["studies"]}
    assert (listed[first], listed[second]) == ("running", "running")

    # No round has ended, yet MLflow has curves.
    live = wait_until(lambda: [r for r in lab.mlflow_runs(first) if r["data"].get("metrics")], SLOW)
    assert {run["info"]["status"] for run in live} == {"RUNNING"}

    # The first study's rounds go on one at a time, until the second has a worker beside it.
    def both_train():
        waiting = lab.gate.waiting()
        if len(waiting) == 2 and len({job for _, _, job in waiting.values()}) == 1:
            lab.gate.allow([min(waiting)])
        return len({job for _, _, job in waiting.values()}) == 2

    wait_until(both_train, SLOW)
    shown = lab.laptop.run("skewtune", "status", first).stdout
    assert f"{first}: running" in shown
    assert "cost_sensitive" in shown
    assert again["link"] in shown

    logs = lab.finish(first) + lab.finish(second)
    fetched = lab.fetch(first)
    assert outcome(fetched) == undisturbed
    assert lab.skewtune("status", second)["state"] == "finished"
    assert len(lab.mlflow_runs(first)) == CONFIGS
    lab.laptop.run("skewtune", "export", f"fetched/{first}", "--to", "exports", "--trust-code")

    changed = [{"name": "cost_sensitive", "params": {"tau": 1.5}}]
    study = write_study(lab.laptop.folder, "first", methods=changed)
    refusal = lab.laptop.run("skewtune", "submit", study, check=False)
    assert refusal.returncode == 2
    assert "params.tau was" in refusal.stderr

    seen = [logs.encode(), json.dumps(lab.ray_api("/api/jobs/")).encode()]
    folders = [fetched, lab.laptop.folder / "home", lab.mlflow.folder / "home/artifacts"]
    folders += [node.folder for node in (lab.head, *lab.workers)]
    seen += [p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file()]
    for secret in (TOKEN, PASSWORD, S3_SECRET):
        assert not any(secret.encode() in content for content in seen)


def test_what_is_wrong_with_the_way_in_is_said_in_one_line(lab):
    study, head = write_study(lab.laptop.folder, "refused"), lab.head.ip
    for command, variables, cause in [
        (["status"], {"RAY_AUTH_TOKEN": "wrong"}, "refuses the token"),
        (["status"], {"RAY_AUTH_TOKEN": None}, "asks for a token"),
        (["status", "--address", f"http://{head}:8266"], {}, "nothing listens there"),
        (["status", "--address", "http://10.77.0.250:8265"], {}, "Cannot reach Ray"),
        (["status", "--address", f"http://{lab.mlflow.ip}:5000"], {}, "is not Ray"),
        (["status", "--address", f"http://{head}:{GRPC_PORT}"], {}, "may be Ray's GCS"),
        (["logs", "nobody-0123456789"], {}, "has no study"),
        (["submit", study], {"MLFLOW_TRACKING_PASSWORD": "wrong"}, "credentials are wrong"),
        (["submit", study, "--storage", "/proc/nowhere"], {}, "Cannot write to /proc/nowhere"),
        (["fetch", "a-1", "--storage", "s3://studies"], {"AWS_SECRET_ACCESS_KEY": "no"}, "Cannot"),
    ]:
        done = lab.laptop.run("skewtune", *command, check=False, **variables)
        assert done.returncode
        [line] = done.stderr.splitlines()
        assert cause in line


def test_large_data_goes_through_mlflow_and_to_each_node_once(lab):
    numbers = np.random.default_rng(0).random((20_000, 50))
    table = pd.DataFrame(numbers).add_prefix("x").assign(rare=numbers[:, 0] < 0.1)
    table.to_parquet(lab.laptop.folder / "large.parquet")
    write_study(lab.laptop.folder, "large", datasets=[{"path": "large.parquet", "target": "rare"}])
    before = [worker.bytes_received() for worker in lab.workers]

    study_id = lab.laptop.run("python", "-c", SUBMIT_AS_IF_LARGE).stdout.strip()
    assert "Error" not in lab.finish(study_id)

    received = [
        w.bytes_received() - earlier for w, earlier in zip(lab.workers, before, strict=True)
    ]
    assert numbers.nbytes < max(received) < 2 * numbers.nbytes
    assert list(lab.mlflow.folder.glob("home/artifacts/*/study/inputs/*.npz"))
    fetched = lab.fetch(study_id)
    assert outcome(fetched)[0] == "finished"
    assert not (fetched / "inputs").exists()


MY_CODE = """
from sklearn.linear_model import LogisticRegression

def squared(outputs, targets):
    return (1 - outputs.softmax(1).gather(1, targets[:, None])[:, 0]) ** 2

def make_model():
    return LogisticRegression(class_weight="balanced")
"""
WITH_OWN_CODE = """
import os, skewtune
accuracy = lambda labels, scores: (scores.argmax(1) == labels).mean()
print(skewtune.submit("own.json", objective=accuracy).id)
del os.environ["MLFLOW_TRACKING_URI"]
skewtune.run("own.json", "here", objective=accuracy, engine="inline", progress=False)
"""


def test_own_code_from_a_module_and_from_a_notebook_runs_there_as_here(lab):
    (lab.laptop.folder / "my_code.py").write_text(MY_CODE)
    methods = [{"estimator": "my_code:make_model"}, {"name": "own", "method": "cost_sensitive"}]
    params = {"loss": "my_code:squared", "epochs": 3}
    write_study(lab.laptop.folder, "own", methods=methods, params=params, trials=2)
    ran = lab.laptop.run("python", "-c", WITH_OWN_CODE)
    lab.finish(study_id := ran.stdout.strip())
    there = outcome(lab.fetch(study_id))
    assert there[0] == "finished"
    assert there == outcome(lab.laptop.folder / "here")


def test_a_blend_at_a_floor_and_by_time_runs_there_as_here(lab):
    keys = {
        "datasets": [{"path": "rows.csv", "target": "class", "time": "c", "positive": "rare"}],
        "methods": ["linear", "lightgbm", "blend"],
        "objective": {"recall_at_specificity": 0.7},
        "confidence": 0.8,
    }
    study = write_study(lab.laptop.folder, "blended", params={}, trials=2, **keys)
    both = WITH_OWN_CODE.replace("own.json", study).replace(", objective=accuracy", "")
    ran = lab.laptop.run("python", "-c", both.replace('"here"', '"blended"'))
    lab.finish(study_id := ran.stdout.strip())
    there = outcome(lab.fetch(study_id))
    assert there[0] == "finished"
    assert there == outcome(lab.laptop.folder / "blended")
