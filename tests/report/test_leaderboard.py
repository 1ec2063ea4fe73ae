import io
import re
import subprocess
import sys

from rich.cells import cell_len
from rich.console import Console

from inline import run_inline
from skewtune.report.leaderboard import leaderboard
from toy import toy_study


def printed(results, **options):
    console = Console(file=io.StringIO(), width=80, **options)
    console.print(leaderboard(results))
    return console.file.getvalue()


def words(text):
    return " ".join(text.split())


def test_every_number_is_whole_at_80_columns(any_study, results_of):
    results = results_of(any_study)
    text = printed(results)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "…" not in text
    flat = words(text)
    for method in (method for dataset in results.datasets for method in dataset.methods):
        if test := method.test:
            value, (low, high) = test.objective, test.objective_interval
            assert f"{value:.3f} {low:.3f} to {high:.3f}" in flat
        if (difference := method.difference) and difference.interval[1]:
            word = "tie" if difference.tie else "worse"
            assert f"to {difference.interval[1]:+.3f} {word}" in flat
        if method.validation:
            assert f" {method.validation.objective:.3f} " in flat


def test_it_ends_with_the_verdict(
    plain_study, many_datasets, untested_study, unbegun_study, results_of
):
    for results in map(results_of, (plain_study, many_datasets, untested_study, unbegun_study)):
        verdict = (results.ranking or results.datasets[-1]).verdict
        assert words(printed(results)).endswith(verdict)


def test_it_shows_the_best_settings_the_recalls_and_the_expected_score(plain_study, results_of):
    dataset = results_of(plain_study).datasets[0]
    flat = words(printed(results_of(plain_study)))
    best = dataset.method("cost_sensitive").best_params
    assert f"lr={best['lr']:.4g} loss={best['loss']} tau={best['tau']:.4g}" in flat
    assert "hidden=" not in flat
    assert f"sick 30 {dataset.methods[0].test.recall['sick']:.3f}" in flat
    assert f"expected G-mean {dataset.selected.test['gmean']:.3f}" in flat


def test_of_many_classes_the_worst_are_shown(many_classes, results_of):
    results = results_of(many_classes)
    recall = results.datasets[0].methods[0].test.recall
    shown = re.findall(r"^(class \d+) ", printed(results), re.MULTILINE)
    assert [recall[name] for name in shown] == sorted(recall.values())[:12]


def test_failures_and_unfinished_methods_are_named(unfinished_study, results_of):
    flat = words(printed(results_of(unfinished_study)))
    assert "The study is unfinished." in flat
    assert "smote failed: Out of <memory> [red]" in flat
    assert "plain: 4 of 8 trials done." in flat
    assert r"The disk is\x07 full." in flat


def test_names_are_neither_markup_nor_control_codes(odd_study, results_of):
    text = printed(results_of(odd_study), force_terminal=True, color_system=None)
    assert "[bold]猫[/bold] :smile:" in text
    assert r"\x1b[31mred\n\u202e" in text
    assert text.replace("\n", "").isprintable()


def test_printing_imports_no_heavy_library():
    check = (
        "import sys, skewtune.report.leaderboard, skewtune.report.tables;"
        "print(*{'matplotlib', 'jinja2', 'torch', 'pandas'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == ""


def test_what_a_method_fixes_is_no_best_setting(tmp_path):
    methods = ["plain", {"name": "balanced_forest", "params": {"trees": 4}}]
    study = toy_study(tmp_path, methods=methods, trials=1, evaluation={"test": "none"})
    text = printed(run_inline(study, tmp_path / "out"))
    assert "min_leaf=" in text
    assert "epochs=" not in text


def test_a_study_cut_short_claims_no_more_trials_than_it_had(plain_study, results_of):
    results = results_of(plain_study)
    assert "short of" not in printed(results)
    assert "short of 2,000 trials" in printed(results.model_copy(update={"trials": 2000}))
