import numpy as np
import pytest
from scipy import stats

from skewtune.results.ranking import rank_methods


def ranked(**scores):
    rows = zip(*scores.values(), strict=True)
    return rank_methods({f"d{i}": dict(zip(scores, r, strict=True)) for i, r in enumerate(rows)})


def test_friedman_and_holm_match_scipy_and_a_correction_by_hand():
    a, b, c = np.random.default_rng(0).normal([[0.8], [0.79], [0.7]], 0.03, (3, 12))
    ranking = ranked(c=c, b=b, a=a)
    ranks = stats.rankdata(-np.array([a, b, c]), axis=0).mean(1)
    assert ranking.mean_ranks == pytest.approx(dict(zip("abc", ranks, strict=True)))
    assert list(ranking.mean_ranks.values()) == sorted(ranks)
    assert ranking.friedman_p_value == pytest.approx(stats.friedmanchisquare(a, b, c).pvalue)
    low, middle, high = sorted(stats.wilcoxon(*pair).pvalue for pair in ((a, b), (a, c), (b, c)))
    holm = np.maximum.accumulate([3 * low, 2 * middle, high])
    assert sorted(pair.p_value for pair in ranking.pairs) == pytest.approx(holm)
    assert [{pair.first, pair.second} for pair in ranking.pairs if pair.tie] == [{"a", "b"}]
    assert "is significantly better than c, with no significant difference from" in ranking.verdict


@pytest.mark.parametrize(("methods", "needed"), [(2, 6), (3, 7), (6, 10)])
def test_the_verdict_says_how_many_data_sets_a_clean_sweep_takes(methods, needed):
    def sweep(datasets):
        return ranked(
            **{f"m{m}": np.linspace(0.5, 0.9, datasets) / (m + 1) for m in range(methods)}
        )

    assert all(pair.tie for pair in sweep(needed - 1).pairs)
    assert f"at least {needed} data sets" in sweep(needed - 1).verdict
    assert not any(pair.tie for pair in sweep(needed).pairs)


@pytest.mark.filterwarnings("error")
def test_scores_that_differ_by_rounding_share_a_rank():
    ranking = ranked(a=[0.3] * 8, b=[0.1 + 0.2] * 8, c=[0.3] * 8)
    assert ranking.mean_ranks == {"a": 2, "b": 2, "c": 2}
    assert ranking.friedman_p_value == 1
    assert all(pair.tie and pair.p_value == 1 for pair in ranking.pairs)
    assert ranking.verdict.startswith("a, b and c share the best mean rank (2.00)")


@pytest.mark.parametrize("leads", [[1, 1, 2, 3, -3, 4, 5, 0], [1, -1], [1, 2, 2, -1, 3] * 3])
def test_tied_differences_get_scipys_p_value(leads):
    (pair,) = ranked(a=0.5 + np.array(leads) / 100, b=[0.5] * len(leads)).pairs
    assert pair.p_value == pytest.approx(stats.wilcoxon(leads).pvalue)


def test_many_narrow_wins_do_not_beat_wide_losses():
    leads = np.r_[np.linspace(0.001, 0.002, 31), -np.linspace(0.1, 0.2, 29)]
    ranking = ranked(narrow=0.5 + leads, wide=[0.5] * 60)
    (pair,) = ranking.pairs
    assert next(iter(ranking.mean_ranks)) == "narrow"
    assert (pair.first, pair.tie) == ("wide", False)
    assert ranking.verdict.endswith("narrow loses to wide.")


def test_a_method_that_misses_a_data_set_is_left_out_and_named():
    ranking = rank_methods({"x": {"a": 0.9, "b": 0.8, "c": 1}, "y": {"a": 0.7, "b": 0.6}, "z": {}})
    assert (ranking.datasets, ranking.mean_ranks) == (["x", "y"], {"a": 1, "b": 2})
    assert ranking.friedman_p_value is None
    assert ranking.verdict.endswith("for lack of a score on some data set: c.")


def test_a_wide_gap_that_is_not_significant_is_not_called_a_tie():
    ranking = ranked(a=[0.9] * 5 + [0.1] * 3, b=[0.5] * 8)
    assert ranking.verdict.endswith("No method differs significantly from a.")


def test_one_data_set_or_method_gives_no_ranking():
    assert ranked(a=[0.9], b=[0.8]) is None
    assert ranked(a=[0.9, 0.8]) is None
    assert rank_methods({}) is None
