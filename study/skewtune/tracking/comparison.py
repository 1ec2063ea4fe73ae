"""What a method's run learns at the study's end, from the comparison with the other methods."""

import math

from skewtune.results.model import DatasetResult
from skewtune.results.scores import Difference
from skewtune.results.standing import standing_of
from skewtune.tracking.content import Point, RunContent, saving_scores
from skewtune.tracking.metric_keys import param_key
from skewtune.tracking.provenance import LONGEST_TAG

COMPARISON_TAGS = frozenset({"verdict", "statistics", "standing", "reference", "vs_reference"})
"""A run loses those that no longer apply."""
LONGEST_REFERENCE = 100


def compared(dataset: DatasetResult, name: str) -> RunContent:
    """A difference's key names what it is against, since MLflow cannot delete a metric."""
    method, against, reference = dataset.method(name), dataset.baseline, dataset.reference
    leads = dataset.selected is not None and dataset.selected.method == name
    tags = {"leader": str(leads).lower(), "verdict": dataset.verdict}
    tags |= {"statistics": dataset.statistics, "reference": reference or ""}
    scores: dict[str, float] = {}
    if method.test and (leads or method.from_leader):
        tags["standing"] = standing_of(method.from_leader) if method.from_leader else "leader"
        scores |= _difference("vs_leader", method.from_leader)
    if method.test and reference and (method.is_reference or method.difference):
        tags["vs_reference"] = standing_of(method.difference) if method.difference else "reference"
        scores |= _difference(f"vs/{param_key(reference[:LONGEST_REFERENCE])}", method.difference)
    if against:
        tags["baseline"] = against.column
        tags["switch_to"] = str(against.switch and against.method == name).lower()
    if method.test and (saved := (method.test.savings or {}).get("baseline")):
        scores |= saving_scores("baseline", saved)
    return RunContent(
        tags={key: text[:LONGEST_TAG] for key, text in tags.items() if text},
        points=[Point(f"test_{key}", v, 0) for key, v in scores.items() if math.isfinite(v)],
    )


def _difference(key: str, difference: Difference | None) -> dict[str, float]:
    """None is an entry's difference from itself."""
    mean, (low, high) = (difference.mean, difference.interval) if difference else (0.0, (0.0, 0.0))
    return {key: mean, f"{key}_low": low, f"{key}_high": high}
