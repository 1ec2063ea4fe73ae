"""The methods across data sets: mean ranks, Friedman's test, and Wilcoxon's for each pair."""

from collections.abc import Mapping
from itertools import combinations
from math import floor, log2

import numpy as np

from skewtune.results.scores import PairTest, Ranking
from skewtune.results.wording import listing
from skewtune_trainables.arrays import Floats

_LEVEL = 0.05
_DECIMALS = 10
"""Scores that differ by rounding alone are equal."""
_MOST_ENUMERATED = 13
"""With tied ranks SciPy tries all signs of so many differences too, but takes up to a second."""


def rank_methods(scores: Mapping[str, Mapping[str, float]]) -> Ranking | None:
    """From the scores by data set and method. Ranks the methods that every data set scored."""
    datasets = [name for name in scores if scores[name]]
    seen = {method for name in datasets for method in scores[name]}
    methods = sorted(m for m in seen if all(m in scores[name] for name in datasets))
    if len(datasets) < 2 or len(methods) < 2:
        return None
    from scipy import stats

    table = np.array([[scores[name][m] for m in methods] for name in datasets]).round(_DECIMALS)
    ranks = stats.rankdata(-table, axis=1).mean(0)
    order = np.lexsort((-table.mean(0), ranks))
    mean_ranks = {methods[index]: float(ranks[index]) for index in order}
    friedman = None
    if len(methods) > 2:
        varied = np.ptp(table, axis=1).any()
        friedman = float(stats.friedmanchisquare(*table.T).pvalue) if varied else 1.0

    indices = list(combinations(order, 2))
    tests = np.array([_wilcoxon(table[:, a] - table[:, b]) for a, b in indices])
    any_differ = friedman is None or friedman < _LEVEL
    pairs = []
    for (a, b), p_value, lead in zip(indices, _holm(tests[:, 0]), tests[:, 1], strict=True):
        tie = bool(p_value >= _LEVEL or not any_differ)
        # Many narrow wins give the better mean rank, yet can lose the test to fewer wide ones.
        first, second = (a, b) if tie or lead > 0 else (b, a)
        pairs.append(
            PairTest(first=methods[first], second=methods[second], p_value=p_value, tie=tie)
        )
    verdict = _verdict(mean_ranks, pairs, len(datasets))
    if left_out := sorted(seen - set(methods)):
        verdict += f" Not ranked, for lack of a score on some data set: {listing(left_out)}."
    return Ranking(
        datasets=datasets,
        mean_ranks=mean_ranks,
        friedman_p_value=friedman,
        pairs=pairs,
        verdict=verdict,
    )


def datasets_needed(pairs: int) -> int:
    """A method that wins on all of n data sets has p = 2 / 2^n, and must pass Holm's test."""
    return floor(log2(2 * pairs / _LEVEL)) + 1


def _wilcoxon(differences: Floats) -> tuple[float, float]:
    """The two-sided p-value, and the sum of the signed ranks."""
    from scipy import stats

    differences = differences.round(_DECIMALS)
    differences = differences[differences != 0]
    if len(differences) < 2:
        return 1.0, 0.0
    ranks = stats.rankdata(np.abs(differences))
    lead = np.sign(differences) @ ranks
    if len(set(ranks)) < len(ranks) <= _MOST_ENUMERATED:
        signs = 1 - 2 * (np.arange(2 ** len(ranks))[:, None] >> np.arange(len(ranks)) & 1)
        return float((np.abs(signs @ ranks) >= abs(lead)).mean()), float(lead)
    return float(stats.wilcoxon(differences).pvalue), float(lead)


def _holm(p_values: Floats) -> Floats:
    order = p_values.argsort()
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)


def _verdict(mean_ranks: Mapping[str, float], pairs: list[PairTest], datasets: int) -> str:
    leader, best = next(iter(mean_ranks.items()))
    first = [name for name, rank in mean_ranks.items() if rank == best]
    lead = (
        f"{listing(first)} {'share' if len(first) > 1 else 'has'} the best mean rank "
        f"({best:.2f}) over {datasets} data sets."
    )
    needed = datasets_needed(len(pairs))
    if datasets < needed:
        return f"{lead} The order is unclear: it takes at least {needed} data sets to be sure."
    if better := [pair.first for pair in pairs if pair.second == leader]:
        return f"{lead} Yet by the size of the differences, {leader} loses to {listing(better)}."
    beaten = [pair.second for pair in pairs if pair.first == leader and not pair.tie]
    tied = [pair.second for pair in pairs if pair.first == leader and pair.tie]
    if not beaten:
        return f"{lead} {leader} ties with every other method: no difference is significant."
    ties = f", and ties with {listing(tied)}" if tied else ""
    return f"{lead} {leader} is significantly better than {listing(beaten)}{ties}."
