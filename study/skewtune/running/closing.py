"""How a time limit is divided between the training and all that follows it."""

import math
import sys
import time
from collections.abc import Sequence
from functools import lru_cache

from skewtune.engine.speed import TORCH_SECONDS, slowness
from skewtune.planning.plan import Plan
from skewtune.store.manifest import DatasetPlan
from skewtune.store.watcher import Watcher

SECONDS_PER_DATASET = 0.5
SECONDS_PER_ROW, SECONDS_PER_SCORE = 0.6e-6, 0.7e-6
"""For each row that a method's winners score, and for each class of it."""
FIRST_RESULTS = 2
"""A race keeps time for one member and the blend. Each further member shortens it as it begins."""
EXIT_SECONDS = 0.3
"""For the final table, and for the interpreter's own start and end."""
LOADING_SECONDS = 1.5
SHORT_LIMIT = 300
EXTRAS_SHARE = 0.04
"""Of the part of a limit beyond that, for column importance and the rest of the mirror."""
LEAST_SHARE = 0.6
"""Of a limit, for the start and the training."""
MOST_CROWDING = 3.0
DATABASE_SECONDS, DATABASE_SHARE = 3.0, 0.15
"""What starting MLflow on a new database takes, and the share of a race that it may have."""


def final_deadline(plan: Plan, started: float) -> float:
    """By when the study has to return, as a monotonic time."""
    return started + (plan.spec.time_limit or math.inf) - EXIT_SECONDS


def affords_own_database(plan: Plan, cores: int) -> bool:
    """Whether the study fills its own MLflow database as it runs. If not, `ui` does so later."""
    core_seconds = cores * (plan.spec.time_limit or math.inf)
    return not plan.manifest.races or slowness() * DATABASE_SECONDS < DATABASE_SHARE * core_seconds


def training_deadline(plan: Plan, started: float, watchers: Sequence[Watcher] = ()) -> float:
    if not plan.spec.time_limit:
        return math.inf
    return started + plan.spec.time_limit - closing_seconds(plan, pace(started), watchers)


def explaining_deadline(plan: Plan, started: float, watchers: Sequence[Watcher]) -> float | None:
    """For column importance. None if the time to spare would go on loading the models."""
    if not plan.spec.time_limit:
        return math.inf
    spare = plan.spec.time_limit + started - time.monotonic() - EXIT_SECONDS
    spare -= pace(started) * _needed_seconds(plan, watchers, math.inf)
    imports_torch = "torch" not in sys.modules and any(
        method.has_network for _, method in plan.manifest.entries()
    )
    loading = LOADING_SECONDS + TORCH_SECONDS * imports_torch
    return time.monotonic() + spare / 2 if spare / 2 > pace(started) * loading else None


def closing_seconds(plan: Plan, pace: float = 1.0, watchers: Sequence[Watcher] = ()) -> float:
    """What a time limit keeps for all that follows the training."""
    limit = plan.spec.time_limit or 0
    extras = EXTRAS_SHARE * max(0, limit - SHORT_LIMIT)
    needed = _needed_seconds(plan, watchers, FIRST_RESULTS if plan.manifest.races else math.inf)
    return min(pace * needed + EXIT_SECONDS + extras, limit * (1 - LEAST_SHARE))


def result_seconds(dataset: DatasetPlan) -> float:
    """For one method's part in the blend, its decision and its intervals, at a pace of 1."""
    row_seconds = SECONDS_PER_ROW + SECONDS_PER_SCORE * len(dataset.class_counts)
    return len(dataset.folds) * dataset.rows * row_seconds


def _needed_seconds(plan: Plan, watchers: Sequence[Watcher], most_results: float) -> float:
    return sum(watcher.closing_seconds for watcher in watchers) + sum(
        SECONDS_PER_DATASET + min(len(dataset.methods), most_results) * result_seconds(dataset)
        for dataset in plan.manifest.datasets
    )


@lru_cache(maxsize=1)  # One study has one deadline.
def pace(started: float) -> float:
    """How many times longer than on the reference processor a step takes here and now.

    A start that took longer than its CPU time shows that others use the cores too.
    """
    crowding = (time.monotonic() - started) / time.process_time()
    return slowness() * min(max(crowding, 1.0), MOST_CROWDING)
