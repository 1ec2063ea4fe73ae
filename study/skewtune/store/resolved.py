"""A stored study as a study file that depends on no preset."""

from typing import Any

from skewtune.spec.yaml_file import to_yaml
from skewtune.store.manifest import Manifest
from skewtune_spaces import Params


def resolved_study_file(manifest: Manifest) -> str:
    """Running it goes on with the same study."""
    return to_yaml(
        {
            "version": 1,
            "name": manifest.name,
            "datasets": [{**d.source, "params": _given(d.space)} for d in manifest.datasets],
            "methods": [
                {"name": method.name, "method": method.method, "params": _given(method.overrides)}
                for method in manifest.datasets[0].methods
            ],
            "search_space": {},
            "trials": manifest.trials,
            **manifest.settings.model_dump(mode="json"),
            "tracking_uri": manifest.tracking_uri,
        }
    )


def _given(params: Params) -> dict[str, Any]:
    return params.model_dump(mode="json", exclude_none=True)
