"""The methods on one data set: who leads, who ties, and what to expect of the leader."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import comb

import numpy as np

from skewtune.results.bootstrap import Bootstrap
from skewtune.results.intervals import TrainingNoise, plain_interval
from skewtune.results.resampling import Resampler
from skewtune.results.scores import Comparison, Difference, FoldPredictions, Selected
from skewtune.results.scoring import Scored, score_folds
from skewtune.results.training_noise import Validation, noise_of_difference
from skewtune.results.wording import TIE_MARGIN, class_warnings
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows


def compare(
    rows: Rows[None],
    predictions: Mapping[str, Sequence[FoldPredictions]],
    objective: Objective,
    seed: int,
    own: Mapping[str, Bootstrap] | None = None,
    out_of_reach: Collection[str] = (),
    favourite: str | None = None,
    count: Callable[[int], None] = lambda done: None,
    validations: Mapping[str, Validation] | None = None,
    baseline: str | None = None,
    training_counts: Mapping[str, int] | None = None,
    reference: str | None = None,
) -> Comparison:
    """Of one method or more, all on the same folds. The result lists them best first.

    `rows` are all rows, tested or not. `own` is for a user's
    objective. The methods whose floor was `out_of_reach`, or broke, rank after the others. The
    `favourite` was chosen beforehand, and leads unless it is significantly worse. `count` is
    told how many methods are scored. `validations` are for a single test split. A `reference`
    adds the differences from it, and changes nothing else.
    """
    classes = objective.classes
    resampler = Resampler(rows, len(classes), next(iter(predictions.values())), seed)
    scored: dict[str, Scored] = {}
    for name, folds in predictions.items():
        count(len(scored))
        stored = (own or {}).get(name)
        scored[name] = score_folds(rows, folds, objective, resampler, stored, training_counts)
    scores = {name: each.score for name, each in scored.items()}
    for name, score in scores.items():
        if score.savings and baseline and baseline in scored and name != baseline:
            score.savings["baseline"] = scored[name].saving_over(scored[baseline])
    off = {n: n in out_of_reach or bool(s.floor and s.floor.broken) for n, s in scores.items()}

    def standing(name: str) -> tuple[bool, float, float, str]:
        score = scores[name]
        value = objective.sign * score.objective
        if off[name] and score.floor:  # The nearest to the floor is the best that can be had.
            value = -score.floor.value if score.floor.rate == "flagged" else score.floor.interval[0]
        return off[name], -value, -score.balanced_accuracy, name

    ranked = sorted(scored, key=standing)

    def noise(name: str, other: str) -> TrainingNoise | None:
        if not validations:
            return None
        return noise_of_difference(objective, *((validations[n], scores[n]) for n in (other, name)))

    def difference(name: str, leader: str) -> Difference:
        # Any method could have led, so every pair counts as a comparison. The baseline is given.
        pairs = len(ranked) - 1 if baseline in (name, leader) else comb(len(ranked), 2)
        pair, behind = (scored[name], scored[leader]), off[name] > off[leader]
        return _difference(*pair, objective, pairs, behind, noise(name, leader))

    def from_reference(name: str, other: str) -> Difference:
        # The reference was named beforehand, so only the pairs with it count.
        pair, pairs = (scored[name], scored[other]), len(ranked) - 1
        found = _difference(*pair, objective, pairs, False, noise(name, other))
        return _both_ways(found, objective, scores[other].objective, off[other] - off[name])

    rivals = [scored[name] for name in ranked if name == ranked[0] or not off[name]]
    trained = [name for name in ranked if name != baseline]
    if favourite and favourite in scored and difference(favourite, trained[0]).tie:
        ranked.sort(key=lambda name: name != favourite)
        if baseline in scored and baseline and standing(baseline) < standing(favourite):
            ranked.sort(key=lambda name: name != baseline)
        rivals = [scored[ranked[0]]]
    leader, *others = ranked
    return Comparison(
        scores={name: scores[name] for name in ranked},
        differences={name: difference(name, leader) for name in others},
        selected=Selected(method=leader, test=_expected_of_leader(rivals, objective, resampler)),
        warnings=class_warnings(classes, resampler.rows, resampler.cases, rows.weights is not None),
        from_reference={
            name: from_reference(name, reference)
            for name in ranked
            if reference and reference in scored and name != reference
        },
    )


def _difference(
    method: Scored,
    leader: Scored,
    objective: Objective,
    pairs: int,
    off_floor: bool,
    noise: TrainingNoise | None,
) -> Difference:
    draws = method.draws - leader.draws
    low, high = plain_interval(draws, pairs, 1 if objective.name in METRICS else np.inf, noise)
    worst, best = sorted((objective.sign * low, objective.sign * high))
    tie, wide = best >= 0 and not off_floor, -worst > TIE_MARGIN * abs(leader.score.objective)
    return Difference(
        mean=float(draws.value), interval=(low, high), tie=tie, inconclusive=tie and wide
    )


def _both_ways(
    found: Difference, objective: Objective, reference_score: float, by_floor: int
) -> Difference:
    """Unlike a leader, a reference can be beaten.

    `by_floor` is 1 if the method alone kept to the floor, and -1 if the reference alone did.
    """
    worst, best = sorted(objective.sign * end for end in found.interval)
    lead = by_floor or (worst > 0) - (best < 0)
    wide = not lead and max(-worst, best) > TIE_MARGIN * abs(reference_score)
    return found.model_copy(update={"tie": not lead, "inconclusive": wide, "better": lead > 0})


def _expected_of_leader(
    ranked: Sequence[Scored], objective: Objective, resampler: Resampler
) -> dict[str, float]:
    """BBC-CV: pick the leader on the rows drawn, and score it on the rest."""
    goals = {"gmean": Objective("gmean"), objective.text: objective}
    values = {
        "gmean": np.array([method.score.gmean for method in ranked]),
        objective.text: np.array([method.score.objective for method in ranked]),
    }
    expected = {name: float(scores[0]) for name, scores in values.items()}
    if len(ranked) > 1:
        counts = resampler.draw_counts()
        resampled = {n: np.array([m.resampled(goals[n], counts) for m in ranked]) for n in goals}
        picks = (objective.sign * resampled[objective.text][:, 0]).argmax(0)
        for name, scores in values.items():
            # Few rows are left out, and that alone lowers a G-mean. Only the picking should count.
            on_rest, sign = resampled[name][:, 1], goals[name].sign
            luck = on_rest - on_rest.mean(1, keepdims=True)
            estimate = (scores[picks] + luck[picks, np.arange(len(picks))]).mean()
            estimate = sign * min(sign * estimate, (sign * scores).max())
            is_share = name in METRICS or goals[name].floor
            expected[name] = float(max(estimate, 0) if is_share else estimate)
    return expected | {"objective": expected[objective.text]}
