"""However a request spells its rows, and whatever their neighbours, the answer is `predict`'s."""

import json
from urllib.error import HTTPError

import mlflow
import numpy as np
import pandas as pd
import pytest

from inline import run_inline
from skewtune import load_results

SHOP = 2**60 + 1
ROWS = [
    {"amount": 50, "shop": SHOP, "code": "007", "day": "2024-03-01"},
    {"amount": 41.125, "shop": None, "code": "7", "day": "2024-07-09 15:30:00"},
    {"amount": None, "shop": SHOP + 1, "code": None, "day": None},
    {"amount": 7, "shop": SHOP + 2, "code": "7", "day": "2023-12-31"},
]


@pytest.fixture(scope="module")
def shops(skewtune_json, tmp_path_factory):
    """The results, and the registered model's URI."""
    rng, out = np.random.default_rng(0), tmp_path_factory.mktemp("shops")
    table = pd.DataFrame(
        {
            "amount": rng.normal(50, 9, 300).round(1),
            "shop": SHOP + rng.integers(0, 3, 300),
            "code": rng.choice(["007", "7"], 300),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 8000, 300), "h"),
        }
    )
    table["label"] = rng.random(300) < np.where(table["shop"] == SHOP, 0.6, 0.1)
    dataset = {"data": table, "target": "label", "types": {"shop": "category", "code": "category"}}
    keys = {"methods": ["linear"], "trials": 1, "objective": "cost=3:1"}
    run_inline({"datasets": [dataset]}, out, **keys, params={"encoding": "standard"})
    report = skewtune_json("export", out, "--register", "shops")
    return load_results(out), report["datasets"][0]["model_uri"]


def assert_answers(found, model, rows, prevalence=None):
    alone = [model.read(pd.DataFrame([row])) for row in rows]
    known = pd.concat([model.answers(each, prevalence) for each in alone], ignore_index=True)
    assert pd.DataFrame(found)["prediction"].dtype == bool
    pd.testing.assert_frame_equal(pd.DataFrame(found), known, check_dtype=False, atol=1e-5)


def test_a_loaded_model(shops, monkeypatch):
    results, uri = shops
    monkeypatch.setenv("MLFLOW_TRACKING_URI", results.tracking_uri)
    loaded = mlflow.pyfunc.load_model(uri)
    assert loaded.metadata.get_output_schema().input_types()[0].name == "boolean"
    for rows in (ROWS, pd.DataFrame(ROWS, dtype=object)):
        assert_answers(loaded.predict(rows), results.model(), ROWS)


def test_a_served_model(shops, serve, monkeypatch):
    results, uri = shops
    monkeypatch.setenv("MLFLOW_TRACKING_URI", results.tracking_uri)
    ask = serve(["mlflow", "models", "serve", "-m", uri, "--env-manager", "local"], ready="/ping")
    model, table = results.model(), pd.DataFrame(ROWS, dtype=object)
    typed = table.assign(day=pd.to_datetime(table["day"], format="ISO8601"))
    typed = typed.astype({"shop": "Int64", "amount": float})
    milliseconds = [1709251200000, 1720539000000, None, 1703980800000]
    requests = [
        ({"dataframe_records": ROWS},),
        (
            {
                "dataframe_records": table.assign(day=pd.array(milliseconds, object)).to_dict(
                    "records"
                )
            },
        ),
        ({"dataframe_split": json.loads(typed.to_json(orient="split", date_format="iso"))},),
        ({"dataframe_records": [{k: v for k, v in row.items() if v is not None} for row in ROWS]},),
        ({"instances": ROWS},),
        ({"inputs": ROWS},),
        ({"inputs": table.to_dict("list")},),
        (table.to_csv(index=False).encode(), "text/csv"),
        (table.iloc[:, ::-1].to_csv().encode(), "text/csv; charset=utf-8"),
        (typed.to_parquet(), "application/vnd.apache.parquet"),
    ]
    for request in requests:
        assert_answers(ask("/invocations", *request)["predictions"], model, ROWS)
    rarer = ask("/invocations", {"dataframe_records": ROWS, "params": {"prevalence": 0.001}})
    assert_answers(rarer["predictions"], model, ROWS, 0.001)
    assert model.predict(table).any()
    assert not any(row["prediction"] for row in rarer["predictions"])

    for cause, *request in [
        (b"'day' is missing", b"amount,shop,code\n1,2,3\n", "text/csv"),
        (b"should hold numbers", {"dataframe_records": [ROWS[0] | {"amount": "much"}]}),
        (b"should hold dates", {"dataframe_records": [ROWS[0] | {"day": "soon"}]}),
        (b"holds no table", {"dataframe_split": {"columns": ["amount"]}}),
        (b"1 column", {"inputs": "rows.csv"}),
    ]:
        with pytest.raises(HTTPError, match="400") as refusal:
            ask("/invocations", *request)
        assert cause in refusal.value.read()
