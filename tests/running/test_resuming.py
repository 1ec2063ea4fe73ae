import pytest

from inline import InlineEngine, run_inline
from skewtune import load_results
from skewtune.common.errors import InputError
from skewtune.store.directory import StudyDirectory
from toy import files_in, outcome, toy_study, toy_table

THREE_WAVES = {"trials": 20, "evaluation": {"test": "holdout", "inner_folds": 2}}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return outcome(run_inline(toy_study(folder, **THREE_WAVES), folder / "out"))


def test_the_order_of_finishing_changes_nothing(tmp_path, undisturbed):
    engine = InlineEngine(window=64, backwards=True)
    results = run_inline(toy_study(tmp_path, **THREE_WAVES), tmp_path / "out", engine=engine)
    assert outcome(results) == undisturbed


def test_interruptions_change_nothing(tmp_path, undisturbed):
    study, out = toy_study(tmp_path, **THREE_WAVES), tmp_path / "out"
    for rounds in (0, 1, 3, 2):
        with pytest.raises(KeyboardInterrupt):
            run_inline(study, out, engine=InlineEngine(rounds=rounds, backwards=rounds % 2))
        assert load_results(out).state == "stopped"
    assert outcome(run_inline(study, out)) == undisturbed


def test_more_trials_and_methods_extend_a_finished_study(tmp_path, undisturbed):
    study, out = toy_study(tmp_path, **THREE_WAVES), tmp_path / "out"
    run_inline(study, out, trials=8, methods=["cost_sensitive"])
    records = {path: path.read_bytes() for path in out.glob("datasets/**/0*.json")}
    assert outcome(run_inline(study, out)) == undisturbed
    assert len(records) == 2
    assert all(path.read_bytes() == content for path, content in records.items())


def test_a_finished_study_trains_nothing_and_loses_nothing(tmp_path):
    study, out = toy_study(tmp_path), tmp_path / "out"
    first = run_inline(study, out)
    again = run_inline(study, out, engine=InlineEngine(rounds=0), trials=2, methods=["plain"])
    assert again == first


def test_the_resolved_study_file_is_the_same_study(tmp_path):
    own = {"name": "fixed", "method": "cost_sensitive", "params": {"tau": 2, "loss": "l2"}}
    study = toy_study(tmp_path, methods=["plain", own, "mfe"], trials=1)
    other = {"loss": {"choices": ["hinge", "msfe"]}, "batch_size": "auto", "tau": 2}
    study["datasets"].insert(0, {**study["datasets"][0], "name": "other", "params": other})
    study["params"]["batch_size"] = 8
    first = run_inline(study, tmp_path / "out")
    resolved = tmp_path / "out" / "study.yaml"
    assert run_inline(resolved, tmp_path / "out", engine=InlineEngine(rounds=0)) == first


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": 1}, "seed was 0, is 1"),
        ({"params": {"epochs": 3}}, "epochs was 6, is 3"),
        ({"table": toy_table(seed=1)}, "the data has changed"),
        ({"methods": [{"name": "plain", "params": {"lr": 0.1}}]}, "plain: params.lr"),
        ({"methods": [{"name": "plain", "method": "st1"}]}, "method was plain, is st1"),
    ],
)
def test_a_changed_study_is_refused_and_touches_nothing(tmp_path, change, words):
    run_inline(toy_study(tmp_path, trials=1), tmp_path / "out")
    before = files_in(tmp_path / "out")
    with pytest.raises(InputError, match=words):
        run_inline(toy_study(tmp_path, **change), tmp_path / "out")
    assert files_in(tmp_path / "out") == before


def test_a_directory_in_use_is_refused_and_untouched(tmp_path):
    study, out = toy_study(tmp_path), tmp_path / "out"
    run_inline(study, out, trials=1)
    with StudyDirectory(out).locked():
        before = files_in(out)
        with pytest.raises(InputError, match="Another process"):
            run_inline(study, out)
        assert files_in(out) == before


def test_a_folder_of_other_things_is_refused(tmp_path):
    with pytest.raises(InputError, match="neither a study nor an empty folder"):
        run_inline(toy_study(tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("content", "words"), [("{", "is damaged"), ('{"format_version": 99}', "newer skewtune")]
)
def test_an_unreadable_record_is_named(tmp_path, content, words):
    run_inline(toy_study(tmp_path, trials=1), tmp_path / "out")
    next(tmp_path.glob("out/datasets/**/0*.json")).write_text(content)
    with pytest.raises(InputError, match=f"000000.json .*{words}"):
        load_results(tmp_path / "out")
