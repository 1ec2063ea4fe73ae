"""`fetch` and `status` with no cluster, from a folder that stands for storage."""

from contextlib import nullcontext

import pytest

from made_up_study import MadeUpStudy
from skewtune import load_results
from skewtune.cluster import submitted
from skewtune.cluster.backup import study_files
from skewtune.cluster.jobs import StudyLocation
from skewtune.cluster.storage import Folder
from skewtune.cluster.submitted import SubmittedStudy
from skewtune.common.errors import InputError
from toy import files_in, outcome

SMALL = {"methods": ("plain",), "evaluation": "holdout", "epochs": 3}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(submitted, "user_state_path", lambda name: tmp_path / "state")


@pytest.fixture
def study(tmp_path):
    study_id = MadeUpStudy(tmp_path / "draft", **SMALL).manifest.id
    study = MadeUpStudy(tmp_path / "storage" / study_id, **SMALL)
    study.write_round(*study.rounds()[0])
    submitted.remember(StudyLocation(id=study_id, storage=str(tmp_path / "storage")))
    return study


def found(study):
    return SubmittedStudy(study.manifest.id, None)


def test_a_later_fetch_completes_an_earlier_one(study, tmp_path):
    assert found(study).progress().state == "running"
    assert load_results(found(study).fetch(tmp_path / "out").path).state == "stopped"
    stored = study.finish()
    fetched = found(study).fetch(tmp_path / "out")
    assert outcome(load_results(fetched.path)) == outcome(load_results(stored.path))


def test_the_copy_names_mlflow_as_this_machine_knows_it(study, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@mlflow.invalid")
    assert found(study).fetch(tmp_path / "out").tracking_uri == "http://mlflow.invalid"
    assert not any(b"hunter2" in content for content in files_in(tmp_path / "out").values())


UNSAFE = [
    *("../outside", "/outside", "datasets/../../outside", "datasets/a/..", "datasets//a"),
    *("datasets/..\\..\\outside", "datasets/C:/outside", "datasets/a\n", "mlflow.db", ".lock"),
]


def test_names_that_lead_elsewhere_are_not_fetched(study, tmp_path, monkeypatch):
    class Odd(Folder):
        def names(self):
            return [*super().names(), *UNSAFE]

        def read(self, name):
            return b"odd" if name in UNSAFE else super().read(name)

    monkeypatch.setattr(
        submitted, "open_storage", lambda *_: nullcontext(Odd(study.directory.path))
    )
    (tmp_path / "private").write_text("odd")
    (study.directory.path / "datasets/link").symlink_to(tmp_path / "private")
    found(study).fetch(tmp_path / "deep/out")
    assert not study_files(UNSAFE)
    assert [path.name for path, text in files_in(tmp_path).items() if text == b"odd"] in (
        ["private", "link"],
        ["link", "private"],
    )


def test_a_target_that_holds_something_else_is_left_alone(study, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/today").write_text("mine")
    MadeUpStudy(tmp_path / "other", seed=1, **SMALL)
    MadeUpStudy(tmp_path / "ahead", **SMALL).finish()
    linked = MadeUpStudy(tmp_path / "linked", **SMALL).directory.path
    (linked / "datasets/screening/methods").symlink_to(tmp_path / "notes")
    before = files_in(tmp_path)
    for target, cause in {
        "notes": "neither a study nor an empty folder",
        "other": "holds another study",
        "ahead": "holds rounds that the cluster's study lacks",
        "linked": "holds a link",
    }.items():
        with pytest.raises(InputError, match=cause):
            found(study).fetch(tmp_path / target)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("study_id", "storage", "cause"),
    [
        ("../storage", ".", "is not a study's id"),
        ("studies/pid", None, "skewtune results DIR"),
        ("unknown-0123456789", None, "does not know where"),
        ("unknown-0123456789", "empty", "holds no study"),
    ],
)
def test_an_unknown_study_is_named(study_id, storage, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        SubmittedStudy(study_id, None, storage and str(tmp_path / storage)).fetch(tmp_path / "out")
    assert not (tmp_path / "out").exists()
