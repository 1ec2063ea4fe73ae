"""Columns that a study gives a role."""

import numpy as np
import pandas as pd
import pytest

from skewtune.common.errors import InputError
from skewtune.data import load_dataset
from skewtune.data.role_values import RoleValues
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.settings import objective_text
from skewtune_trainables.decisions.arguments import row_cost_terms

ROLES = {"id": "payment", "weight": "stands for", "baseline": "live", "split": "part"}


def payments(rows=60):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "payment": [f"P{row:03}" for row in range(rows)],
            "amount": random.integers(1, 500_000, rows) / 100,
            "age": random.integers(18, 80, rows),
            "region": random.choice(["north", "south"], rows),
            "stands for": random.integers(1, 9, rows) / 2,
            "live": random.random(rows).round(4),
            "part": np.resize(["train", "train", "Valid", "train", "TEST"], rows),
            "fraud": np.resize([0, 0, 1], rows),
        }
    )


def loaded(source, objective="cost=amount:5", **keys):
    given = {"data": source} if isinstance(source, pd.DataFrame) else {"path": str(source)}
    spec = DatasetSpec(**given, target="fraud", **ROLES | keys)
    return load_dataset(spec.planned_with(costs=row_cost_terms(objective)))


def features(dataset):
    return [column.name for column in dataset.schema.columns]


def test_each_role_is_read_and_only_costs_and_subgroups_stay_features():
    table = payments()
    data = loaded(table, subgroups="region")
    assert features(data) == ["amount", "age", "region"]
    assert data.rows.weights.tolist() == table["stands for"].tolist()
    assert data.rows.costs.tolist() == [[amount, 5] for amount in table.amount]
    assert data.roles.baseline.tolist() == table.live.tolist()
    assert data.roles.ids.astype(str).tolist() == table.payment.tolist()
    values, codes = data.roles.subgroups["region"]
    assert np.array(values)[codes].tolist() == table.region.tolist()
    assert data.given_test.tolist() == (table.part == "TEST").tolist()
    assert data.given_validation.tolist() == (table.part == "Valid").tolist()
    assert RoleValues.from_arrays(data.roles.arrays()) == data.roles


def test_a_dropped_column_keeps_its_role():
    data = loaded(payments(), drop=["amount", "region"], subgroups=["region"])
    assert features(data) == ["age"]
    assert data.rows.costs.shape == (60, 2)
    assert data.roles.subgroups["region"].values == ("north", "south")


def test_a_german_spreadsheet_gives_the_same(tmp_path):
    table = payments()
    table.rename(columns=str.title).to_csv(tmp_path / "de.csv", sep=";", decimal=",", index=False)
    data, clean = loaded(tmp_path / "de.csv"), loaded(table)
    assert data.roles == clean.roles
    assert data.schema.roles.weight == "Stands For"


def test_rows_that_are_left_out_take_their_roles_along():
    table = payments().astype({"fraud": object})
    table.loc[[0, 7], "fraud"] = None
    data, kept = loaded(table), table.dropna()
    assert data.rows.weights.tolist() == kept["stands for"].tolist()
    assert data.given_validation.tolist() == (kept.part == "Valid").tolist()


def test_a_test_file_needs_no_split_column(tmp_path):
    table = payments()
    table[table.part != "TEST"].to_csv(tmp_path / "train.csv", index=False)
    table[table.part == "TEST"].drop(columns="part").to_csv(tmp_path / "test.csv", index=False)
    data = loaded(tmp_path / "train.csv", test_path=str(tmp_path / "test.csv"))
    assert (data.given_test.sum(), data.given_validation.sum()) == (12, 12)
    assert (
        data.rows.costs[data.given_test, 0].tolist() == table.amount[table.part == "TEST"].tolist()
    )


@pytest.mark.parametrize("column", ["amount", "stands for"])
@pytest.mark.parametrize(
    ("cell", "shown"), [("-3", "'-3'"), ("", "empty"), ("lots", "'lots'"), ("inf", "'inf'")]
)
def test_a_wrong_weight_or_cost_is_named_with_its_line(tmp_path, column, cell, shown):
    table = payments().astype({column: str})
    table.loc[10, column] = cell
    table.to_csv(tmp_path / "payments.csv", index=False)
    with pytest.raises(InputError, match=f"'{column}' should hold .* 12 it is {shown}"):
        loaded(tmp_path / "payments.csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weight": "fraud"}, "weight: 'fraud' is the target"),
        ({"baseline": "stands for"}, "baseline: 'stands for' is the weight"),
        ({"baseline": "lve"}, "baseline: there is no column 'lve'. Did you mean 'live'"),
        ({"objective": "cost=amont:5"}, "objective.cost: there is no column 'amont'"),
        ({"split": "region"}, "should hold train, validation or test, but in row 1"),
        ({"monotone": {"region": "increasing"}}, "'region' is read as a category"),
        ({"monotone": {"live": "increasing"}}, "'live' is not a feature"),
    ],
)
def test_a_role_that_cannot_be_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        loaded(payments(), **keys)


def test_what_training_reads_is_in_the_fingerprint_and_the_rest_is_not():
    table = payments()
    usual = loaded(table, drop=["amount"]).fingerprint
    for column in ("amount", "stands for"):
        changed = table.assign(**{column: table[column] + 1})
        assert loaded(changed, drop=["amount"]).fingerprint != usual
    rescored = table.assign(live=1 - table.live)
    assert loaded(rescored, drop=["amount"], subgroups=["region"]).fingerprint == usual


@pytest.mark.parametrize(
    ("given", "terms"),
    [
        ({"cost": {"miss": "amount", "false_alarm": 5}}, ("amount", 5)),
        ("cost=1e2: review cost", (100, "review cost")),
        ("cost=20:1", None),
        ("gmean", None),
    ],
)
def test_a_cost_is_a_number_or_a_column(given, terms):
    assert row_cost_terms(objective_text(given)) == terms
