"""The table of data sets by methods."""

import csv
import io
import re

import numpy as np
import pytest
from scipy import stats

from made_up_study import make_study
from skewtune import load_results
from skewtune.common.errors import InputError
from skewtune.report.tables import results_table
from skewtune.results.model import Point
from skewtune.results.scores import Difference, HeldFloor

METHODS = ["plain", "cost_sensitive", "smote", "gamo"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    keys = {"datasets": list("abc"), "methods": METHODS, "trials": 4, "evaluation": "holdout"}
    return load_results(make_study(tmp_path_factory.mktemp("matrix"), **keys).path)


def cells(markdown):
    return [line[2:-2].split(" | ") for line in markdown.splitlines() if line.startswith("| ")]


@pytest.mark.parametrize(("metric", "sign"), [("gmean", 1), ("auc", 1), ("brier", -1)])
def test_scores_bold_and_mean_ranks(results, metric, sign):
    tests = [[dataset.method(name).test for name in METHODS] for dataset in results.datasets]
    scores = np.array([[getattr(test, metric) for test in row] for row in tests])
    ranks = stats.rankdata(-sign * scores, axis=1).mean(0)
    frame = results.matrix(metric)
    assert list(frame["dataset"]) == [*"abc", "mean rank"]
    assert frame[METHODS].to_numpy() == pytest.approx(np.vstack([scores, ranks]))

    header, _, *rows, last = cells(results.matrix(metric, format="markdown"))
    assert header == ["Data set", *METHODS]
    assert [cell.strip("*") for cell in last] == ["Mean rank", *(f"{rank:.2f}" for rank in ranks)]
    for row, own, own_tests in zip(rows, scores, tests, strict=True):
        best = (sign * own).argmax()
        half = np.ptp(getattr(own_tests[best], f"{metric}_interval")) / 2
        assert [cell for cell in row if "**" in cell] == [f"**{own[best]:.3f}** ± {half:.3f}"]


def test_csv_keeps_every_digit_of_each_metric(results):
    rows = list(csv.DictReader(io.StringIO(results.matrix("objective,flagged", format="csv"))))
    assert [row["metric"] for row in rows] == ["gmean"] * 4 + ["flagged"] * 3
    test = results.dataset("a").method("smote").test
    found = [float(rows[0][key]) for key in ("smote", "smote_low", "smote_high")]
    assert found == [test.gmean, *test.gmean_interval]
    ranks = {name: float(rows[3][name]) for name in METHODS}
    assert ranks == results.ranking.mean_ranks


def test_marks_and_p_values_are_against_the_reference(results):
    against = load_results(results.directory, "cost_sensitive")
    gaps = {
        "plain": Difference(mean=-0.2, interval=(-0.3, -0.1), tie=False),
        "smote": Difference(mean=0.2, interval=(0.1, 0.3), tie=False, better=True),
        "gamo": Difference(mean=0, interval=(-0.1, 0.1), tie=True),
    }
    first, *others = against.datasets
    methods = [m.model_copy(update={"difference": gaps.get(m.name)}) for m in first.methods]
    datasets = first.model_copy(update={"methods": methods}), *others
    text = against.model_copy(update={"datasets": datasets}).matrix(format="markdown")
    _, _, row, *_, last = cells(text)
    assert [cell.partition(" (")[2] for cell in row[1:]] == ["\u2013)", "", "+)", ""]
    assert "worse (\u2013) than cost_sensitive" in text
    assert last[0] == "p vs cost_sensitive"
    assert [bool(re.fullmatch(r"[01]\.\d{3}", cell)) for cell in last[1:]] == [1, 0, 1, 1]
    assert text.endswith("p is from Wilcoxon's signed-rank test, with Holm's correction.\n")
    assert "Wilcoxon" not in results.matrix(format="markdown")
    swept = against.model_copy(
        update={"ranking": against.ranking.model_copy(update={"independent": 2})}
    )
    assert swept.matrix(format="markdown").endswith("a sweep count as one data set.\n")


def missing_the_floor(results, name):
    """On the first data set alone, which is all that is kept."""
    floor = HeldFloor(rate="precision", limit=0.5, value=0.9, interval=(0.8, 1))
    point = Point(threshold=0.5, shortfall="Out of reach.")

    def changed(method):
        own = {"test": method.test.model_copy(update={"floor": floor})}
        return method.model_copy(
            update=own | {"operating_point": point if method.name == name else None}
        )

    dataset = results.datasets[0]
    dataset = dataset.model_copy(update={"methods": tuple(map(changed, dataset.methods))})
    return results.model_copy(update={"datasets": (dataset,), "ranking": None})


def test_beside_a_reference_that_missed_the_floor_no_method_is_marked(results):
    against = load_results(results.directory, "plain")
    better = Difference(mean=0.2, interval=(0.1, 0.3), tie=False, better=True)
    dataset = against.datasets[0]
    methods = [
        m.model_copy(update={"difference": m.difference and better}) for m in dataset.methods
    ]
    against = against.model_copy(
        update={"datasets": [dataset.model_copy(update={"methods": methods})]}
    )
    assert against.matrix(format="markdown").count("(+)") == 4
    text = missing_the_floor(against, "plain").matrix(format="markdown")
    assert [cell.partition(" (")[2] for cell in cells(text)[2][1:]] == ["†)", "", "", ""]
    assert "Significantly" not in text


def test_every_table_shows_who_missed_the_floor(results):
    leader = results.datasets[0].methods[0]
    missed = missing_the_floor(results, leader.name)
    row = missed.matrix().iloc[0]
    assert [name for name in METHODS if row[f"{name}_off_floor"]] == [leader.name]
    assert "off_floor" not in results.matrix(format="csv")
    text = results_table(missed, "markdown")
    assert cells(text)[2][2] == f"{leader.test.objective:.3f} (†)"
    assert "**" not in text
    assert text.endswith("\n† Missed the floor.\n")
    assert r"\textbf" not in results_table(missed, "latex")
    assert results_table(missed, "latex", ["objective"]).count(r"\dagger") == 2


def test_a_method_that_missed_the_floor_is_never_the_best(results):
    dataset, point = results.datasets[0], Point(threshold=0.5, shortfall="Out of reach.")
    leader = dataset.methods[0].model_copy(update={"operating_point": point})
    dataset = dataset.model_copy(update={"methods": (leader, *dataset.methods[1:])})
    text = results.model_copy(update={"datasets": (dataset,)}).matrix(format="markdown")
    _, _, row, ranks = cells(text)
    place = 1 + METHODS.index(leader.name)
    assert re.fullmatch(r"[\d.]+ ± [\d.]+ \(†\)", row[place])
    assert ranks[place] == "4.00"


def test_a_study_with_no_test_score_has_no_matrix(untested_study, unbegun_study, results_of):
    with pytest.raises(InputError, match="evaluation is 'none'"):
        results_of(untested_study).matrix()
    with pytest.raises(InputError, match="no method has finished"):
        results_of(unbegun_study).matrix()
