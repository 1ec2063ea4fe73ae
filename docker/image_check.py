"""Runs a study in the image that image-check has built, then on Compose's services in it."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import native

# The services share one network here, so each has an address of its own on loopback, and the
# head's agent leaves its port to the worker's health check.
ADDRESSES = {"mlflow": "127.0.0.1", "head": "127.0.0.2", "worker": "127.0.0.3"}
OPTIONS = {
    "mlflow": [],
    "head": ["--node-ip-address", ADDRESSES["head"], "--dashboard-agent-listen-port", "52366"],
    "worker": ["--node-ip-address", ADDRESSES["worker"]],
}
STUDY = ["builtin:wdbc", "--methods=lightgbm,cost_sensitive", "--trials=2", "--json"]
KUBERAY_PROBE = "wget -q -O- http://localhost:52365/api/local_raylet_healthz | grep success"


class Container:
    """Runs commands as the image's user, with the image's variables and those given."""

    def __init__(self, image: str, variables: dict[str, str], shm_size: str = "64m") -> None:
        hosts = [f"--add-host={name}:{address}" for name, address in ADDRESSES.items()]
        name = output("buildah", "from", "--pull=never", f"--shm-size={shm_size}", *hosts, image)
        config = json.loads(output("buildah", "inspect", name))["OCIv1"]["config"]
        environment = [f"--env={key}={value}" for key, value in variables.items()]
        self.docker_exec = ["buildah", "run", *environment, name, "--"]
        self.docker_run = [*self.docker_exec, *config["Entrypoint"]]
        self.default_command = config["Cmd"]

    def run(self, *words: str) -> str:
        return output(*self.docker_run, *words)


def main(device: str, folder: Path) -> None:
    output("ip", "link", "set", "lo", "up")
    output("buildah", "rm", "--all")
    image = f"skewtune:{device}"
    container = Container(image, {})
    check_contents(container, device)
    alone = container.run("skewtune", "run", *STUDY, "--out=study")
    container.run("skewtune", "report", "study")
    container.run("skewtune", "export", "study", "--to=exports")
    check("run, report and export succeed")
    submitted = submit_study(image, folder)
    check("its winners and test scores equal those of run", winners(submitted) == winners(alone))


def check_contents(container: Container, device: str) -> None:
    check("the user is not root", container.run("id", "-u") != "0")
    check("the default command helps", "submit" in container.run(*container.default_command))
    container.run("pip", "check")
    check("no requirement is broken")
    container.run("python", "-c", "import lightgbm")
    check("LightGBM loads without torch, which would lend it an OpenMP library")
    toolkit = container.run("python", "-c", "import torch; print(torch.version.cuda)")
    check(f"torch is built for {device}", (toolkit == "None") == (device == "cpu"))
    container.run("bash", "-lc", "command -v ray")
    check("a login shell, in which KubeRay starts it, finds ray")


def submit_study(image: str, folder: Path) -> str:
    services = compose_services(folder)
    mlflow, head = services["mlflow"]["environment"], services["head"]["environment"]
    mlflow["MLFLOW_BACKEND_STORE_URI"] = native.DATABASE
    credentials = {
        "RAY_ADDRESS": "http://127.0.0.1:8265",
        "RAY_AUTH_TOKEN": head["RAY_AUTH_TOKEN"],
        "MLFLOW_TRACKING_URI": "http://127.0.0.1:5000",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": mlflow["MLFLOW_AUTH_ADMIN_PASSWORD"],
    }
    laptop = Container(image, credentials)
    with ExitStack() as stack:
        stack.enter_context(native.postgres(folder, services["postgres"]["environment"]))
        for name, options in OPTIONS.items():
            service = services[name]
            container = Container(image, service["environment"], service.get("shm_size", "64m"))
            command = [*container.docker_run, *service["command"], *options]
            probe = [*container.docker_exec, *service["healthcheck"]["test"][1:]]
            early = subprocess.run(probe, capture_output=True)
            running = native.running(name, command, probe, folder, {}, stdin=subprocess.DEVNULL)
            stack.enter_context(running)
            check(f"{name} passes its health check, and did not before", early.returncode != 0)
        laptop.run("bash", "-c", KUBERAY_PROBE)
        check("the worker answers KubeRay's probe")
        study = json.loads(laptop.run("skewtune", "submit", *STUDY, "--wait"))["id"]
        laptop.run("skewtune", "fetch", study, "--out=study")
        missed = json.loads(laptop.run("skewtune", "sync", "study", "--json"))["configs"]
        check("a study is submitted and fetched, and MLflow holds all its configs", missed == 0)
    return laptop.run("skewtune", "results", "study", "--json")


def compose_services(folder: Path) -> dict[str, Any]:
    output(native.HERE / "make-secrets", folder / ".env")
    files = ("--env-file", folder / ".env", "--file", native.HERE / "compose.yaml")
    return dict(json.loads(output("docker-compose", *files, "config", "--format=json"))["services"])


def winners(results: str) -> list[tuple[Any, ...]]:
    [dataset] = json.loads(results)["datasets"]
    return [(each["name"], each["best_params"], each["test"]) for each in dataset["methods"]]


def output(*command: str | Path) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        shown = " ".join(word for word in map(str, command) if not word.startswith("--env="))
        sys.exit(f"{done.stdout}{done.stderr}FAILED  {shown}")
    return done.stdout.strip()


def check(claim: str, holds: bool = True) -> None:
    if not holds:
        sys.exit(f"FAILED  {claim}")
    print(f"ok  {claim}")


if __name__ == "__main__":
    scratch = Path(sys.argv[2])
    try:
        main(sys.argv[1], scratch)
    except SystemExit:
        for log in sorted(scratch.glob("*.log")):
            print(f"-- The end of {log.name}", *log.read_text().splitlines()[-30:], sep="\n")
        raise
