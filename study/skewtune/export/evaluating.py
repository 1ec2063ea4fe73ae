"""Scores an export on later rows, and sets that beside its promise and its training rows."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from skewtune.common.errors import InputError
from skewtune.data.profile import marked_share
from skewtune.data.wording import listed, quoted
from skewtune.export.drift import FALSE_ALARMS, Drift, drifts, p_value
from skewtune.export.folder import Contents
from skewtune.export.later_rows import LaterRows, Model, read_later_rows
from skewtune.export.later_scores import LaterScores, later_scores
from skewtune.export.promise import BaselineScore, Promise, RowsUsed
from skewtune.export.verdict import (
    Check,
    Outcome,
    checks_of,
    outcome_of,
    promised_objective,
    ranking_warning,
    verdict,
)
from skewtune.results.scores import FoldPredictions, HeldOutScore, Subgroup
from skewtune.results.subgroups import BySubgroup
from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.arrays import Bools, Floats
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.own_code import CodeError, importable, is_code

NOTABLE_OVERLAP = 0.02


class Evaluation(BaseModel, frozen=True):
    """What `evaluate` gives. `evaluation["test"]` is `evaluation.test` as `--json` prints it."""

    format_version: int = FORMAT_VERSION
    """The version of the format."""
    rows: int
    """The number of rows."""
    labelled_rows: int
    """How many of them have a label."""
    test: HeldOutScore | None
    """The scores on these rows. None without labels, or with those of one class only."""
    expected: HeldOutScore | None
    """The export's own test score. None if it states none."""
    expected_objective: float | None
    """What was promised: the objective of `expected`, corrected if the model was picked on it."""
    promise: Outcome | None
    """`holds`, `broken` or `unclear`. None without labels."""
    verdict: str
    """The answer in words."""
    checks: tuple[Check, ...]
    """The figures that the verdict rests on."""
    objective: str
    """The export's objective."""
    positive: str
    """The class that it flags."""
    positive_share: float | None
    """That class's share of the labelled rows."""
    expected_positive_share: float | None
    """The same share in the study."""
    flagged_share: float
    """The share of these rows that the model flags."""
    expected_flagged_share: float | None
    """The same share in the study."""
    drift: tuple[Drift, ...]
    """Each column's `column`, `score` and `drifted`. Those that drifted come first."""
    baseline: BaselineScore | None
    """The baseline's scores, by the rule that the study fitted for it, if the rows have its
    column."""
    subgroups: tuple[Subgroup, ...]
    """The scores for each value of the `subgroups` columns."""
    worse_off: tuple[str, ...]
    """A sentence for each subgroup that is significantly worse off."""
    period: tuple[str, str] | None
    """The rows' first and last time, if they have the time column."""
    study: str
    """The study that the export came from."""
    model: str
    """A checksum of the model's files."""
    notes: tuple[str, ...]
    """Remarks on how the rows were read."""

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", include={key})[key]

    @property
    def summary(self) -> str:
        if not self.drift:
            return self.verdict
        drifted = [each.column for each in self.drift if each.drifted]
        return f"{self.verdict} " + (
            f"Drifted: {listed(drifted)}." if drifted else "No column drifted."
        )


def evaluate(model: Model, source: Any, target: str | int | None, **reading: Any) -> Evaluation:
    later, contents = read_later_rows(model, source, target, **reading), model.contents
    promise, reference, notes = promise_of(model, later), contents.reference, list(later.notes)
    rows, labelled, goal = later.rows, later.labelled, _goal(model, promise, notes)
    scores = model.decided.scores(rows.features)
    flagged = model.decided.margins(scores, costs=rows.costs).argmax(1) == goal.positive

    counts = np.bincount(labelled.rows.labels, labelled.rows.weights, len(goal.classes))
    absent = [name for name, count in zip(goal.classes, counts, strict=True) if not count]
    test, baseline, by_subgroup, checks = None, None, BySubgroup(), tuple[Check, ...]()
    sentence = "With no labels, the promise is not checked."
    if counts.any():
        scored = _scored(model, labelled, scores[rows.labels >= 0], goal, notes)
        test, baseline, by_subgroup = scored.test, scored.baseline, scored.by_subgroup
        checks = checks_of(test, promise, goal)
        sentence = " ".join([verdict(checks, goal, absent), *ranking_warning(test, promise.test)])
    is_positive, name = labelled.rows.labels == goal.positive, goal.classes[goal.positive]
    share = _share(is_positive, labelled.rows.weights) if test else None
    if reference and share is not None:
        notes += _change_of_share(reference, name, share, len(is_positive))
    profile = reference.profile if reference else None
    lacks_groups = bool(contents.row_keys.group) and not later.has_groups
    promised = promised_objective(promise.test, goal, promise) if promise.test else None
    return Evaluation(
        rows=len(rows),
        labelled_rows=len(labelled.rows),
        test=test if np.count_nonzero(counts) > 1 else None,
        expected=promise.test,
        expected_objective=promised[0] if promised else None,
        promise=outcome_of(checks) if test else None,
        verdict=sentence,
        checks=checks,
        objective=goal.text,
        positive=name,
        positive_share=share,
        expected_positive_share=reference.class_shares[name] if reference else None,
        flagged_share=_share(flagged, rows.weights),
        expected_flagged_share=promise.test.flagged
        if promise.test and promise.flagged_share is None
        else promise.flagged_share,
        drift=drifts(profile, later.sample, lacks_groups) if profile else (),
        baseline=baseline,
        subgroups=by_subgroup.scores,
        worse_off=by_subgroup.warnings("this model"),
        period=later.period,
        study=contents.study,
        model=contents.checksum,
        notes=(*notes, *_lacks(contents), *_seen_before(contents, later)),
    )


def promise_of(model: Model, later: LaterRows) -> Promise:
    """If the export names no positive class, that was the rarest. Its decision shows which."""
    promise, decision, classes = model.contents.promise, model.decided.decision, model.classes
    if promise.flags:
        return promise
    rarest = np.bincount(later.labelled.rows.labels, minlength=len(classes))[::-1].argmin()
    flags = classes[decision.positive if decision else -1 - rarest]
    return promise.model_copy(update={"flags": promise.positive or flags})


def trained_share(rows_used: RowsUsed | None, later: LaterRows) -> float | None:
    """Roughly, of the later rows. None if the export cannot tell."""
    if not (rows_used and rows_used.profile):
        return None
    share = marked_share(rows_used.profile.marks, later.sample)
    return share if share >= NOTABLE_OVERLAP else 0.0


def _goal(model: Model, promise: Promise, notes: list[str]) -> Objective:
    if is_code(promise.objective) and not model.trusts_code:
        notes.append(
            f"G-mean is shown instead of the objective {quoted(promise.objective)}. To run that "
            "code, give --trust-code."
        )
        promise = promise.model_copy(update={"objective": "gmean"})
    return promise.goal(model.classes)


def _scored(
    model: Model, labelled: LaterRows, scores: Floats, goal: Objective, notes: list[str]
) -> LaterScores:
    every, costs, given = np.arange(len(scores)), labelled.rows.costs, labelled.roles.baseline
    own, baseline = [FoldPredictions(0, every, scores, model.decided.decision, costs)], []
    if (rule := model.contents.promise.baseline_rule) and given is not None:
        if rule.scale.suits(given):
            baseline = [FoldPredictions(0, every, rule.scale.scores(given), rule.decision, costs)]
        else:
            notes.append(
                f"Left out the baseline: its scores go from {given.min():g} to {given.max():g}, "
                "and its threshold was placed on another scale."
            )
    try:
        with importable(*(model.folder, Path.cwd()) if model.trusts_code else ()):
            return later_scores(labelled, goal, model.contents.training, own, baseline)
    except CodeError as error:
        raise InputError(f"objective: {error}") from None


def _share(is_counted: Bools, weights: Floats | None) -> float:
    return float(np.average(is_counted, weights=weights if np.any(weights) else None))


def _change_of_share(reference: RowsUsed, name: str, share: float, rows: int) -> list[str]:
    before, known = reference.class_shares[name], sum(reference.class_counts.values())
    odds = (share * (1 - before) + 1e-12) / (before * (1 - share) + 1e-12)
    if 2 / 3 < odds < 3 / 2 or p_value(before, known, share, rows) > FALSE_ALARMS / 10:
        return []
    return [
        f"The share of {quoted(name)} went from {before:.2%} to {share:.2%}. That alone changes "
        "precision, costs and probabilities. To adjust the model, run `skewtune refit "
        "--threshold-only`."
    ]


def _lacks(contents: Contents) -> list[str]:
    if not contents.reference:
        return [
            "This export is from an earlier skewtune, and holds neither its test score nor a "
            "profile of its training rows, so there is no drift to show. To get both, run its "
            "study again (nothing is retrained) and export it, or use `skewtune refit`."
        ]
    if not contents.reference.profile:
        return [
            "The export holds no profile of its training rows, so there is no drift to show. Run "
            "its study again (nothing is retrained) and export it."
        ]
    return []


def _seen_before(contents: Contents, later: LaterRows) -> list[str]:
    uses = {"trained on": contents.training, "calibrated on": contents.calibration}
    return [
        f"The model was {use} about {share:.0%} of these rows, so its scores are too optimistic."
        for use, rows_used in uses.items()
        if later.rows.labels.max() >= 0 and (share := trained_share(rows_used, later))
    ]
