"""Joins a Ray cluster, or starts one that nothing outside this machine can reach or hear."""

import logging
from unittest import mock

import ray
from ray._private.node import Node

from skewtune.engine.cores import usable_cores

UNNEEDED_STARTS = ("start_api_server", "start_monitor", "start_log_monitor")
"""The API server asks the cloud metadata addresses where it runs, whatever the settings say. The
three take most of Ray's time to start, and no public option leaves them out."""


def start_ray(scratch: str, cores: int, address: str) -> None:
    if address:
        ray.init(address, logging_level=logging.WARNING)
        return
    with mock.patch.multiple(Node, **dict.fromkeys(UNNEEDED_STARTS, mock.DEFAULT)):
        ray.init(
            "local",
            num_cpus=cores or usable_cores(),
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.WARNING,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )
