"""Placement, with Ray's logical GPUs and its real autoscaler. No card is involved."""

import json

import pytest

from cluster.lab import write_study

pytestmark = pytest.mark.cluster

NO_COMMANDS = ("initialization", "setup", "head_setup", "worker_setup")
AUTOSCALING = {
    "cluster_name": "lab",
    "provider": {
        "type": "external",  # Ray's own provider for tests, which starts nodes as processes.
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "gcs_address": "127.0.0.1:6379",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "gpu": {
            "resources": {"CPU": 4, "GPU": 1, "object_store_memory": 200 * 2**20},
            "node_config": {},
            "max_workers": 1,
        },
    },
    "max_workers": 1,
    "idle_timeout_minutes": 10,
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{kind}_commands": [] for kind in (*NO_COMMANDS, "head_start_ray", "worker_start_ray")},
}
SMALL = {"params": {"epochs": 3, "ensemble": 1}, "trials": 4}


def test_gpu_workers_grow_from_zero_and_what_none_can_meet_is_refused(running_lab):
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

    lab = running_lab
    config = lab.shared / "autoscaling.json"
    config.write_text(json.dumps(AUTOSCALING))
    lab.start_cluster(
        *(0, "--autoscaling-config", config),
        RAY_FAKE_CLUSTER="1",
        RAY_enable_autoscaler_v2="1",
        RAY_CLOUD_INSTANCE_ID=FAKE_HEAD_NODE_ID,
        RAY_OVERRIDE_NODE_ID_FOR_TESTING=FAKE_HEAD_NODE_ID,
    )
    greedy = lab.submit("greedy", resources={"cpu": 64, "gpu": 0})
    methods = ["plain", "balanced_forest"]
    study = write_study(lab.laptop.folder, "auto", methods=methods, resources={}, **SMALL)
    done = lab.laptop.run("skewtune", "submit", study, "--wait", "--json", check=False)

    [dataset] = json.loads(done.stdout)["results"]["datasets"]
    by_name = {method["name"]: method for method in dataset["methods"]}
    assert done.returncode == 1
    assert "was given a GPU" in by_name["plain"]["error"]
    assert by_name["balanced_forest"]["state"] == "finished"
    groups = lab.ray_api("/api/v0/placement_groups?detail=1")["data"]["result"]["result"]
    asked = [bundle["unit_resources"] for group in groups for bundle in group["bundles"]]
    assert {(b["CPU"], b.get("GPU")) for b in asked} == {(1, 0.25), (1, None), (64, None)}

    assert "A round asks for 64 CPU, but nodes have at most" in lab.finish(greedy)
    assert lab.skewtune("status", greedy)["state"] == "failed"
