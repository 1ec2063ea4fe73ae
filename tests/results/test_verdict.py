"""The verdict: which model, what it will do, whether the promise held, and what was not tried."""

import random
import re
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from made_up_study import MadeUpStudy
from results.predictions import compared, in_folds, labels_of, noisy, verdict_of, with_hits
from skewtune import load_results
from skewtune.results.expectation import Expectation
from skewtune.results.leaderboard import compare
from skewtune.results.model import AgainstBaseline
from skewtune.results.scores import Comparison, Difference, FoldPredictions, HeldFloor, Selected
from skewtune.results.standing import counted_standings
from skewtune.results.untried import untried
from skewtune.results.verdict import Findings, verdict
from skewtune.results.wording import ScoreFormat
from skewtune.store.records import Status
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.rows import Rows

LABELS = labels_of(300, 100)
FLOOR = "recall_at_precision=0.8"
LATE = "The time limit ran out before lightgbm was tried"


def sentences(text):
    return re.split(r"(?<=\.) ", text)


def by_hits(**hits):
    return compared(LABELS, {name: in_folds(with_hits(LABELS, *hits[name])) for name in hits})


@cache
def scored(objective, classes=2):
    """The objective, and the test scores of models from useless to good, by their signal."""
    counts = (300, 100, 30, 10)[:classes]
    labels, goal = labels_of(*counts), Objective.of(objective, {f"c{n}": n for n in counts})
    rows, folds = Rows(None, labels), {}
    for signal in (0, 1, 3):
        scores = noisy(labels, signal, signal) + np.log(counts) * (signal == 1) * 3
        decision = goal.decide(rows, scores)
        folds[str(signal)] = [FoldPredictions(0, np.arange(len(labels)), scores, decision)]
    return goal, compare(rows, folds, goal, 0).scores


def test_a_clear_lead():
    comparison = by_hits(a=(270, 90), b=(150, 50))
    said, (low, high) = verdict_of(comparison, "gmean"), comparison.scores["a"].gmean_interval
    assert sentences(said.answer) == [
        "Use a: it has the best G-mean, and clearly beats b.",
        "Expect its G-mean on new data to be about 0.900.",
        "Of 1,000 rows it flags 300 as 'c1'; 225 are right, and it misses 25.",
    ]
    assert sentences(said.statistics) == [
        f"The test G-mean of a is 0.900 (95 % interval {low:.3f} to {high:.3f}).",
        "Compared with a: b is significantly worse.",
    ]


def test_a_tie_and_a_much_cheaper_rival():
    comparison = by_hits(a=(270, 90), b=(270, 89), c=(150, 50))
    said = verdict_of(comparison, "gmean", {"a": 60, "b": 2, "c": 1})
    assert said.answer.startswith("Use a: it has the best G-mean, though it ties with b. Expect")
    assert said.statistics.endswith("If time matters, b trained in 2.0 s against 60.0 s.")
    alike = verdict_of(comparison, "gmean", {"a": 60, "b": 40, "c": 1})
    assert (alike.answer, "If time matters" in alike.statistics) == (said.answer, False)


def test_unclear_is_no_tie_and_no_reason_to_save_time():
    labels, hits = labels_of(200, 5), {"slow": (183, 3), "quick": (200, 1)}
    comparison = compared(labels, {name: in_folds(with_hits(labels, *hits[name])) for name in hits})
    said = verdict_of(comparison, "gmean", {"slow": 60, "quick": 1})
    assert "though its lead over quick is unclear." in said.answer
    assert "quick is unclear (" in said.statistics
    assert not re.search(r"\btie|If time matters", said.answer + said.statistics)
    assert counted_standings(comparison.differences.values()) == "1 unclear"


def test_a_leader_that_misses_a_class_is_not_recommended():
    scores = {"blind": noisy(LABELS, 3, 0) - [0, 12], "fair": noisy(LABELS, 1.5, 1)}
    folds = {name: in_folds(scores[name]) for name in scores}
    comparison = compared(LABELS, folds, "auc")
    assert sentences(verdict_of(comparison, "auc").answer)[:2] == [
        "blind has the best AUC, but it misses class 'c1' (recall 0.000).",
        f"If every class matters, use fair (AUC {comparison.scores['fair'].auc:.3f}), the best "
        "that misses none.",
    ]
    alone = verdict_of(compared(LABELS, {"blind": folds["blind"]}, "auc"), "auc").answer
    assert "and it misses class 'c1'" in alone
    assert "'objective: gmean'" in alone


def test_a_tied_method_that_misses_a_class_is_not_offered_to_save_time():
    scores, shifts = noisy(LABELS, 2, 0), {"a": 0, "b": 0, "c": -12}
    folds = {name: in_folds(np.add(scores, [0, shift])) for name, shift in shifts.items()}
    comparison = compared(LABELS, folds, "auc")
    assert counted_standings(comparison.differences.values()) == "2 tie"
    said = verdict_of(comparison, "auc", {"a": 60, "b": 2, "c": 1})
    assert "If time matters, b " in said.statistics


def test_it_admits_when_nothing_was_learnt():
    assert verdict_of(by_hits(a=(300, 0), b=(0, 100)), "gmean").answer.startswith("No method can")
    said = verdict_of(by_hits(a=(155, 52), b=(150, 50)), "gmean")
    assert "which is not clearly above the 0.500 of guessing." in said.answer


@pytest.mark.parametrize(
    ("value", "interval", "start"),
    [
        (0.83, (0.7, 0.9), "The precision of 0.8 that you asked for held: "),
        (0.78, (0.7, 0.9), "It is unclear whether the precision of 0.8 that you asked for holds: "),
        (0.6, (0.5, 0.7), "The precision of 0.8 that you asked for did not hold: "),
    ],
)
def test_whether_the_floor_held(value, interval, start):
    goal, scores = scored(FLOOR)
    held = HeldFloor(rate="precision", limit=0.8, value=value, interval=interval)
    test = scores["3"].model_copy(update={"floor": held})
    sentence = Expectation(test, goal, ScoreFormat(), test.objective).promise()
    assert sentence.startswith(f"{start}its precision on test rows was {value:.3f}")


def test_a_cost_is_set_against_the_cheapest_other_way():
    goal, scores = scored("cost=5:1")
    (_, false_alarms), (missed, _) = (test := scores["3"]).confusion
    share = 1 - (5 * missed + false_alarms) / min(5 * 100, 300)
    sentence = Expectation(test, goal, ScoreFormat(), test.objective).promise()
    assert sentence == f"On test rows it cost {100 * share:.0f} % less than flagging every row."


def with_precisions(**values):
    goal, pool = scored(FLOOR)
    held = partial(HeldFloor, rate="precision", limit=0.8, interval=(0.5, 0.9))
    scores = {n: pool["3"].model_copy(update={"floor": held(value=v)}) for n, v in values.items()}
    leader, *others = values
    tie = Difference(mean=0, interval=(-0.01, 0.01), tie=True, inconclusive=False)
    selected = Selected(method=leader, test={FLOOR: scores[leader].objective})
    differences = dict.fromkeys(others, tie)
    return Findings(
        Comparison(scores=scores, differences=differences, selected=selected, warnings=[]), goal
    )


def test_no_method_is_said_to_miss_a_floor_that_its_test_rows_met():
    def start(**values):
        found = replace(with_precisions(**values), shortfalls=dict.fromkeys(values, "Why."))
        return sentences(verdict(found).answer)[:2]

    assert start(a=0.5, b=0.4) == ["No method reached a precision of 0.8.", "The best has 0.500."]
    assert start(a=0.7, b=0.85) == [
        "No method can be relied on for a precision of 0.8.",
        "The surest has 0.700.",
    ]


def test_a_baseline_that_stays_is_not_credited_with_the_leaders_floor():
    against = AgainstBaseline(
        column="live", method="a", difference=0, interval=(-0.1, 0.1), switch=False
    )
    said = verdict(replace(with_precisions(a=0.83, baseline=0.72), against=against)).answer
    assert said.startswith("Keep the baseline for now")
    assert said.endswith("the precision of a on test rows was 0.830, and the baseline's was 0.720.")


def test_a_floor_that_was_out_of_reach_did_not_hold_by_the_luck_of_test_rows():
    found = with_precisions(a=0.83)
    test = found.comparison.scores["a"]
    sentence = Expectation(test, found.goal, ScoreFormat(), 0.5, is_out_of_reach=True).promise()
    assert "was out of reach on validation rows, and its precision on test rows" in sentence


def made_up_findings(draw):
    objective = draw.choice(["gmean", "auc", "mcc", "cost=5:1", FLOOR, "precision_at_top=0.1"])
    goal, pool = scored(objective, draw.choice([2, 4]) if objective in ("gmean", "auc") else 2)
    names = draw.sample(["baseline", "blend", *"abcdefgh"], draw.choice([1, 2, 3, 10]))
    scores = {name: draw.choice(list(pool.values())) for name in names}
    leader, differences = names[0], {}
    for name in names[1:]:
        mean, tie = scores[name].objective - scores[leader].objective, draw.random() < 0.6
        differences[name] = Difference(
            mean=mean, interval=(-1, 1), tie=tie, inconclusive=tie and draw.random() < 0.5
        )
    against = None
    if "baseline" in names and (trained := [name for name in names if name != "baseline"]):
        switch = leader != "baseline" and draw.random() < 0.5
        interval = sorted((goal.sign * draw.choice([0.1, -0.1 if goal.floor else 0.1]), goal.sign))
        against = AgainstBaseline(
            column="live", method=trained[0], difference=0, interval=interval, switch=switch
        )
    states = {name: draw.choice(["finished"] * 3 + ["failed", "stopped"]) for name in "xyz"}
    selected = Selected(method=leader, test={objective: scores[leader].objective * 0.99})
    return Findings(
        Comparison(scores=scores, differences=differences, selected=selected, warnings=[]),
        goal,
        {name: draw.choice([0.1, 60]) for name in names},
        {name: "Why. The best." for name in names if goal.floor and draw.random() < 0.3},
        draw.choice([None, 0.9]),
        against,
        untried(draw.choice([{}, {"lightgbm": 170}]), states),
    )


def test_any_verdict_is_five_sentences_at_most_and_in_order():
    draw, lengths = random.Random(0), set()
    topics = (
        r"No method|The \w+ has|Use |Switch to|Keep the baseline|If every|\w+ (has|is|miss)",
        r"Expect |Of [\d,]+ rows|Its weakest",
        r".* that you asked for|On test rows ",
        r"The time limit|Not every method",
    )
    for _ in range(3000):
        found = made_up_findings(draw)
        said = verdict(found)
        parts = sentences(said.answer)
        order = [max(n for n, topic in enumerate(topics) if re.match(topic, s)) for s in parts]
        assert len(parts) <= 5, parts
        assert (order[0], order) == (0, sorted(order)), parts
        assert said.answer.endswith(found.untried or ".")
        assert not re.search("interval|significant|None|  ", said.answer), parts
        assert "95 % interval" in said.statistics
        if found.is_off_floor(found.leader):
            assert not re.search("Expect|Use |Switch|held", said.answer), parts
        else:
            assert verdict(replace(found, seconds={})).answer == said.answer
        lengths.add(len(parts))
    assert lengths >= {3, 4, 5}


@pytest.mark.parametrize(
    ("needed", "states", "sentence"),
    [
        ({}, {"a": "finished"}, ""),
        ({}, {"a": "queued"}, ""),
        ({"lightgbm": 170}, {}, f"{LATE}: run the study again, and give it 3 minutes."),
        (
            {"lightgbm": 1},
            {"a": "failed", "lightgbm": "stopped"},
            f"{LATE} (run the study again, and give it 1 minute), and a failed.",
        ),
        (
            {},
            {"a": "finished", "b": "failed", "c": "running", "d": "running"},
            "Not every method was compared: b failed, and c and d have not finished.",
        ),
    ],
)
def test_what_was_not_tried(needed, states, sentence):
    assert untried(needed, states) == sentence


@pytest.mark.parametrize("evaluation", ["holdout", "none"])
def test_a_method_that_the_time_limit_left_out_is_named(evaluation, tmp_path):
    methods = ("plain", "smote", "lightgbm")
    study = MadeUpStudy(tmp_path, datasets="ab", methods=methods, trials=4, evaluation=evaluation)
    for search, first in study.rounds():
        if search.method != "lightgbm":
            study.write_round(search, first)
    study.directory.write_status(Status(state="finished", out_of_time=True))
    results = load_results(tmp_path)
    for each in filter(None, (*results.datasets, results.ranking)):
        parts = sentences(each.verdict)
        assert parts[-1] == f"{LATE}: run the study again, and give it 1 minute."
        assert len(parts) <= 5
