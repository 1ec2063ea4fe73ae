"""Keeps an export's predictor, and fits its calibration and its operating point on later rows."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.profile import profile_of
from skewtune.data.wording import quoted
from skewtune.export.bundle import Bundle, Story
from skewtune.export.config import ExportedConfig
from skewtune.export.evaluating import trained_share
from skewtune.export.later_rows import LaterRows, Model
from skewtune.export.later_scores import later_scores
from skewtune.export.promise import BaselineRule, Promise, RowsUsed, shortfall_of, threshold_of
from skewtune.planning.stratifying import members_of, stratified_parts
from skewtune.results.baseline import BaselineScale
from skewtune.results.scores import FoldPredictions
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.files import Saved
from skewtune_trainables.rows import Rows

FOLDS = 5
MOST_TRAINED_SHARE = 0.2

_TESTING = (
    "Cross-fitted: every row was scored with a calibration and an operating point from other "
    "rows. The exported calibration and operating point were fitted on all rows.",
    "The predictor itself was not trained again.",
)


def recalibrated(
    model: Model,
    predictor: Saved,
    later: LaterRows,
    goal: Objective,
    config: ExportedConfig,
    sources: Sequence[str],
) -> Bundle:
    """With no study file. `predictor` is the model as it was stored, less its decision."""
    later, notes = later.labelled, list(later.notes)
    notes += _check_unseen(model, later)
    rows, scores = later.rows.with_features(None), model.decided.scores(later.rows.features)
    parts = _parts(rows, goal, config.seed)
    rule, baseline_folds = None, []
    if (given := later.roles.baseline) is not None:
        scale = BaselineScale.fit(given, rows.labels, np.arange(len(rows)), goal.positive)
        baseline_folds = _cross_fitted(rows, scaled := scale.scores(given), goal, parts)
        rule = BaselineRule(scale=scale, decision=goal.decide(rows, scaled, move=True))
    folds = _cross_fitted(rows, scores, goal, parts)
    scored = later_scores(later, goal, model.contents.training, folds, baseline_folds)
    test, notes = scored.test, notes + scored.warnings

    decision = goal.decide(rows, scores, move=True)
    point, stored = decision.point, Decided(predictor, decision)  # type: ignore[arg-type]
    if not point:
        notes.append(f"{goal.title} has no threshold to choose, so only the probabilities change.")
    flagged = decision.predict(scores, costs=rows.costs) == goal.positive
    promise = Promise(
        **config.model_dump(include={"objective", "positive", "confidence"}),
        flags=goal.classes[goal.positive],
        subgroups=scored.by_subgroup.scores,
        worse_off=scored.by_subgroup.warnings("this model"),
        baseline=scored.baseline,
        baseline_rule=rule,
        threshold=threshold_of(decision),
        test=test,
        flagged_share=float(np.average(flagged, weights=rows.weights)),
    )
    used = RowsUsed.of(
        rows,
        goal.classes,
        sources=sources,
        fingerprint=sha256(rows.labels.tobytes() + later.sample.checksums.tobytes()).hexdigest(),
        period=later.period,
        profile=profile_of(later.sample),
    )
    shortfall = shortfall_of(point.shortfall if point else None, test, goal)
    changed: dict[str, Any] = {"promise": promise, "calibration": used, "shortfall": shortfall}
    story = Story(
        method=config.method,
        dataset=config.dataset or "data",
        origin="an earlier export's predictor with a new calibration and operating point",
        testing=_TESTING,
        warnings=tuple(notes),
        placed_on="rows that it was not trained on" if point else None,
    )
    contents = model.contents.model_copy(update=changed)
    return Bundle(contents, config, Saved(Decided.kind, stored.store()), "", story)


def _check_unseen(model: Model, later: LaterRows) -> list[str]:
    """A model is too sure of the rows that it learnt, so a threshold from those would not hold."""
    share = trained_share(model.contents.training, later)
    if share is None:
        return [
            "The export does not say which rows it was trained on. If these are among them, the "
            "threshold and the scores do not hold on new rows."
        ]
    seen = f"The model was trained on about {share:.0%} of these rows"
    if share > MOST_TRAINED_SHARE:
        raise InputError(
            f"{seen}, so a threshold from them would not hold on new ones. Give later rows, or "
            "leave out --threshold-only."
        )
    return [f"{seen}, so the scores are a little too optimistic."] if share else []


def _parts(rows: Rows[None], goal: Objective, seed: int) -> Ints:
    assert rows.groups is not None
    counting = np.arange(len(rows)) if rows.weights is None else np.flatnonzero(rows.weights)
    members = members_of(rows.labels[counting], rows.groups[counting])
    cases = np.bincount(members.classes, minlength=len(goal.classes))
    if cases.min() < FOLDS:
        raise InputError(
            f"A threshold needs at least {FOLDS} rows or groups of each "
            f"class{'' if rows.weights is None else ' with a weight above 0'}, and "
            f"{quoted(goal.classes[cases.argmin()])} has {cases.min()}."
        )
    return stratified_parts(rows.labels, rows.groups, FOLDS, np.random.default_rng(seed))


def _cross_fitted(
    rows: Rows[None], scores: Floats, goal: Objective, parts: Ints
) -> list[FoldPredictions]:
    folds = []
    for part in np.unique(parts):
        own, others = np.flatnonzero(parts == part), np.flatnonzero(parts != part)
        decision = goal.decide(rows[others], scores[others], move=True)
        folds.append(FoldPredictions(0, own, scores[own], decision, rows[own].costs))
    return folds
