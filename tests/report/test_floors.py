"""A floor that was not reached comes first, and nothing promises it."""

import re

import numpy as np
import pytest

from inline import run_inline
from report.test_leaderboard import printed, words
from skewtune.report import render_report
from skewtune.report.leaderboard import summary
from skewtune.results.scores import HeldFloor
from skewtune.results.wording import none_reached
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.view import view_tags
from skewtune_trainables.decisions.objectives import Objective
from toy import toy_study, toy_table

MISSED = "No method reached a precision of 0.8"


def run(folder, datasets=1, **keys):
    """Half of the rows with a = 1 are rare, and no other row is."""
    table = toy_table((300, 60))[["a", "kind"]].assign(a=1 * (np.arange(360) >= 240))
    study = toy_study(folder, table, methods=["linear", "balanced_forest"], trials=1, **keys)
    entry = study["datasets"][0] | {"equal_rows": "separate"}
    study["datasets"] = [entry | {"name": name} for name in "xy"[:datasets]]
    results = run_inline(study, folder / "out", objective="recall_at_precision=0.8")
    return results, StudyDirectory(folder / "out")


def test_it_is_the_first_thing_in_the_terminal_the_report_and_mlflow(tmp_path):
    results, directory = run(tmp_path)
    start = f"{MISSED}. The best has 0.500."
    assert results.datasets[0].verdict.startswith(start)
    assert start in words(printed(results, summary))
    page = render_report(directory)
    assert f"Verdict</p><p>{start}" in page
    assert re.findall('"expected">(.*)</p>', page) == ["<b>0.500</b>precision, for a target of 0.8"]
    assert "Test recall at precision" not in page
    (view,) = view_tags(directory.manifest, results, 0).values()
    assert "No method reached the floor" in view


def test_it_is_first_with_no_test_rows(tmp_path):
    results, _ = run(tmp_path, evaluation={"test": "none"})
    assert results.datasets[0].verdict.startswith(f"{MISSED}. ")
    assert "0.500" in results.datasets[0].verdict


def test_it_is_first_across_data_sets_and_no_score_stands_for_it(tmp_path):
    results, directory = run(tmp_path, datasets=2)
    assert results.ranking.verdict.startswith(f"{MISSED} on x and y. ")
    assert words(printed(results, summary)).count("missed the floor") == 4
    assert render_report(directory).count("missed the floor") == 8


@pytest.mark.parametrize(
    ("objective", "value", "sentence"),
    [
        ("recall_at_precision=0.8", 0.5, f"{MISSED}."),
        (
            "recall_at_precision=0.8",
            0.9,
            "No method can be relied on for a precision of 0.8 with confidence 0.9.",
        ),
        ("precision_at_top=0.02", 0.05, "No method kept to a flagged share of 0.02."),
    ],
)
def test_the_sentence_agrees_with_what_the_test_rows_held(objective, value, sentence):
    goal = Objective(objective, confidence=0.9)
    held = HeldFloor(rate=goal.floor.rate, limit=goal.number, value=value, interval=(0, 1))
    assert none_reached(goal, held) == sentence
