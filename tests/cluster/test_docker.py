"""The files in docker/, with no image built: `make image-check` does that."""

import json
import os
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from cluster.hosts import PATH, ROOT
from cluster.lab import SLOW, outcome, write_study
from mlflow_runs import wait_until

DOCKER = ROOT / "docker"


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
    return list(YAML(typ="safe").load_all(DOCKER / name))


def test_secrets_are_private_random_and_made_once(secrets):
    made = read_secrets(secrets)
    subprocess.run([DOCKER / "make-secrets", secrets], check=True)
    assert read_secrets(secrets) == made
    assert len(set(made.values())) == len(made)
    assert secrets.stat().st_mode & 0o077 == 0


def test_compose_is_valid_and_closed(need, secrets):
    from ray._private.ray_constants import REQUIRE_SHM_SIZE_THRESHOLD

    need("docker-compose")
    services = json.loads(compose(secrets, "compose.yaml").stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert "healthcheck" in services.pop("postgres")
    for name, service in services.items():
        assert service["command"][0] == name
        assert service["healthcheck"]["test"] == ["CMD", "start", "check", name]

    assert [name for name, service in services.items() if "build" in service] == ["mlflow"]
    assert {(s["image"], s["pull_policy"]) for s in services.values()} == {
        ("skewtune:cpu", "never")
    }
    for name in ("head", "worker"):
        assert int(services[name]["shm_size"]) >= REQUIRE_SHM_SIZE_THRESHOLD

    with_gpus = json.loads(compose(secrets, "compose.yaml", "compose.gpu.yaml").stdout)
    worker = with_gpus["services"]["worker"]
    assert worker["build"] == {**services["mlflow"]["build"], "args": {"DEVICE": "cuda"}}
    assert worker["image"] == "skewtune:cuda"
    assert "run docker/make-secrets" in compose(os.devnull, "compose.yaml").stderr


def test_the_dockerfile_copies_what_its_context_holds():
    copies = re.findall(r"^COPY (.+) \S+$", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)
    sources = {source for line in copies for source in line.split()}
    admitted = re.findall(r"^!(.+)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert sources == set(admitted)
    assert all((ROOT / source).exists() for source in sources)


def test_the_image_check_refuses_an_unknown_device_before_it_builds():
    refusal = subprocess.run([DOCKER / "image-check", "gpu"], capture_output=True, text=True)
    assert (refusal.returncode, refusal.stdout) == (2, "")
    assert "cpu or cuda, not gpu" in refusal.stderr


def ray_cluster(with_gpus):
    [cluster] = manifests("kubernetes/ray.yaml")
    if with_gpus:
        [[patch]] = manifests("kubernetes-gpu/workers.yaml")
        assert (patch["op"], patch["path"]) == ("add", "/spec/workerGroupSpecs/-")
        cluster["spec"]["workerGroupSpecs"].append(patch["value"])
    return cluster


@pytest.mark.parametrize("with_gpus", [False, True])
def test_rays_autoscaler_reads_the_cluster_as_meant(with_gpus):
    from ray.autoscaler._private.kuberay import autoscaling_config

    cluster = ray_cluster(with_gpus)
    cluster["metadata"]["namespace"] = "default"
    config = autoscaling_config._derive_autoscaling_config_from_ray_cr(cluster)
    groups = {
        name: (
            *map(kind["resources"].get, ("CPU", "GPU")),
            kind["min_workers"],
            kind["max_workers"],
        )
        for name, kind in config["available_node_types"].items()
    }
    expected = {"headgroup": (0, None, 0, 0), "cpu": (4, None, 0, 16)}
    assert groups == expected | ({"gpu": (4, 1, 0, 8)} if with_gpus else {})
    assert config["idle_timeout_minutes"] == 5
    assert cluster["spec"]["enableInTreeAutoscaling"] is True
    assert cluster["spec"]["autoscalerOptions"]["version"] == "v2"
    assert f"ray=={cluster['spec']['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()


def test_the_pods_are_valid_and_find_their_secrets_and_each_other(secrets):
    from kubernetes_validate import validate

    spec, mlflow = ray_cluster(with_gpus=True)["spec"], manifests("kubernetes/mlflow.yaml")
    templates = [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}}
    for resource in (*({**pod, **template} for template in templates), *mlflow):
        validate(resource, "1.33", strict=True)

    def variables(container):
        made, found = read_secrets(secrets), {}
        for variable in container["env"]:
            source = variable.get("valueFrom", {}).get("secretKeyRef")
            assert not source or source["name"] == "skewtune"
            found[variable["name"]] = made[source["key"]] if source else variable["value"]
        return found

    nodes = [variables(template["spec"]["containers"][0]) for template in templates]
    for node in (*nodes, variables(spec["autoscalerOptions"])):
        assert node["RAY_AUTH_MODE"] == "token"
        assert node["RAY_AUTH_TOKEN"] == read_secrets(secrets)["RAY_AUTH_TOKEN"]

    stateful_set, service = mlflow
    server = stateful_set["spec"]["template"]["spec"]
    database, tracking = variables(server["initContainers"][0]), variables(server["containers"][0])
    address = f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
    assert tracking["PGPASSWORD"] == database["POSTGRES_PASSWORD"]
    assert nodes[0]["MLFLOW_TRACKING_URI"] == f"http://{address}"
    assert address in tracking["SKEWTUNE_MLFLOW_HOSTS"].split(",")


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
