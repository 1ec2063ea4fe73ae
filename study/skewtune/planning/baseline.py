"""Today's score as an entry of the leaderboard."""

from collections.abc import Sequence

from skewtune.common.errors import InputError
from skewtune.store.manifest import BASELINE, MethodPlan
from skewtune_spaces import Params
from skewtune_trainables.decisions.objectives import Objective


def plan_baseline(objective: Objective, methods: Sequence[MethodPlan]) -> MethodPlan:
    """It gets its threshold as the methods do. A bare score has no `argmax`, so that is `tuned`."""
    if len(objective.classes) > 2 and not _is_about_one_class(objective):
        raise InputError(
            f"baseline: one score cannot tell {len(objective.classes)} classes apart. Set "
            "'positive' to one class, and choose an objective for that class, such as "
            "recall_at_precision=0.8."
        )
    if any(method.name == BASELINE for method in methods):
        raise InputError(f"baseline: a method is called '{BASELINE}' too. Give it another 'name'.")
    is_calibrated = any(m.space.domains().get("decision") == "calibrated" for m in methods)
    return MethodPlan(
        name=BASELINE,
        method=BASELINE,
        space=Params.of({"decision": "calibrated" if is_calibrated else "tuned"}),
        has_network=False,
        round_size=1,
        trial_seconds=0,
    )


def _is_about_one_class(objective: Objective) -> bool:
    if objective.name in ("f1", "auc", "average_precision"):
        return bool(objective.focus)
    is_pair_of_costs = objective.name == "cost" and not objective.argument.startswith("{")
    return bool(objective.floor) or objective.name == "fbeta" or is_pair_of_costs
