import shutil
from itertools import count

import pytest

from mlflow_runs import runs_of
from skewtune.tracking import sync
from tracking.dying import OVERTAKEN, dies, extend_until_commit, start_until
from tracking.playing import conclude, mirroring, seen, small_study, undisturbed


@pytest.mark.parametrize(("by_calls", "stride"), [(True, 1), (False, 3)])
def test_a_kill_at_any_write_and_a_resume_end_like_no_kill(tmp_path, monkeypatch, by_calls, stride):
    """One more trial finds a new winner, so the writes are of every kind that there is."""
    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")  # The file gets replaced.
    expected = undisturbed(tmp_path / "plain", trials=2, **OVERTAKEN)
    assert expected[-1]["tags"]["trial"] == "1"
    path, start = tmp_path / "study", tmp_path / "start"
    directory = small_study(path, trials=1, **OVERTAKEN).finish()
    sync(directory, directory.tracking_uri)
    path.rename(start)

    for fatal in count(step=stride):
        shutil.copytree(start, path)
        if not dies(extend_until_commit, path, fatal, by_calls):
            break
        study = small_study(path, trials=2, **OVERTAKEN)
        with mirroring(study) as mirror:
            assert conclude(study, mirror, attempt=1) is None
        assert seen(study) == expected, f"killed at write {fatal}"
        deleted = runs_of(directory.tracking_uri, study.manifest.id, deleted=True)
        assert "RUNNING" not in [run.info.status for run in deleted]
        shutil.rmtree(path)
    assert fatal >= 12


@pytest.mark.parametrize("moment", ["migrating", "mlflow.db"])
def test_a_kill_while_the_schema_is_made(tmp_path, monkeypatch, moment):
    expected = undisturbed(tmp_path / "plain")
    assert dies(start_until, tmp_path, moment)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    study = small_study(tmp_path / "study")
    with mirroring(study) as mirror:
        assert conclude(study, mirror, attempt=1) is None
    assert seen(study) == expected
