import io
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len
from rich.console import Console

from inline import InlineEngine, run_inline
from made_up_study import make_study
from skewtune import load_results
from skewtune.export.card import model_card
from skewtune.export.winner import find_winners
from skewtune.report.leaderboard import leaderboard, summary
from skewtune.running.display import Display
from skewtune.store.directory import StudyDirectory
from toy import toy_study, toy_table


def printed(results, view=leaderboard, **options):
    console = Console(file=io.StringIO(), width=80, **options)
    console.print(view(results))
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
            word = "unclear" if difference.inconclusive else "tie" if difference.tie else "worse"
            assert f"to {difference.interval[1]:+.3f} {word}" in flat
        if method.validation:
            assert f" {method.validation.objective:.3f} " in flat


def test_it_ends_with_the_verdict(
    plain_study, many_datasets, untested_study, unbegun_study, results_of
):
    for results in map(results_of, (plain_study, many_datasets, untested_study, unbegun_study)):
        last = results.datasets[-1]
        verdict = (
            results.ranking.verdict if results.ranking else f"{last.verdict} {last.statistics}"
        )
        verdict = verdict.strip()
        assert words(printed(results)).endswith(verdict)
        assert words(printed(results, summary)).endswith(verdict)


def test_the_summary_keeps_numbers_whole_and_names_failures(any_study, results_of):
    results = results_of(any_study)
    text = printed(results, summary)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "…" not in text
    for method in results.datasets[0].methods:
        assert (f"{method.name} failed" in text) == bool(method.error)
        if method.test and len(results.datasets) <= 3:
            assert f"{method.test.objective:.3f}" in text


@pytest.mark.parametrize("datasets", ["a", "ab", "abcdef"])
def test_the_summary_leaves_room_on_a_screen_for_the_next_command(datasets, tmp_path):
    methods = ("cost_sensitive", "plain", "smote", "gamo")
    study = make_study(tmp_path, datasets=tuple(datasets), methods=methods, trials=1)
    assert len(printed(load_results(study.path), summary).splitlines()) <= 24 - 4


def test_a_run_gives_each_note_once_and_a_leak_is_a_warning(tmp_path, capsys):
    table = toy_table().assign(same=1, code=lambda table: (table.kind == "rare") * 1)
    study = toy_study(tmp_path, table, trials=1, evaluation={"test": "holdout"})
    directory = StudyDirectory(tmp_path / "out")
    results = run_inline(study, directory.path, watchers=[Display(directory)])
    start, end = words(capsys.readouterr().err), words(printed(results, summary))
    assert [f"{start} {end}".count(note) for note in results.datasets[0].notes] == [1, 1]
    (leak,) = (note for note in results.datasets[0].notes if "'code'" in note)
    assert f"Warning: {leak}" in start
    assert f"Warning: {leak}" in words(printed(results))
    assert "Warning: A column may leak the label" in end


def test_tables_and_the_model_card_count_test_rows(tmp_path):
    study = make_study(tmp_path, evaluation="holdout", trials=1)
    results = load_results(study.path)
    assert results.datasets[0].class_counts == {"healthy": 300, "sick": 30}
    assert re.findall(r"^(?:healthy|sick) +(\d+)", printed(results), re.MULTILINE) == ["100", "10"]
    card = model_card(find_winners(study, results)["screening"].bundle)
    assert re.findall(r"\| (?:healthy|sick) \| (\d+)", card) == ["100", "10"]


def test_an_interrupted_study_counts_the_trials_of_all_searches(tmp_path):
    study = toy_study(tmp_path, methods=["plain"])
    with pytest.raises(KeyboardInterrupt):
        run_inline(study, tmp_path / "out", engine=InlineEngine(rounds=3))
    text = printed(load_results(tmp_path / "out"))
    assert "stopped, 12 of 16 trials done" in text
    assert "plain: 12 of 16 trials done" in text


def test_too_few_data_sets_to_rank_is_no_tie(tmp_path):
    results = load_results(make_study(tmp_path, datasets=("a", "b"), trials=1).path)
    ranks = printed(results).partition("Across 2 data sets")[2]
    assert re.findall(r"\d +(leader|tie|unclear)", ranks) == ["leader", "unclear", "unclear"]


def test_it_shows_the_best_settings_the_recalls_and_the_expected_score(plain_study, results_of):
    dataset = results_of(plain_study).datasets[0]
    flat = words(printed(results_of(plain_study)))
    best = dataset.method("cost_sensitive").best_params
    assert f"lr={best['lr']:.4g} loss={best['loss']} tau={best['tau']:.4g}" in flat
    assert "hidden=" not in flat
    assert f"sick 30 {dataset.methods[0].test.recall['sick']:.3f}" in flat
    assert f"G-mean on new data to be about {dataset.selected.test['gmean']:.3f}" in flat


def test_of_many_classes_the_worst_are_shown(many_classes, results_of):
    results = results_of(many_classes)
    recall = results.datasets[0].methods[0].test.recall
    shown = re.findall(r"^(class \d+) ", printed(results), re.MULTILINE)
    assert [recall[name] for name in shown] == sorted(recall.values())[:12]


def test_failures_and_unfinished_methods_are_named(unfinished_study, results_of):
    flat = words(printed(results_of(unfinished_study)))
    assert "The study is unfinished." in flat
    assert "smote failed: Out of <memory> [red]" in flat
    assert "plain: 16 of 32 trials done." in flat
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
    (dataset,) = results.datasets
    methods = tuple(m.model_copy(update={"trials_total": 8000}) for m in dataset.methods)
    cut = {"trials": 2000, "datasets": (dataset.model_copy(update={"methods": methods}),)}
    assert "short of 2,000 trials" in printed(results.model_copy(update=cut))
