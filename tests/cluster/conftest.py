import os
import shutil
import subprocess

import pytest

from cluster.hosts import PATH, UNSHARE, Network
from cluster.lab import Lab, outcome, write_study


@pytest.fixture(scope="session")
def need():
    def programs(*names):
        if missing := [name for name in names if not shutil.which(name, path=PATH)]:
            pytest.skip(f"{', '.join(missing)} is not installed: see .ci/install-servers")

    return programs


@pytest.fixture(scope="session")
def network(need, tmp_path_factory):
    need("ip", "unshare", "nsenter", "ps")
    if os.geteuid() or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces need root")
    network = Network(tmp_path_factory.mktemp("network"))
    yield network
    network.close()


@pytest.fixture(scope="session")
def running_lab(need, network):
    need("weed")
    return Lab(network)


@pytest.fixture
def lab(running_lab):
    """With its gate closed. Whatever a test breaks, the next finds a head and two workers."""
    lab = running_lab
    if len(lab.workers) != 2:
        lab.start_cluster()
    lab.gate.close()
    yield lab
    lab.gate.open()
    lab.set_mlflow_reachable(True)


@pytest.fixture(scope="session")
def undisturbed(network):
    """The outcome of `skewtune run` on one machine."""
    alone = network.host("alone")
    alone.run("skewtune", "run", write_study(alone.folder, "study"), "--out", "out", "--cores", "1")
    return outcome(alone.folder / "out")
