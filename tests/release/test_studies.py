"""Study directories and study files of the first release."""

import pytest

from inline import run_inline
from release import samples
from release.comparing import Rerun, assert_kept
from release.samples import SAMPLES, STUDY_FILES, command, copy_of, known, recorded_trials

each_study = pytest.mark.parametrize("study", samples.STORED)


@each_study
def test_it_gives_the_same_results(study, tmp_path):
    assert_kept(command("results", copy_of(study, tmp_path)), known(f"{study}.results"))


@each_study
def test_it_has_a_report(study, tmp_path):
    command("report", copy_of(study, tmp_path), "--to", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for method in known(f"{study}.results")["datasets"][0]["methods"]:
        assert method["name"] in page


@pytest.mark.parametrize("study", ["nested", "text"])
def test_a_finished_study_stays_as_it_is_when_its_own_study_file_is_run(study, tmp_path):
    directory = copy_of(study, tmp_path)
    resolved = (directory / "study.yaml").read_text().replace("/data/", f"{SAMPLES}/")
    (tmp_path / "resolved.yaml").write_text(resolved)
    run_inline(tmp_path / "resolved.yaml", directory)
    assert_kept(command("results", directory), known(f"{study}.results"))


def test_an_interrupted_study_resumes_and_is_then_extended(tmp_path):
    directory = copy_of("interrupted", tmp_path)
    run_inline(STUDY_FILES / "interrupted.yaml", directory)
    Rerun(directory, known("interrupted.resumed")).assert_as_released()
    run_inline(STUDY_FILES / "interrupted.yaml", directory, **samples.EXTENSIONS["interrupted"])
    Rerun(directory, known("interrupted.extended")).assert_as_released()


@pytest.mark.parametrize("study", ["nested", "text"])
def test_a_finished_study_is_extended_and_keeps_its_trials(study, tmp_path):
    directory = copy_of(study, tmp_path)
    run_inline(STUDY_FILES / f"{study}.yaml", directory, **samples.EXTENSIONS[study])
    Rerun(directory, known(f"{study}.extended")).assert_as_released()
    extended = recorded_trials(directory)
    for search, trials in recorded_trials(SAMPLES / "studies" / study).items():
        assert [t["curves"]["val_loss"] for t in extended[search][: len(trials)]] == [
            t["curves"]["val_loss"] for t in trials
        ]


@pytest.mark.parametrize("study", samples.CHECKED)
def test_a_study_file_has_the_same_id_and_plan(study):
    checked = command("check", STUDY_FILES / f"{study}.yaml", "--cores", 1)
    assert_kept(checked, known(f"{study}.check"))


def test_every_command_keeps_its_flags():
    flags = samples.flags()
    for name, released in known("flags").items():
        assert set(released) <= set(flags[name]), name
