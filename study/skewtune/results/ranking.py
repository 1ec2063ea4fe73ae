"""The methods across data sets: mean ranks, Friedman's test, and Wilcoxon's for each pair."""

from collections.abc import Mapping, Sequence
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

Scores = Mapping[str, Mapping[str, float]]
"""By data set and method. Higher is better."""


def mean_ranks(scores: Scores) -> dict[str, float]:
    """Best first, of the methods that every data set scored. Equal scores share their ranks."""
    rows = [row for row in scores.values() if row]
    if not (methods := sorted(m for m in next(iter(rows), ()) if all(m in row for row in rows))):
        return {}
    from scipy import stats

    table = np.array([[row[m] for m in methods] for row in rows]).round(_DECIMALS)
    ranks = stats.rankdata(-table, axis=1).mean(0)
    return {methods[index]: float(ranks[index]) for index in np.lexsort((-table.mean(0), ranks))}


def rank_methods(
    scores: Scores, sweeps: Mapping[str, str] | None = None, reference: str | None = None
) -> Ranking | None:
    """`sweeps` names the sweep of each data set that came from one.

    The entries of a sweep share their rows, and so the tests take one mean score of them all.
    """
    datasets = [name for name in scores if scores[name]]
    if len(datasets) < 2 or len(ranks := mean_ranks(scores)) < 2:
        return None
    from scipy import stats

    alike: dict[str, list[list[float]]] = {}
    for name in datasets:
        source = (sweeps or {}).get(name, name)
        alike.setdefault(source, []).append([scores[name][method] for method in ranks])
    table = np.array([np.mean(rows, axis=0) for rows in alike.values()]).round(_DECIMALS)
    friedman = None
    if len(ranks) > 2 and len(table) > 1:
        varied = np.ptp(table, axis=1).any()
        friedman = float(stats.friedmanchisquare(*table.T).pvalue) if varied else 1.0

    columns, all_pairs = dict(zip(ranks, table.T, strict=True)), list(combinations(ranks, 2))
    any_differ = friedman is None or friedman < _LEVEL
    ranking = Ranking(
        datasets=datasets,
        mean_ranks=ranks,
        friedman_p_value=friedman,
        pairs=_tested(columns, all_pairs, any_differ),
        verdict="",
        independent=len(table) if len(table) < len(datasets) else None,
        reference=reference if reference in ranks else None,
        against_reference=_tested(columns, [pair for pair in all_pairs if reference in pair]),
    )
    verdict = _verdict(ranking)
    seen = {method for name in datasets for method in scores[name]}
    if left_out := sorted(seen.union([reference] if reference else []) - ranks.keys()):
        instead = ", so the tests are against the leader" * (reference in left_out)
        names = listing(left_out)
        verdict += f" Not ranked, for lack of a score on some data set: {names}{instead}."
    return ranking.model_copy(update={"verdict": verdict})


def _tested(
    scores: Mapping[str, Floats], pairs: Sequence[tuple[str, str]], any_differ: bool = True
) -> list[PairTest]:
    """In each pair, the method of better mean rank is the first."""
    tests = np.array([_wilcoxon(scores[a] - scores[b]) for a, b in pairs]).reshape(-1, 2)
    tested = []
    for (a, b), p_value, lead in zip(pairs, _holm(tests[:, 0]), tests[:, 1], strict=True):
        tie = bool(p_value >= _LEVEL or not any_differ)
        # Many narrow wins give the better mean rank, yet can lose the test to fewer wide ones.
        first, second = (a, b) if tie or lead > 0 else (b, a)
        tested.append(PairTest(first=first, second=second, p_value=p_value, tie=tie))
    return tested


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


def _verdict(ranking: Ranking) -> str:
    pairs, datasets = ranking.against_reference or ranking.pairs, len(ranking.datasets)
    leader, best = next(iter(ranking.mean_ranks.items()))
    first = [name for name, rank in ranking.mean_ranks.items() if rank == best]
    counted = f", which count as {ranking.independent} because a sweep's entries share their rows"
    lead = (
        f"{listing(first)} {'share' if len(first) > 1 else 'has'} the best mean rank "
        f"({best:.2f}) over {datasets} data sets{counted if ranking.independent else ''}."
    )
    needed = datasets_needed(len(pairs))
    if (ranking.independent or datasets) < needed:
        return f"{lead} The order is unclear: it takes at least {needed} data sets to be sure."
    if ranking.reference:
        return f"{lead} {_against(ranking.reference, pairs)}"
    if better := [pair.first for pair in pairs if pair.second == leader]:
        return f"{lead} Yet by the size of the differences, {leader} loses to {listing(better)}."
    beaten = [pair.second for pair in pairs if pair.first == leader and not pair.tie]
    tied = [pair.second for pair in pairs if pair.first == leader and pair.tie]
    if not beaten:
        return f"{lead} No method differs significantly from {leader}."
    rest = f", with no significant difference from {listing(tied)}" if tied else ""
    return f"{lead} {leader} is significantly better than {listing(beaten)}{rest}."


def _against(reference: str, pairs: list[PairTest]) -> str:
    sides = {
        "worse": [pair.first for pair in pairs if not pair.tie and pair.second == reference],
        "better": [pair.second for pair in pairs if not pair.tie and pair.first == reference],
    }
    if not (found := [f"{side} than {listing(names)}" for side, names in sides.items() if names]):
        return f"No method differs significantly from the reference, {reference}."
    return f"The reference, {reference}, is significantly {', and '.join(found)}."
