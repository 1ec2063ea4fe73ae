"""`skewtune run` as users run it: its own process, with the real Ray, Optuna and MLflow."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil
import pytest

from inline import run_inline
from mlflow_runs import runs_of, snapshot, wait_until
from toy import outcome, toy_study, toy_table

CLASSES = (">50K", "<=50K [é]%")


class Run:
    """Its processes are known by a mark in their environment, so orphans are found too."""

    def __init__(self, folder, *options, **environment):
        self.mark, self.out = uuid.uuid4().hex, folder / "studies" / "study"
        self._process = subprocess.Popen(
            [sys.executable, "-m", "skewtune", "run", "study.yaml", "--json", *options],
            cwd=folder,
            env={**os.environ, **environment, "TEST_MARK": self.mark, "SPT_NOENV": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def records(self):
        return len(list(self.out.glob("datasets/**/0*.json")))

    def wait_for_records(self, count):
        wait_until(lambda: self.records() >= count or self._process.poll() is not None, 180)
        assert self._process.poll() is None, self._process.communicate()

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found

    def addresses(self):
        pids = {process.pid for process in self.processes()}
        sockets = [socket for socket in psutil.net_connections("tcp") if socket.pid in pids]
        ends = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
        return {ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in ends}

    def end(self, by=None):
        if by:
            os.killpg(self._process.pid, by)
        self.stdout, self.stderr = self._process.communicate(timeout=400)
        return self._process.returncode


def write_study(folder):
    table = toy_table(names=CLASSES)
    study = toy_study(folder, table, trials=16, params={"epochs": 8})
    (folder / "study.yaml").write_text(json.dumps(study))
    # Modules of the user's must not shadow ours, or those that we use.
    (folder / "study.py").write_text("raise SystemExit('imported')")
    return folder


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("undisturbed"))
    run = Run(folder, "--cores", "2", RAY_ADDRESS="127.0.0.1:9")
    run.wait_for_records(1)
    run.seen_addresses, run.seen_processes = run.addresses(), len(run.processes())
    assert run.end() == 0, run.stderr
    run.results = json.loads(run.stdout)
    return run


def test_the_results_equal_those_of_one_process(undisturbed, tmp_path):
    inline = run_inline(write_study(tmp_path) / "study.yaml", tmp_path / "out")
    assert outcome(undisturbed.results) == outcome(inline)


def test_ray_stays_on_loopback_is_quiet_and_leaves_nothing(undisturbed):
    assert undisturbed.seen_processes >= 5
    assert undisturbed.seen_addresses
    assert all(address.is_loopback for address in undisturbed.seen_addresses)
    assert undisturbed.processes() == []
    assert "trials, " in undisturbed.stderr
    assert not any(word in undisturbed.stderr for word in ("INFO", "WARNING", "pid=", "\x1b"))


def test_mlflow_has_a_run_per_method_and_config(undisturbed):
    results = undisturbed.results
    runs = runs_of(results["tracking_uri"], results["id"])
    parents = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert len(runs) - len(parents) == 2 * 4 * 16
    assert sorted(run.data.metrics["test_gmean"] for run in parents) == pytest.approx(
        sorted(method["test"]["gmean"] for method in results["datasets"][0]["methods"])
    )


def test_after_ctrl_c_and_kill_the_same_command_ends_as_if_undisturbed(undisturbed, tmp_path):
    folder = write_study(tmp_path)
    interrupted = Run(folder, "--cores", "1")
    interrupted.wait_for_records(3)
    assert interrupted.end(signal.SIGINT) == 130
    assert "Traceback" not in interrupted.stderr
    assert interrupted.processes() == []

    killed = Run(folder, "--cores", "1")
    killed.wait_for_records(killed.records() + 8)
    killed.end(signal.SIGKILL)
    wait_until(lambda: not killed.processes())

    resumed = Run(folder, "--cores", "1")
    assert resumed.end() == 0, resumed.stderr
    results, expected = json.loads(resumed.stdout), undisturbed.results
    assert outcome(results) == outcome(expected)
    assert snapshot(results["tracking_uri"], results["id"]) == snapshot(
        expected["tracking_uri"], expected["id"]
    )
