"""What a run was made from: its data, its objective, its sweep and skewtune's version."""

import json
from typing import Any

from skewtune.common.credentials import without_credentials
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan

IN_MEMORY = "data in memory"
LONGEST_TAG = 2000
LONGEST_NAME = 500
LONGEST_SCHEMA = 65_535
FINGERPRINT_DIGITS = 32
"""MLflow takes a digest of at most 36 characters."""


def provenance_tags(manifest: Manifest, dataset: DatasetPlan) -> dict[str, str]:
    goal, test_path = manifest.objective(dataset), dataset.source.get("test_path")
    tags = {
        "data_source": _source(dataset),
        "test_data_source": test_path and _public(test_path),
        "data_fingerprint": dataset.fingerprint,
        "objective": goal.text,
        "positive": goal.classes[goal.positive],
        "confidence": goal.confidence,
        "skewtune_version": manifest.versions.get("skewtune"),
    }
    return {key: str(value)[:LONGEST_TAG] for key, value in tags.items() if value}


def sweep_tags(dataset: DatasetPlan, method: MethodPlan) -> dict[str, str]:
    """The names that the entries of one sweep share."""
    sweeps = {"sweep": method.swept, "data_sweep": dataset.swept}
    return {key: swept.of for key, swept in sweeps.items() if swept}


def swept_params(manifest: Manifest, dataset: DatasetPlan, method: MethodPlan) -> dict[str, object]:
    """Its swept values, and NaN for a number that only other entries sweep."""

    def values(*plans: DatasetPlan | MethodPlan) -> list[tuple[str, object]]:
        sweeps = (plan.swept for plan in plans if plan.swept)
        return [(f"swept_{key}", value) for each in sweeps for key, value in each.values.items()]

    of_all = values(*manifest.datasets, *dataset.methods)
    params: dict[str, object] = {key: "NaN" for key, v in of_all if type(v) in (int, float)}
    return params | dict(values(dataset, method))


def dataset_input(dataset: DatasetPlan) -> dict[str, Any]:
    """The fields of MLflow's `Dataset`. Its source is one that `mlflow.data.get_source` reads."""
    source = _source(dataset)
    scheme = source.partition("://")[0].lower() if "://" in source else "local"
    place: dict[str, object] = {"uri": source}
    if "path" not in dataset.source:
        scheme, place = "code", {"tags": {"source": source}}
    elif scheme in ("http", "https"):
        scheme, place = "http", {"url": source}
    columns = [{"name": each.name, "type": each.type} for each in dataset.data_schema.columns]
    schema = json.dumps({"mlflow_colspec": columns})
    return {
        "name": dataset.name[:LONGEST_NAME],
        "digest": dataset.fingerprint[:FINGERPRINT_DIGITS],
        "source_type": scheme,
        "source": json.dumps(place),
        "schema": schema if columns and len(schema) <= LONGEST_SCHEMA else None,
        "profile": json.dumps({"num_rows": dataset.rows, "num_classes": len(dataset.class_counts)}),
    }


def _source(dataset: DatasetPlan) -> str:
    source = dataset.source
    if "builtin" in source:
        return f"builtin:{source['builtin']}"
    return _public(source.get("path") or source.get("dataset") or IN_MEMORY)


def _public(location: str) -> str:
    """A URL loses its whole query, since a signature may have any name."""
    return without_credentials(location).partition("?")[0] if "://" in location else location
