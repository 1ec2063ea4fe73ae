"""A stored study as a study file that depends on no preset."""

from typing import Any

from skewtune.spec.yaml_file import to_yaml
from skewtune.store.manifest import Manifest, MethodPlan


def resolved_study_file(manifest: Manifest) -> str:
    """Running it goes on with the same study."""
    return to_yaml(
        {
            "version": 1,
            "name": manifest.name,
            "datasets": [{**d.source, "params": d.space.written()} for d in manifest.datasets],
            "methods": [
                {
                    "name": method.name,
                    "method": method.method,
                    "params": method.overrides.written() | _adapted_everywhere(manifest, method),
                }
                | ({"patience": method.patience} if method.patience else {})
                | {"warm_start": bool(method.portfolio)}
                for method in manifest.datasets[0].methods
            ],
            "search_space": {},
            "trials": manifest.trials,
            **manifest.settings.model_dump(mode="json"),
            "tracking_uri": manifest.tracking_uri,
        }
    )


def _adapted_everywhere(manifest: Manifest, method: MethodPlan) -> dict[str, Any]:
    """A study file cannot say what one method takes on one data set. The directory knows."""
    alike = [plan.adapted for _, plan in manifest.entries() if plan.name == method.name]
    return {k: v for k, v in method.adapted.items() if all(each.get(k) == v for each in alike)}
