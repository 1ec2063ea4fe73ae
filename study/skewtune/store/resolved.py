"""A stored study as a study file that depends on no preset."""

from skewtune.spec.yaml_file import to_yaml
from skewtune.store.manifest import Manifest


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
                    "params": method.overrides.written() | method.adapted,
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
