"""Joins a Ray cluster, or starts one that nothing outside this machine can reach or hear."""

import logging
from unittest import mock

import ray
from ray._private.node import Node

from skewtune.engine.cores import usable_cores


def start_ray(scratch: str, cores: int, address: str) -> None:
    if address:
        ray.init(address, logging_level=logging.WARNING)
        return
    # The API server asks the cloud metadata addresses where it runs, whatever the settings say,
    # and takes half of the start's time. Tune needs none, but no public option leaves it out.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            num_cpus=cores or usable_cores(),
            include_dashboard=False,
            logging_level=logging.WARNING,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )
