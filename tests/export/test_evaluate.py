import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from typer.testing import CliRunner

from inline import run_inline
from loans import loans
from skewtune import load_model, load_results
from skewtune.cli.app import app
from skewtune.common.errors import InputError

SAMPLES = Path(__file__).resolve().parents[1] / "samples"


def export_of(table, folder, objective="gmean", **keys):
    table.to_csv(path := folder / "loans.csv", index=False)
    data = {"path": path, "target": "default", "group": "customer", "baseline": "live", **keys}
    data |= {"time": "none", "drop": ["day"]} if "time" not in keys else {}
    study = {"datasets": [data], "methods": ["linear"], "trials": 1, "objective": objective}
    run_inline({**study, "params": {"encoding": "standard"}}, folder / "study")
    path.unlink()
    return load_results(folder / "study").export(folder / "exports")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_of(loans(3000, 0), tmp_path_factory.mktemp("loans"), subgroups=["region"])


@pytest.fixture(scope="module")
def model(export):
    return load_model(export)


def drifted(evaluation):
    return {each.column: each.rows for each in evaluation.drift if each.drifted}


def test_rows_from_the_same_source_keep_the_promise(export, model, skewtune_json, tmp_path):
    (table := loans(3000, 1)).to_csv(tmp_path / "later.csv", index=False)
    found = skewtune_json("evaluate", export, tmp_path / "later.csv", "--strict")
    assert (found["rows"], found["promise"], found["notes"]) == (3000, "holds", [])
    study = load_results(export.parents[1] / "study").datasets[0].method("linear")
    assert found["expected"] == study.test.model_dump(mode="json")
    assert found["test"].keys() == found["expected"].keys()
    truth, flagged = table.default == "yes", model.predict(table) == "yes"
    assert found["test"]["recall"]["yes"] == pytest.approx(recall_score(truth, flagged))
    assert found["test"]["auc"] == pytest.approx(
        roc_auc_score(truth, model.scores(table) @ [-1, 1])
    )
    assert found["baseline"]["test"]["auc"] == pytest.approx(roc_auc_score(truth, table.live))
    assert found["baseline"]["interval"][0] > 0
    assert found["positive_share"] == pytest.approx(truth.mean())
    assert found["flagged_share"] == pytest.approx(flagged.mean())
    assert {each["column"] for each in found["drift"]} == set(model.columns)
    assert not any(each["drifted"] for each in found["drift"])
    assert {each["value"]: each["rows"] for each in found["subgroups"]} == dict(
        table.region.value_counts()
    )
    assert model.evaluate(table)["test"] == found["test"]


def test_changed_labels_break_it_and_strict_says_so(export, tmp_path):
    loans(3000, 1, signal=0.2).to_csv(path := tmp_path / "later.csv", index=False)
    words = ["evaluate", str(export), str(path)]
    plain, strict = (CliRunner().invoke(app, words + more) for more in ([], ["--strict"]))
    assert (plain.exit_code, strict.exit_code) == (0, 1)
    assert "The promise is broken." in plain.stdout
    assert "No column drifted." in plain.stdout


def test_without_labels_there_is_the_drift_and_the_flag_rate(export, model, tmp_path):
    table = loans(1500, 2).drop(columns="default")
    table.loc[::4, "income"], table.loc[::9, "region"] = np.nan, "abroad"
    table["amount"] *= 1.5
    found = model.evaluate(table)
    assert (found.test, found.promise, found.positive_share) == (None, None, None)
    assert found.flagged_share == pytest.approx((model.predict(table) == "yes").mean())
    assert drifted(found).keys() == {"amount", "income", "region"}
    assert drifted(found)["income"] == "with no value"
    assert drifted(found)["region"] == "with a new category"
    table.to_csv(path := tmp_path / "later.csv", index=False)
    shown = CliRunner().invoke(app, ["evaluate", str(export), str(path), "--strict"])
    assert shown.exit_code == 0
    assert "3 of 4 columns drifted" in shown.stdout


def test_few_rows_leave_it_unclear_and_many_do_not_cry_over_a_trifle(model):
    assert model.evaluate(loans(40, 3)).promise == "unclear"
    table = loans(60_000, 3, signal=0.97)
    found = model.evaluate(table.assign(amount=table.amount * 1.03))
    assert (found.promise, drifted(found)) == ("holds", {})


@pytest.mark.parametrize("spelled", [("No", " YES "), (0, 1), (False, True), ("N", "Y")])
def test_labels_may_be_spelled_otherwise(model, spelled):
    table = loans(400, 4)
    other = table.assign(default=table.default.map(dict(zip(("no", "yes"), spelled, strict=True))))
    assert model.evaluate(other).test == model.evaluate(table).test
    renamed = other.rename(columns={"default": "outcome"})
    assert model.evaluate(renamed, target="outcome").test == model.evaluate(table).test


def test_rows_with_no_label_or_an_unknown_one_count_for_the_drift_alone(model):
    table = loans(400, 4)
    gappy = table.assign(default=["", "NA", "pending", "?"] * 20 + [*table.default[80:]])
    found = model.evaluate(gappy)
    assert (found.rows, found.labelled_rows) == (400, 320)
    assert found.test.confusion == model.evaluate(table[80:]).test.confusion
    assert "20 rows of a class that the model does not know: 'pending'" in " ".join(found.notes)
    assert "60 rows with no label" in " ".join(found.notes)
    with pytest.raises(InputError, match="the model's classes are 'no', 'yes'"):
        model.evaluate(table.assign(default="bad"))
    with pytest.raises(InputError, match="no rows"):
        model.evaluate(table[:0])


@pytest.mark.parametrize("label", ["yes", "no"])
def test_one_class_can_break_the_promise_but_not_keep_it(model, label):
    table = loans(2000, 5)
    own = model.evaluate(table[table.default == label])
    assert (own.promise, own.test, own.positive_share) == ("unclear", None, label == "yes")
    assert model.evaluate(table[table.default != label].assign(default=label)).promise == "broken"


def test_empty_rows_and_the_reading_flags(export, model, skewtune_json, tmp_path):
    text = (table := loans(400, 6)).to_csv(index=False, sep=";", decimal=",", na_rep="-999")
    (path := tmp_path / "later.csv").write_text(text + ";;;;;;;\n" * 200, "utf-16")
    found = skewtune_json("evaluate", export, path, "--encoding", "utf-16", "--missing", "-999")
    assert found == model.evaluate(table).model_dump(mode="json")


def test_the_training_rows_are_recognised(model):
    assert "trained on about 100% of these rows" in " ".join(model.evaluate(loans(3000, 0)).notes)


def test_weights_and_row_costs_count_and_dates_do_not_drift(tmp_path):
    def weighted(rows, seed, month):
        table = loans(rows, seed, month)
        return table.assign(weight=np.where(table.default == "yes", 1, 3), opened=table.day)

    keys = {"weight": "weight", "time": "day"}
    folder = export_of(weighted(1200, 0, "2025-01"), tmp_path, "cost=amount:10", **keys)
    model, table = load_model(folder), weighted(1200, 1, "2026-07")
    found, truth = model.evaluate(table), table.default == "yes"
    flagged = model.predict(table) == "yes"
    paid = np.where(truth, table.amount * ~flagged, 10 * flagged)
    assert found.test.objective == pytest.approx(np.average(paid, weights=table.weight))
    precision = precision_score(truth, flagged, sample_weight=table.weight)
    assert found.test.precision["yes"] == pytest.approx(precision)
    assert found.positive_share == pytest.approx(np.average(truth, weights=table.weight))
    assert found.test.savings.keys() == {"none", "all", "baseline"}
    assert (found.period, drifted(found)) == (("2026-07-01", "2026-07-28"), {})
    card = (folder / "model_card.md").read_text()
    for fact in ("loans.csv", "1,200", "2025-01-01 to 2025-01-28", "the row's amount", "'live'"):
        assert fact in card


def test_a_floor_that_breaks(tmp_path):
    model = load_model(export_of(loans(4000, 0), tmp_path, "recall_at_precision=0.6"))
    table = loans(30_000, 1)
    assert model.evaluate(table[:4000]).promise != "broken"
    rarer = model.evaluate(table[(table.default == "no") | (table.index % 4 == 0)])
    assert [check.promise for check in rarer.checks] == ["holds", "broken"]
    assert "The share of 'yes' went from" in " ".join(rarer.notes)


def test_the_export_holds_no_row(export):
    stored = (export / "export.json").read_text()
    assert "c0-" not in stored
    assert len(json.dumps(json.loads(stored)["training"])) < 12_000


@pytest.mark.parametrize(
    ("folder", "rows", "objective"),
    [
        ("v1/exports/boosted_three_classes", "v1/patients.csv", "balanced_accuracy"),
        ("v2/orders", "v2/orders.csv", "recall_at_specificity=0.8"),
    ],
)
def test_an_earlier_export_is_scored_and_says_what_it_lacks(folder, rows, objective, tmp_path):
    model = load_model(shutil.copytree(SAMPLES / folder, tmp_path / "export"))
    found, table = model.evaluate(SAMPLES / rows), pd.read_csv(SAMPLES / rows)
    assert (found.objective, found.expected, found.drift) == (objective, None, ())
    right = model.predict(SAMPLES / rows) == table[model.schema.target]
    assert np.trace(found.test.confusion) == right.sum()
    assert found.promise == "unclear"
    assert "earlier skewtune" in " ".join(found.notes)


def test_months_line_up_in_mlflow_and_none_is_doubled(export, skewtune_json, tmp_path):
    from mlflow import MlflowClient

    uri, path, scores = f"sqlite:///{tmp_path}/mlflow.db", tmp_path / "later.csv", {}
    for seed, month in enumerate(["2025-10", "2025-12", "2025-12", "2025-11"]):
        loans(300, seed).to_csv(path, index=False)
        found = skewtune_json("evaluate", export, path, "--tracking-uri", uri, "--period", month)
        scores[month] = found["test"]["objective"]
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(f"{found['study']}-monitoring")
    runs = {run.info.run_name: run for run in client.search_runs([experiment.experiment_id])}
    assert len(client.search_runs([experiment.experiment_id])) == 4
    curve = runs.pop(f"model {found['model']}").info.run_id
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {curve}
    points = sorted(client.get_metric_history(curve, "objective"), key=lambda point: point.step)
    assert [point.value for point in points] == [scores[month] for month in sorted(scores)]
    assert points[0].timestamp == pd.Timestamp("2025-10-01").timestamp() * 1000
    with pytest.raises(InputError, match="--period"):
        skewtune_json("evaluate", export, path, "--tracking-uri", uri)


def test_mlflow_expects_the_corrected_score_with_and_without_labels(tmp_path):
    from mlflow_runs import runs_of
    from skewtune.tracking.monitoring import log_evaluation

    columns = [name for name in loans(10, 0) if name not in ("customer", "live", "day")]
    study = {"datasets": [{"data": loans(400, 0)[columns], "target": "default"}], "trials": 1}
    study["methods"] = ["linear", "balanced_forest"]
    run_inline(study | {"evaluation": {"test": "bootstrap"}}, tmp_path / "study")
    results, uri = load_results(tmp_path / "study"), f"sqlite:///{tmp_path}/mlflow.db"
    model, later = load_model(results.export(tmp_path / "exports")), loans(300, 1)[columns]
    promised = results.datasets[0].selected.test["gmean"]
    assert promised != pytest.approx(results.datasets[0].methods[0].test.gmean)

    for period, rows in {"1": later, "2": later.drop(columns="default")}.items():
        log_evaluation(model.evaluate(rows), uri, period)
        [run] = runs_of(uri, f"{results.id}-monitoring", f"tags.period = '{period}'")
        assert run.data.metrics["expected_objective"] == pytest.approx(promised)


@pytest.mark.parametrize(
    ("span", "name"),
    [
        (("2025-03-02 08:00:00", "2025-03-30"), "2025-03"),
        (("2025-03-10", "2025-03-16"), "2025-03-10"),
        (("17", "18"), "17"),
    ],
)
def test_a_period_is_named_by_the_times(span, name):
    from skewtune.tracking.monitoring import period_name

    assert period_name(span) == name
