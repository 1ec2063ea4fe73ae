"""The files in docker/. No image is built: their start commands run natively."""

import json
import os
import re
import subprocess
from importlib.metadata import version

import pytest
from ruamel.yaml import YAML

from cluster.hosts import PATH, ROOT
from cluster.lab import SLOW, outcome, write_study
from mlflow_runs import wait_until

DOCKER = ROOT / "docker"
# The fields in use, each with its type, as KubeRay's RayCluster API (ray.io/v1) defines them.
GROUP = {"rayStartParams": dict, "template": dict}
WORKER_GROUP = {**GROUP, "groupName": str, "replicas": int, "minReplicas": int, "maxReplicas": int}
AUTOSCALER = {"version": str, "idleTimeoutSeconds": int, "env": list}
CLUSTER = {
    "rayVersion": str,
    "enableInTreeAutoscaling": bool,
    "autoscalerOptions": dict,
    "headGroupSpec": dict,
    "workerGroupSpecs": list,
}


def read_secrets(path):
    return dict(line.split("=") for line in path.read_text().split())


@pytest.fixture
def secrets(tmp_path):
    subprocess.run([DOCKER / "make-secrets", tmp_path / ".env"], check=True)
    return tmp_path / ".env"


def compose(env_file, *files):
    options = [word for name in files for word in ("--file", DOCKER / name)]
    command = ["docker-compose", "--env-file", env_file, *options, "config", "--format", "json"]
    return subprocess.run(command, env={"PATH": PATH}, capture_output=True, text=True)


def manifests(name):
    return list(YAML(typ="safe").load_all(DOCKER / "kubernetes" / name))


def test_secrets_are_private_random_and_made_once(secrets):
    made = read_secrets(secrets)
    subprocess.run([DOCKER / "make-secrets", secrets], check=True)
    assert read_secrets(secrets) == made
    assert len(set(made.values())) == len(made)
    assert secrets.stat().st_mode & 0o077 == 0


def test_compose_is_valid_and_closed(need, secrets):
    need("docker-compose")
    services = json.loads(compose(secrets, "compose.yaml").stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert "healthcheck" in services.pop("postgres")
    for name, service in services.items():
        assert service["command"][0] == name
        assert service["healthcheck"]["test"] == ["CMD", "start", "check", name]

    with_gpus = json.loads(compose(secrets, "compose.yaml", "compose.gpu.yaml").stdout)
    assert with_gpus["services"]["worker"]["build"]["args"] == {"DEVICE": "cuda"}
    assert "run docker/make-secrets" in compose(os.devnull, "compose.yaml").stderr


def test_the_dockerfile_copies_what_its_context_holds():
    copies = re.findall(r"^COPY (.+) \S+$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    sources = {source for line in copies for source in line.split()}
    admitted = re.findall(r"^!(.+)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sources == set(admitted)
    assert all((ROOT / source).exists() for source in sources)


def test_the_kubernetes_manifests_are_valid(secrets):
    from kubernetes_validate import validate

    def types(section):
        return {key: type(value) for key, value in section.items()}

    [cluster] = manifests("ray.yaml")
    spec = cluster["spec"]
    head, workers = spec["headGroupSpec"], spec["workerGroupSpecs"]
    assert (types(spec), types(spec["autoscalerOptions"])) == (CLUSTER, AUTOSCALER)
    assert [types(group) for group in (head, *workers)] == [GROUP, WORKER_GROUP, WORKER_GROUP]
    assert spec["rayVersion"] == version("ray")

    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}}
    pods = [{**pod, **group["template"]} for group in (head, *workers)]
    for resource in (*pods, *manifests("mlflow.yaml")):
        validate(resource, "1.33", strict=True)
    text = "".join(path.read_text() for path in DOCKER.glob("kubernetes/*.yaml"))
    assert set(re.findall(r"name: skewtune, key: (\w+)", text)) < read_secrets(secrets).keys()


@pytest.mark.cluster
def test_the_native_stack_runs_a_study_against_postgresql(need, network, undisturbed):
    need("postgres", "initdb", "pg_isready")
    host = network.host("native")
    stack = host.start("native", "sh", "-c", 'echo $$ >pid; exec python "$0"', DOCKER / "native.py")
    wait_until(lambda: "Ready" in host.log("native") or stack.poll() is not None, 2 * SLOW)
    assert stack.poll() is None, host.log("native")

    host.variables |= read_secrets(host.folder / ".cluster/.env")
    host.variables["RAY_ADDRESS"] = "http://127.0.0.1:8265"
    host.variables["MLFLOW_TRACKING_URI"] = "http://127.0.0.1:5000"
    study = write_study(host.folder, "native", resources={"gpu": "auto"})
    study_id = json.loads(host.run("skewtune", "submit", study, "--wait", "--json").stdout)["id"]
    host.run("skewtune", "fetch", study_id, "--out", "out")
    assert outcome(host.folder / "out") == undisturbed
    assert json.loads(host.run("skewtune", "sync", "out", "--json").stdout)["configs"] == 0
    listeners = [line.split()[3] for line in host.run("ss", "-Hltn").stdout.splitlines()]
    assert [address for address in listeners if not re.search(r"127\.0\.0\.1|::1", address)] == []

    host.run("sh", "-c", "kill $(cat pid)")
    assert stack.wait(SLOW) == 0
    assert not re.search("postgres|mlflow|ray", host.commands())
