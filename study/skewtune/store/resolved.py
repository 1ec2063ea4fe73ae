"""A stored study as a study file that depends on no preset."""

from typing import Any

from skewtune.spec.yaml_file import to_yaml
from skewtune.store.manifest import DatasetPlan, Manifest
from skewtune_spaces import Params


def resolved_study_file(manifest: Manifest) -> str:
    """Running it goes on with the same study."""
    first = manifest.datasets[0]
    return to_yaml(
        {
            "version": 1,
            "name": manifest.name,
            "datasets": [_dataset_entry(dataset) for dataset in manifest.datasets],
            "methods": [
                {"name": method.name, "method": method.method, "params": _own(method.space, first)}
                for method in first.methods
            ],
            "search_space": {},
            "trials": manifest.trials,
            **manifest.settings.model_dump(mode="json"),
            "tracking_uri": manifest.tracking_uri,
        }
    )


def _dataset_entry(dataset: DatasetPlan) -> dict[str, Any]:
    return {**dataset.source, "params": dataset.space.model_dump(mode="json", exclude_none=True)}


def _own(space: Params, dataset: DatasetPlan) -> dict[str, Any]:
    shared = dataset.space.model_dump(mode="json")
    own = space.model_dump(mode="json", exclude_none=True)
    return {key: domain for key, domain in own.items() if domain != shared[key]}
