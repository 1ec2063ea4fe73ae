"""What a run says of its data, its objective and its sweep."""

import json

import pytest

from mlflow_runs import MlflowClient, mlflow, runs_of
from skewtune.spec.sweep import Swept
from skewtune.tracking import method_runs, sync
from skewtune.tracking.content import MethodContent
from skewtune.tracking.provenance import dataset_input, provenance_tags
from tracking.playing import seen, small_study, undisturbed


def test_every_run_names_its_data_objective_and_version_on_a_server(tmp_path, server):
    study = small_study(tmp_path, name=tmp_path.name, objective="fbeta=2")
    for _ in range(2):
        sync(study.finish(), server)
    runs = runs_of(server, study.manifest.id)
    expected = {
        "data_source": "/data/made-up.csv",
        "data_fingerprint": study.manifest.datasets[0].fingerprint,
        "objective": "fbeta=2",
        "positive": "sick",
        "skewtune_version": "0.1.0",
    }
    assert [expected.items() <= run.data.tags.items() for run in runs] == [True] * 5

    [parent] = runs_of(server, study.manifest.id, "datasets.name = 'screening'")
    [logged] = MlflowClient(server).get_run(parent.info.run_id).inputs.dataset_inputs
    assert (parent.data.tags["role"], logged.dataset.digest) == ("method", "0" * 16)
    assert mlflow.data.get_source(logged).uri == "/data/made-up.csv"
    assert json.loads(logged.dataset.profile)["num_rows"] == 330


@pytest.mark.parametrize(
    ("source", "shown", "kind"),
    [
        ({"path": "s3://ada:s3cret@bucket/a.csv?region=x"}, "s3://bucket/a.csv", "s3"),
        ({"path": "https://host/a.csv?auth=s3cret"}, "https://host/a.csv", "http"),
        ({"path": "/data/why?.csv", "test_path": "gs://b/t?x=s3cret"}, "/data/why?.csv", "local"),
        ({"builtin": "pid"}, "builtin:pid", "code"),
        ({"dataset": "my_code:make"}, "my_code:make", "code"),
        ({}, "data in memory", "code"),
    ],
)
def test_each_kind_of_source_is_named_without_credentials(tmp_path, source, shown, kind):
    manifest = small_study(tmp_path).manifest
    dataset = manifest.datasets[0].model_copy(update={"source": source, "fingerprint": "f" * 64})
    tags, fields = provenance_tags(manifest, dataset), dataset_input(dataset)
    assert (tags["data_source"], fields["source_type"]) == (shown, kind)
    assert (tags["data_fingerprint"], fields["digest"]) == ("f" * 64, "f" * 32)
    assert shown in fields["source"]
    assert "s3cret" not in repr([tags, fields])


def test_sync_adds_all_that_to_the_runs_of_an_earlier_release(tmp_path, monkeypatch):
    study = small_study(tmp_path / "earlier")
    with monkeypatch.context() as earlier:
        earlier.setattr("skewtune.tracking.content.provenance_tags", lambda *_: {})
        earlier.setattr(method_runs.Experiment, "log_dataset", lambda *_: None)
        sync(study.finish(), study.directory.tracking_uri)
    assert sync(study.directory, study.directory.tracking_uri).deleted == 0
    assert seen(study) == undisturbed(tmp_path / "plain")
    assert seen(study)[-1]["datasets"] == ["0" * 16]


def test_swept_values_are_params_and_nan_where_there_is_none(tmp_path):
    study = small_study(tmp_path, methods=("cost_sensitive", "plain"))
    [dataset] = study.manifest.datasets
    swept = dataset.methods[0].model_copy(update={"swept": Swept(of="cs", values={"tau": 2.0})})
    source = dataset.source | {"swept": {"of": "digits", "values": {"imbalance": 10}}}
    dataset = dataset.model_copy(update={"source": source, "methods": (swept, dataset.methods[1])})
    manifest = study.manifest.model_copy(update={"datasets": (dataset,)})
    record = study.record(study.searches[0], 0)
    ours, other = (
        MethodContent(manifest, dataset, method).children("r1f1", record)[0]
        for method in dataset.methods
    )
    assert (ours.params["swept_tau"], other.params["swept_tau"]) == ("2.0", "NaN")
    assert ours.params["swept_imbalance"] == other.params["swept_imbalance"] == "10"
    assert (ours.tags["sweep"], ours.tags["data_sweep"]) == ("cs", "digits")
    assert "sweep" not in other.tags
