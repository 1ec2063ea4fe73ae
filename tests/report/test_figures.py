"""The numbers behind the report's figures."""

import base64
import html
import io
import re
import warnings
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from skewtune.report.charts import MOST_POINTS, learning_chart, scatter, tied_runs
from skewtune.report.confusion import Confusion
from skewtune.report.operating import PANELS
from skewtune.report.palette import method_styles
from skewtune.report.plot import Plot, shortened
from skewtune.report.searches import ENDINGS, Learning, Searched, Tried, variance_share
from skewtune.report.timeline import Timeline
from skewtune.results.model import Period
from skewtune.results.scores import PairTest, Ranking
from skewtune_spaces import Range

DOMAINS = {"lr": Range(low=1e-4, high=1.0, log=True), "tau": Range(low=0.0, high=9.0)}


def searched(configs, name="a", method="cost_sensitive"):
    tried = [Tried(0, params, score, pruned=False) for params, score in configs]
    return Searched(name, method, DOMAINS, tried, None)


def test_the_variance_share_is_that_of_scipys_anova():
    random = np.random.default_rng(0)
    levels = random.integers(0, 4, 60)
    scores = levels * 0.5 + random.normal(size=60)
    f = stats.f_oneway(*(scores[levels == level] for level in range(4))).statistic
    epsilon_squared = (f - 1) / (f + 56 / 3)
    assert variance_share(scores, levels, np.zeros(60, int)) == pytest.approx(epsilon_squared)


def test_an_easy_fold_lends_no_weight_to_the_values_tried_there():
    random = np.random.default_rng(1)
    searches = np.repeat([0, 1], 100)
    levels = np.where(random.random(200) < 0.8, searches, 1 - searches)
    assert variance_share(searches + random.normal(0, 0.1, 200), levels, searches) < 0.03


def test_a_peak_in_mid_range_matters_and_an_idle_setting_does_not():
    logs, taus = np.random.default_rng(2).uniform([-4, 0], [0, 9], (80, 2)).T
    search = searched(
        ({"lr": 10**log, "tau": tau}, -((log + 2) ** 2))
        for log, tau in zip(logs, taus, strict=True)
    )
    assert search.share("lr") > 0.4
    assert search.share("tau") < 0.1


def test_no_share_is_given_without_evidence():
    assert searched(({"lr": n}, n) for n in range(11)).share("lr") is None
    assert searched(({"lr": 1}, n) for n in range(20)).share("lr") is None
    assert searched(({"lr": n}, 0.5) for n in range(20)).share("lr") == 0


@pytest.mark.parametrize("rescaled", [lambda x: x, lambda x: 1e-5 * x, lambda x: 5000 * (x - 1.8)])
@pytest.mark.parametrize(
    ("curve", "ending"),
    [
        ([0.2, 0.6, 0.89, 0.9, 0.89, 0.9, 0.895, 0.9, 0.895], ("levelled off", 3)),
        ([0.9, 0.5, 0.6, 0.7, 0.89, 0.9, 0.895, 0.9, 0.895], ("levelled off", 5)),
        ([0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.89, 0.9], ("still improving", None)),
        ([0.5, 0.6, 0.9, 0.6, 0.61, 0.6, 0.6, 0.61, 0.6], ("got worse", None)),
        ([0.5, 0.6, 0.6, 0.6, 0.61, 0.6, 0.6, 0.9, 0.6], ("unstable", None)),
        ([0.5, 0.9, 0.8, 0.8, 0.8, 0.8, 0.8, 0.84, 0.88], ("unstable", None)),
        ([0.0] * 9, ("never changed", None)),
        ([0.9, 0.9, 0.91], ("too short to tell", None)),
    ],
)
def test_only_a_curve_that_stays_at_its_best_has_levelled_off(curve, ending, rescaled):
    learning = Learning([rescaled(score) for score in curve], kept=1)
    assert (learning.ending, learning.level_since) == ending
    assert learning.ending in ENDINGS


def y_labels(chart):
    return [label.get_text() for label in chart.ax.get_yticklabels()]


@pytest.mark.parametrize("zeros", [1, 8, 40])
def test_scores_of_0_share_a_strip_and_leave_the_scale_to_the_rest(zeros):
    scores = [0] * zeros + list(np.linspace(0.9, 0.95, 12))
    chart = scatter([searched(({"tau": n}, s) for n, s in enumerate(scores))], "tau", "y").chart
    lower, *numbers = y_labels(chart)
    assert (lower, float(numbers[0]), float(numbers[-1])) == ("lower", 0.9, 0.95)
    assert chart.svg().count("<use") == len(scores)


def test_a_curve_of_zeros_does_not_squash_the_others():
    learnings = {"a": Learning(np.linspace(0.9, 0.95, 9).tolist(), 9), "b": Learning([0] * 9, 1)}
    lower, lowest, *_ = y_labels(learning_chart(learnings, method_styles("ab"), "y"))
    assert lower == "lower"
    assert 0.8 < float(lowest) < 0.9


@pytest.mark.parametrize(("best", "ringed"), [(299, True), (300, False)])
def test_a_scatter_marks_the_best_config_and_names_the_losses_without_the_setting(best, ringed):
    configs = [*({"tau": n, "loss": "own:poly"} for n in range(300)), {"loss": "mfe", "tau": None}]
    tried = [Tried(0, params, n / 400, False, n == best) for n, params in enumerate(configs)]
    found = scatter([Searched("a", "a", DOMAINS, tried, None)], "tau", "y")
    assert (list(found.losses), found.absent) == (["own:poly"], ["mfe"])
    assert (found.ringed, found.levelled) == (ringed, not ringed)
    assert found.chart.svg().count("<use") == found.shown + ringed
    assert (">chosen</text>" in found.chart.svg()) == ringed
    assert ('class="level"' in found.chart.svg()) != ringed


def test_a_long_or_flat_curve_makes_a_small_chart():
    learnings = {"a": Learning(np.linspace(0, 1, 50_000).tolist(), 7), "b": Learning([0, 0], 1)}
    assert len(learning_chart(learnings, method_styles("ab"), "score").svg()) < 20_000


def test_a_scatter_joins_the_variants_of_one_method_and_thins_its_points():
    configs = [({"tau": n / 100, "loss": "l2"}, 0.5) for n in range(900)]
    searches = [
        searched([({"tau": 2}, 0.5)], "fixed", "other"),
        searched(configs, "wide"),
        searched([({"tau": 1, "loss": "hinge"}, 0.5), ({"loss": "mfe"}, 0.5)], "paper"),
    ]
    found = scatter(searches, "tau", "score")
    assert (found.methods, found.configs) == (["wide", "paper"], 901)
    assert found.chart.svg().count("<use") == found.shown <= MOST_POINTS
    assert scatter(searches, "lr", "score") is None


@pytest.mark.parametrize(
    "limits", [(1e-4, 0.1), (0.011, 0.012), (2.1, 11), (2.1, 9), (2.1, 47), (1e-30, 1e6)]
)
def test_a_log_axis_has_a_few_numbers_each_in_its_place(limits):
    plot = Plot(400, 100, (0, 0, 0, 0))
    plot.ax.set(xscale="log", xlim=limits)
    svg = plot.framed("x", "y").svg()
    ticks = re.findall(r'translate\((\S+) \S+\)" text-anchor="middle">(\d[^<]*)', svg)
    assert 3 <= len(ticks) <= 9
    assert ">x (log scale)<" in svg
    for x, number in ticks:
        across = np.log(float(number) / limits[0]) / np.log(limits[1] / limits[0])
        assert float(x) == pytest.approx(400 * across, abs=0.1)


@pytest.mark.parametrize("name", [r"$\nonsense{$", "<b>0.12345  #333333</b>", "_猫"])
def test_a_name_stays_text_in_a_page_and_in_every_file(name):
    learnings = {name: Learning([0.1, 0.2], 2)}
    plot = learning_chart(learnings, method_styles([name]), name)
    assert f">{html.escape(name)}</text>" in plot.svg()
    assert [text.get_text() for text in plot.captioned(name).ax.get_legend().texts] == [name]
    assert Image.open(io.BytesIO(plot._repr_png_())).size == (725, 420)
    with warnings.catch_warnings(action="ignore"):
        plot.savefig(pdf := io.BytesIO(), format="pdf")
    assert pdf.getvalue().startswith(b"%PDF")


def test_long_names_that_differ_at_their_ends_stay_apart():
    names = [shortened(f"{'a long name ' * 5}tau={tau}") for tau in (1, 2)]
    assert [(len(name), name[-5:]) for name in names] == [(40, "tau=1"), (40, "tau=2")]


def timeline(starts):
    periods = [
        Period(start=start, end=start, rows=9, positive_share=0.1, scores={"a": 0.5} if n else {})
        for n, start in enumerate(starts)
    ]
    return Timeline(periods, "when")


@pytest.mark.parametrize(
    ("starts", "label", "title"),
    [
        ([f"{year}-03-04 12:33:10" for year in range(2018, 2023)], "2020", "when"),
        ([f"2021-{month:02}-01" for month in range(1, 13)], "May 2021", "when"),
        ([f"2021-03-{day:02} 08:15:00" for day in range(1, 6)], "03 Mar", "when (2021)"),
        ([f"2021-03-04 {hour}:10:00" for hour in range(10, 14)], "12:00", "when (04 Mar 2021)"),
        ([str(year) for year in range(2018, 2023)], "2020", "when"),
        ([str(1_600_000_000 + 10**6 * n) for n in range(6)], "1602000000", "when"),
    ],
)
def test_the_time_axis_has_a_few_round_labels_on_both_plots(starts, label, title):
    for plot in (timeline(starts).scores(method_styles("a"), "y"), timeline(starts).shares("x")):
        labels = [text.get_text() for text in plot.ax.get_xticklabels()]
        assert (label in labels, plot.ax.get_xlabel()) == (True, title), labels
        assert 3 <= len(labels) <= 8


def test_a_period_stands_at_its_time_and_a_stray_date_squashes_nothing():
    (line,) = timeline(["1", "2", "3", "4"]).scores(method_styles("a"), "y").ax.lines
    assert line.get_xdata().tolist() == [1, 2, 3, 4]
    stray = timeline(["2021-01-01", "2021-02-01", "2021-03-01", "2021-04-01", "9999-12-31"])
    assert np.ptp(stray.shares("x").ax.get_xlim()) < 1000


@pytest.mark.parametrize(
    ("probabilities", "means"),
    [
        ({0.01: 97, 0.9: 3}, [0.01, 0.9]),
        ({0.01: 80, 0.4: 18, 0.9: 2}, [0.01, 0.45]),
        ({0.01: 2, 0.4: 18, 0.9: 80}, [0.361, 0.9]),
        ({0.1: 100}, [0.1]),
    ],
)
def test_the_calibration_curve_leaves_out_no_row_of_a_sparse_bin(probabilities, means):
    tested = SimpleNamespace(
        probabilities=np.repeat(list(probabilities), list(probabilities.values())),
        is_positive=np.arange(100) >= 90,
        weights=np.ones(100),
        exported_threshold=None,
    )
    assert PANELS["calibration"].curve(tested)[0] == pytest.approx(means)


def test_a_study_with_no_curve_has_an_empty_plot_of_them():
    assert not learning_chart({}, {}, "score").captioned().ax.lines


@pytest.mark.parametrize("seed", range(10))
def test_bars_are_the_longest_runs_of_mutual_ties(seed):
    random = np.random.default_rng(seed)
    ties = {pair: random.random() < 0.75 for pair in combinations(range(7), 2)}
    ranking = Ranking(
        datasets=[],
        mean_ranks={str(place): place for place in range(7)},
        friedman_p_value=None,
        pairs=[PairTest(first=str(a), second=str(b), p_value=1, tie=ties[a, b]) for a, b in ties],
        verdict="",
    )
    runs = [(a, b) for a, b in ties if all(map(ties.get, combinations(range(a, b + 1), 2)))]
    longest = [(a, b) for a, b in runs if sum(c <= a and b <= d for c, d in runs) == 1]
    assert tied_runs(ranking) == longest


def test_no_two_of_many_methods_look_alike():
    styles = method_styles(map(str, range(56))).values()
    assert len({(style.colour, style.shape) for style in styles}) == 56


def test_a_confusion_picture_has_true_classes_as_rows():
    counts = [[90, 10, 0], [0, 2, 2], [0, 0, 0]]
    confusion = Confusion(SimpleNamespace(recall=dict.fromkeys("abc"), confusion=counts))
    listed = [(m.actual, m.predicted, m.count, m.share) for m in confusion.mistakes()]
    assert listed == [("b", "c", 2, 0.5), ("a", "b", 10, 0.1)]
    png = base64.b64decode(confusion.picture().partition(",")[2])
    coloured = np.asarray(Image.open(io.BytesIO(png)))[..., 3] > 0
    assert coloured.tolist() == (np.array(counts) > 0).tolist()
