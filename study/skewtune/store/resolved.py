"""A stored study as a study file: what it stated, and what planning made of the rest."""

from typing import Any

from skewtune.spec.yaml_file import to_yaml
from skewtune.store.manifest import DatasetPlan, Manifest


def resolved_study_file(manifest: Manifest) -> str:
    """Running it gives the same study, whatever the presets and defaults are by then."""
    methods = {each.name: each for _, each in manifest.entries() if not each.is_baseline}
    has_reference = manifest.reference in manifest.method_names()
    return to_yaml(
        {
            "version": 1,
            "name": manifest.name,
            "datasets": list(map(_dataset_entry, manifest.datasets)),
            "methods": [
                {"name": method.name, "method": method.method, "params": method.params.written()}
                | ({"patience": method.patience} if method.patience else {})
                | {"warm_start": bool(method.portfolio)}
                | ({"swept": method.swept.model_dump(mode="json")} if method.swept else {})
                for method in methods.values()
            ],
            **({"reference": manifest.reference} if has_reference else {}),
            "search_space": manifest.search_space.written(),
            "trials": manifest.trials,
            **manifest.settings.model_dump(mode="json"),
            "tracking_uri": manifest.tracking_uri,
        }
    )


def _dataset_entry(dataset: DatasetPlan) -> dict[str, Any]:
    planned = dataset.source["planned"] | {
        "test": dataset.evaluation,
        "subsample": dataset.subsample or False,
        "methods": {
            method.name: method.space.written()
            for method in dataset.methods
            if not method.is_baseline
        },
    }
    return {**dataset.source, "params": dataset.params.written(), "planned": planned}
