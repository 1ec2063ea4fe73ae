import json
import re
import sqlite3
from contextlib import closing
from unittest.mock import create_autospec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_up_study import MadeUpStudy
from mlflow_runs import MlflowClient, artifact, runs_of
from skewtune.results.build import load_results
from skewtune.store.records import Status
from skewtune.tracking import internals, sync
from skewtune.tracking.metric_keys import class_keys, objective_key, param_key
from tracking.playing import conclude, mirroring, seen, show_live, small_study

ODD_CLASSES = ("<=50K", ">50K", "a/b", "A/B", "..", "", "e\u0301 [%]", "猫", "x" * 300, "a_b")


def parents_of(study):
    return runs_of(study.directory.tracking_uri, study.manifest.id, "tags.role = 'method'")


def test_parents_hold_the_results_and_children_the_records(tmp_path, reports):
    study = MadeUpStudy(tmp_path, methods=("cost_sensitive", "smote"), trials=4, epochs=6)
    with mirroring(study) as mirror:
        assert conclude(study, mirror) is None
    uri, results = study.directory.tracking_uri, load_results(tmp_path).dataset("screening")
    client = MlflowClient(uri)

    parents = {run.data.tags["method"]: run for run in parents_of(study)}
    assert sorted(parents) == ["cost_sensitive", "smote"]
    assert reports == [study.directory.path]
    for name, parent in parents.items():
        result = results.method(name)
        assert (parent.info.run_name, parent.info.status) == (f"{name} on screening", "FINISHED")
        assert parent.data.metrics["test_gmean"] == result.test.gmean
        assert parent.data.metrics["test_gmean_low"] == result.test.gmean_interval[0]
        assert parent.data.metrics["test_recall/sick"] == result.test.recall["sick"]
        assert parent.data.tags["leader"] == ("true" if result is results.methods[0] else "false")
        assert parent.info.end_time - parent.info.start_time == round(1000 * result.seconds)
        assert float(parent.data.params["lr"]) == result.best_params["lr"]
        assert len(client.get_metric_history(parent.info.run_id, "val_gmean")) == 6
        assert json.loads(artifact(uri, parent, "config.json")) == result.best_params
        table = json.loads(artifact(uri, parent, "confusion_matrix.json"))["data"]
        assert [row[1:] for row in table] == [list(row) for row in result.test.confusion]
        assert artifact(uri, parent, "report.html") == "<h1>Verdict</h1>"

    children = runs_of(uri, study.manifest.id, "tags.role = 'config'")
    assert len(children) == 2 * 4 * 4
    by_tags = {tuple(map(c.data.tags.get, ("method", "fold", "trial"))): c for c in children}
    [record] = study.directory.rounds(study.searches[1])
    for trial in record.trials:
        child, curves = by_tags["cost_sensitive", "r1f2", str(trial.number)], trial.curves
        assert child.data.tags["mlflow.parentRunId"] == parents["cost_sensitive"].info.run_id
        assert child.info.end_time - child.info.start_time == round(1000 * record.seconds)
        assert child.data.tags["state"] == trial.state
        assert child.info.status == ("FAILED" if trial.state == "diverged" else "FINISHED")
        assert re.match(
            rf"cost_sensitive on screening r1f2 #{trial.number} .*tau=", child.info.run_name
        )
        assert {key: child.data.params[key] for key in ("tau", "lr", "loss")} == {
            key: str(trial.params[key]) for key in ("tau", "lr", "loss")
        }
        for key, values in {
            "val_gmean": curves.val_gmean,
            "train_loss": curves.train_loss,
            "val_loss": curves.val_loss,
            "val_recall/sick": [recalls[1] for recalls in curves.val_recall],
        }.items():
            history = client.get_metric_history(child.info.run_id, key)
            assert [(p.step, p.value) for p in history] == list(enumerate(values, 1))


def test_the_client_writes_the_same_rows_if_the_tables_change(tmp_path, monkeypatch):
    def tables(path):
        study = small_study(path)
        with mirroring(study) as mirror:
            show_live(study, mirror, study.directory.tracking_uri, first=0, epochs=2)
            conclude(study, mirror)
        with closing(sqlite3.connect(path / "mlflow.db")) as database:
            names = dict(database.execute("select run_uuid, name from runs"))
            pattern = re.compile("|".join([*names, re.escape(path.as_uri())]))
            children = "where run_uuid in (select run_uuid from tags where value = 'config')"
            return {
                table: sorted(
                    pattern.sub(lambda found: names.get(found[0], ""), repr(row))
                    for row in database.execute(f"select * from {table} {children}")
                )
                for table in ("runs", "tags", "params", "metrics", "latest_metrics")
            }

    with monkeypatch.context() as patch:
        insert = create_autospec(internals.Tables.insert, side_effect=internals.Tables.insert)
        patch.setattr(internals.Tables, "insert", insert)
        fast = tables(tmp_path / "fast")
    assert insert.call_count == 2, "MLflow has changed its tables"

    monkeypatch.setitem(internals.RUN_COLUMNS, "tags", "run_uuid key value since_dropped")
    monkeypatch.delattr(internals.Tables, "insert")
    assert fast == tables(tmp_path / "plain")


def test_a_setting_that_a_run_lacks_is_nan_also_if_its_method_joins_later(tmp_path):
    for methods in (("plain",), ("plain", "cost_sensitive")):
        study = small_study(tmp_path, methods=methods)
        sync(study.finish(), study.directory.tracking_uri)
    taus = {(run["tags"]["method"], run["params"]["tau"] == "NaN") for run in seen(study)}
    assert taus == {("plain", True), ("cost_sensitive", False)}


def test_each_data_sets_view_finds_its_methods_with_the_leader_first(tmp_path):
    datasets = ("screening", 'it\'s "a" `set` 100% \\')
    study = small_study(tmp_path, datasets=datasets, methods=("plain", "smote"), objective="auc")
    uri = study.directory.tracking_uri
    sync(study.finish(), uri)
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(study.manifest.id)
    saved = [json.loads(tag) for key, tag in experiment.tags.items() if "ViewState" in key]
    views = {view["name"]: json.loads(view["state"]) for view in saved}

    for dataset in load_results(tmp_path).datasets:
        view = views[dataset.name]
        assert view["orderByKey"] == "metrics.`test_auc`"
        runs = client.search_runs(
            [experiment.experiment_id],
            view["searchFilter"],
            order_by=[f"{view['orderByKey']} DESC"],
        )
        assert [run.data.tags["method"] for run in runs] == [m.name for m in dataset.methods]
        assert [run.data.tags["leader"] for run in runs] == ["true", "false"]
        assert view["compareRunSections"][0]["name"].startswith(f"{dataset.selected.method} leads")


def test_any_names_work(tmp_path):
    datasets, methods = ('it\'s "a" `set` 100% \\', "d" * 400), ("a' or 1=1 --",)
    study = small_study(tmp_path, datasets=datasets, methods=methods, classes=ODD_CLASSES, trials=2)
    uri = study.directory.tracking_uri
    assert sync(study.finish(), uri).configs == 4

    parents = {run.data.tags["dataset"]: run.data for run in parents_of(study)}
    for parent in map(parents.get, datasets):
        assert parent.tags["method"] == methods[0]
        keys = [key[12:] for key in parent.metrics if key.startswith("test_recall/")]
        assert sorted(parent.tags.get(f"class/{key}", key) for key in keys) == sorted(ODD_CLASSES)
    assert sync(study.directory, uri).configs == 0


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.text("aA./_ 2<"), unique=True, max_size=6))
def test_class_keys_are_distinct_and_pass_mlflows_check(classes):
    from mlflow.utils.validation import _validate_metric_name

    keys = class_keys(classes)
    assert len({key.casefold() for key in keys}) == len(classes)
    for key in keys:
        _validate_metric_name(f"test_recall/{key}")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text() | st.text("a./: (") | st.text("a", min_size=249, max_size=252))
def test_a_param_key_passes_mlflows_check_and_changes_only_if_it_must(name):
    from mlflow.exceptions import MlflowException
    from mlflow.utils.validation import _validate_param

    _validate_param(param_key(name), "")
    if param_key(name) != name:
        with pytest.raises(MlflowException):
            _validate_param(name, "")


def test_a_users_objective_gets_a_key_of_its_own():
    names = ["gmean", "mine:loss", "shop.costs:profit", "__main__:f.<locals>.g"]
    keys = ["gmean", "mine.loss", "shop.costs.profit", "__main__.f._lt_locals_gt_.g"]
    assert list(map(objective_key, names)) == keys


def test_class_keys_stay_readable():
    classes = ["<=50K", ">50K", "Iris-setosa", "not sick", "1"]
    assert class_keys(classes) == ["lt_eq_50K", "gt_50K", "Iris-setosa", "not sick", "1"]


@pytest.mark.parametrize("folder", ["a b?c#d", "100%25 é'猫\" :x;@&=+"])
def test_odd_characters_in_the_path(tmp_path, folder):
    study = small_study(tmp_path / folder, trials=2)
    sync(study.finish(), study.directory.tracking_uri)

    assert [path.name for path in tmp_path.iterdir()] == [folder]
    assert (tmp_path / folder / "mlflow.db").exists()
    assert len(list((tmp_path / folder).rglob("report.html"))) == 1
    assert seen(study)[-1]["artifacts"] == ["config.json", "confusion_matrix.json", "report.html"]


def test_without_test_rows_a_parent_has_validation_scores_alone(tmp_path):
    study = small_study(tmp_path, evaluation="none", objective="auc")
    sync(study.finish(), study.directory.tracking_uri)

    parent = seen(study)[-1]
    assert {"best_val_auc", "val_auc", "val_gmean"} <= set(parent["metrics"])
    assert not [key for key in parent["metrics"] if key.startswith("test_")]
    assert parent["artifacts"] == ["config.json", "report.html"]


def test_a_failed_method_says_why_until_it_succeeds(tmp_path):
    study = small_study(tmp_path)
    study.write_round(study.searches[0], 0)
    failures = {"screening": {"cost_sensitive": "Out of memory."}}
    study.directory.write_status(Status(state="failed", failures=failures))
    sync(study.directory, study.directory.tracking_uri)
    [parent] = parents_of(study)
    assert (parent.info.status, parent.data.tags["error"]) == ("FAILED", "Out of memory.")

    sync(study.finish(), study.directory.tracking_uri)
    [parent] = parents_of(study)
    assert (parent.info.status, parent.data.tags.get("error")) == ("FINISHED", None)


def test_a_report_that_fails_costs_just_the_report(tmp_path, monkeypatch):
    study = small_study(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("skewtune.report.render_report", lambda *_: 1 / 0)
        assert "no report" in sync(study.finish(), study.directory.tracking_uri).warning
    assert seen(study)[-1]["state"] == "FINISHED"
    assert sync(study.directory, study.directory.tracking_uri).reports == 1
