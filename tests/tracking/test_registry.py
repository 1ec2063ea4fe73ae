"""Real models, registered and loaded: in the study's own database, and on a real server."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inline import run_inline
from mlflow_runs import MlflowClient, artifact, mlflow, runs_of
from skewtune import load_model, load_results
from skewtune.api.export import export_study
from skewtune.store.directory import StudyDirectory
from skewtune.tracking import sync

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"
RANDOM = np.random.default_rng(0)
SICK = np.arange(160) < 30
ROWS = pd.DataFrame({"age": RANDOM.normal(SICK, 0.7), "dose": RANDOM.normal(SICK, 1.0)}).round(3)


@dataclass
class Study:
    path: Path
    name: str
    server: str | None
    artifacts: Path

    @property
    def directory(self):
        return StudyDirectory(self.path)

    @property
    def uri(self):
        return self.server or self.directory.own_tracking_uri

    def run(self, trials, **more):
        """More trials find a better winner."""
        keys = {
            "name": self.name,
            "datasets": [{"data": ROWS.assign(sick=SICK), "target": "sick", "name": "ward"}],
            "methods": ["cost_sensitive"],
            "params": {"epochs": 3, "hidden": [4], "lr": {"low": 1e-4, "high": 0.3, "log": True}},
            "evaluation": {"test": "holdout", "inner_folds": 2},
            "trials": trials,
        }
        results = run_inline(keys | more, self.path)
        directory = self.directory
        directory.write_manifest(
            directory.manifest.model_copy(update={"tracking_uri": self.server})
        )
        return results

    def sync(self):
        return sync(self.directory, self.uri)

    def register(self):
        """The model's URI, and what the same model predicts from an export."""
        to = self.path.with_name("export")
        [exported] = export_study(self.path, to, register=self.name).datasets
        return exported.model_uri, load_model(exported.folder).scores(ROWS)

    def scores(self, model_uri):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", self.uri)
            return (
                mlflow.pyfunc.load_model(model_uri).predict(ROWS).filter(like="score_").to_numpy()
            )

    def models(self):
        client = MlflowClient(self.uri)
        experiment = client.get_experiment_by_name(self.directory.manifest.id)
        return client.search_logged_models([experiment.experiment_id])

    def model_folder(self, model):
        return next(self.artifacts.rglob(model.model_id))


@pytest.fixture(params=["database", "server"])
def study(request, tmp_path):
    server = request.getfixturevalue("server") if request.param == "server" else None
    artifacts = request.getfixturevalue("server_folder") if server else tmp_path
    study = Study(tmp_path / "study", tmp_path.name, server, artifacts)
    study.run(trials=1)
    return study


def test_a_model_that_the_first_release_logged_still_loads(tmp_path):
    shutil.copytree(SAMPLES / "cost_sensitive" / "patients", tmp_path / "export")
    flavor = "{data: export, loader_module: skewtune.tracking.model_loader}"
    (tmp_path / "MLmodel").write_text(f"flavors: {{python_function: {flavor}}}")

    answers = mlflow.pyfunc.load_model(str(tmp_path)).predict(pd.read_csv(SAMPLES / "patients.csv"))
    known = pd.read_csv(SAMPLES / "cost_sensitive.csv")[answers.columns]
    assert answers["prediction"].tolist() == known["prediction"].tolist()
    np.testing.assert_allclose(answers.iloc[:, 1:], known.iloc[:, 1:], atol=1e-5)


def test_a_blend_of_members_with_odd_names_is_tracked(study):
    study.path, study.name = study.path.with_name("blended"), f"{study.name}-blend"
    members = [{"method": "plain", "name": name} for name in ("net (k=3)", "net [k=3]")]
    blend = study.run(trials=1, methods=[*members, "blend"]).datasets[0].method("blend")
    assert study.sync().warning is None

    runs = runs_of(study.uri, study.directory.manifest.id, "tags.method = 'blend'")
    assert len(runs) == 2
    for run in runs:
        weights = [
            float(v) for k, v in run.data.params.items() if k.startswith("weight_net _k_eq_3-")
        ]
        assert (run.info.status, sorted(weights)) == (
            "FINISHED",
            sorted(blend.best_params.values()),
        )
    [parent] = [run for run in runs if run.data.tags["role"] == "method"]
    assert json.loads(artifact(study.uri, parent, "config.json")) == blend.best_params
    assert export_study(study.path, method="blend", register=study.name).datasets[0].model_uri


def test_the_address_that_a_notebook_has_set_stays_and_is_not_used(study, tmp_path):
    mlflow.set_tracking_uri(theirs := f"sqlite:///{tmp_path}/theirs.db")
    try:
        assert study.register()[0] == f"models:/{study.name}/1"
        assert mlflow.get_tracking_uri() == theirs
    finally:
        mlflow.set_tracking_uri(None)
    assert not (tmp_path / "theirs.db").exists()


def test_register_move_load(study):
    model_uri, expected = study.register()
    study.path = shutil.move(study.path, study.path.with_name("moved 100% é"))
    report = study.sync()

    assert (report.configs, report.methods, report.models, report.warning) == (0, 0, 0, None)
    np.testing.assert_array_equal(study.scores(model_uri), expected)
    assert study.register()[0] == model_uri
    assert not study.path.with_name("study").exists()


def test_lost_and_damaged_files_of_a_model_come_back(study):
    model_uri, expected = study.register()
    [model] = study.models()
    folder = study.model_folder(model)
    for harm in (
        lambda: shutil.rmtree(folder),
        lambda: next(folder.rglob("MLmodel")).unlink(),
        lambda: next(folder.rglob("*.safetensors")).write_bytes(b"cut"),
    ):
        harm()
        assert study.sync().models == 1
        np.testing.assert_array_equal(study.scores(model_uri), expected)

    MlflowClient(study.uri).delete_run(model.source_run_id)
    shutil.rmtree(folder)
    assert study.register()[0] == model_uri
    np.testing.assert_array_equal(study.scores(f"runs:/{model.source_run_id}/model"), expected)


def test_each_version_shows_its_operating_point_and_test_scores(study):
    client = MlflowClient(study.uri)

    def register(objective):
        [exported] = export_study(study.path, register=study.name, objective=objective).datasets
        return exported.test, client.get_model_version(study.name, exported.model_uri[-1])

    (test, plain), (moved_test, moved) = register(None), register("cost=9:1")
    assert plain.description.startswith("No threshold")
    assert (plain.tags["objective"], plain.tags["test_gmean"]) == ("gmean", f"{test.gmean:.3f}")
    assert "threshold" not in plain.tags
    assert moved.description.startswith("Threshold 0.1: it flags 'True' above that probability.")
    assert (moved.tags["objective"], moved.tags["threshold"]) == ("cost=9:1", "0.1")
    assert float(moved.tags["test_cost"]) == pytest.approx(moved_test.objective, abs=0.005)
    for version, scores in ((plain, test), (moved, moved_test)):
        assert version.tags["test_recall"] == f"{scores.recall['True']:.3f}"
        assert f"its precision {scores.precision['True']:.3f}" in version.description

    client.update_model_version(study.name, plain.version, "Approved by Ada.")
    client.delete_model_version_tag(study.name, plain.version, "test_gmean")
    again = register(None)[1]
    assert (again.description, again.tags) == ("Approved by Ada.", plain.tags)


def test_a_registered_model_outlasts_a_better_winner(study):
    first_uri, first = study.register()
    [model] = study.models()
    study.run(trials=12)
    second_uri, second = study.register()

    assert (first_uri[-2:], second_uri[-2:], len(study.models())) == ("/1", "/2", 2)
    np.testing.assert_array_equal(study.scores(first_uri), first)
    np.testing.assert_array_equal(study.scores(second_uri), second)
    earlier = MlflowClient(study.uri).get_run(model.source_run_id).info
    assert (earlier.status, earlier.lifecycle_stage) == ("FINISHED", "active")
    assert earlier.run_name == "cost_sensitive on ward (superseded)"
    tags = MlflowClient(study.uri).get_run(model.source_run_id).data.tags
    assert not {"verdict", "standing"} & tags.keys()
    assert tags["mlflow.note.content"].startswith("More trials found a better config.")
    runs = runs_of(study.uri, study.directory.manifest.id)
    roles = Counter(run.data.tags["role"] for run in runs)
    assert roles == {"config": 12, "method": 1, "superseded": 1}

    shutil.rmtree(study.model_folder(model))
    assert "(superseded)' has lost files" in study.sync().warning


def test_a_model_that_nobody_registered_makes_way_for_a_better_one(study):
    study.sync()
    [earlier] = study.models()
    study.run(trials=12)
    assert study.sync().deleted == 1

    [model] = study.models()
    assert model.model_id != earlier.model_id
    assert (
        float(model.params["lr"])
        == load_results(study.path).datasets[0].methods[0].best_params["lr"]
    )


@pytest.mark.parametrize("study", ["database"], indirect=True)
def test_a_deleted_database_is_said_to_have_held_the_registry(study):
    study.register()
    (study.path / "mlflow.db").unlink()
    assert "registered models, aliases and notes are lost" in study.sync().warning
    assert study.sync().warning is None

    (study.path / "mlflow.db").unlink()
    assert "are lost" in export_study(study.path, register="again").notes[0]
