"""`monotone` holds exactly in the exported model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import skewtune
from inline import run_inline
from skewtune.common.errors import InputError
from skewtune.planning.plan import plan_study
from skewtune.planning.source import read_study
from skewtune_trainables.methods import METHODS

ABLE = [name for name, method in METHODS.items() if method.holds_monotone]
WAYS = {"amount": "increasing", "tenure": "decreasing"}


def loans(rare="bad", rows=500):
    """The truth wiggles, so that a free model would too."""
    random = np.random.default_rng(0)
    amount, tenure, age = random.normal(size=(3, rows))
    odds = amount + 2 * np.sin(3 * amount) - tenure + np.sin(4 * tenure) + age - 2
    table = pd.DataFrame(
        {
            "region": random.choice(list("abcd"), rows),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "age": age,
            "amount": amount,
            "tenure": tenure,
            "label": np.where(random.random(rows) < expit(odds), rare, "good"),
        }
    )
    table.loc[::17, "amount"] = np.nan
    return table


def steps(model, table, column, rare):
    """`[rows, steps]`: how the rare class's probability moves as the column rises."""
    grid = np.linspace(-4, 4, 60)
    rows = table.head(20).loc[np.repeat(np.arange(20), len(grid))]
    chances = model.predict_proba(rows.assign(**{column: np.tile(grid, 20)}))
    return np.diff(chances[:, model.classes.index(rare)].reshape(20, -1))


def studied(table, out, methods, **keys):
    keys |= {"evaluation": {"test": "none", "inner_folds": 2}, "trials": 2, "time": "none"}
    run_inline(table, out, "label", methods=methods, params={"trees": 20}, **keys)
    return skewtune.load_results(out)


@pytest.mark.parametrize("rare", ["bad", "worse"])
def test_every_able_method_and_the_blend_hold_it(tmp_path, rare):
    table = loans(rare)
    results = studied(table, tmp_path, [*ABLE, "plain", "gamo", "blend"], monotone=WAYS)
    (dataset,) = results.datasets
    assert {method.name for method in dataset.methods} == {*ABLE, "blend"}
    assert any(n.startswith("plain and gamo cannot enforce 'monotone'") for n in dataset.notes)
    for method in dataset.methods:
        model = results.model(method=method.name)
        rising, falling = (steps(model, table, column, rare) for column in WAYS)
        assert rising.min() >= 0 >= falling.max(), method.name
        assert rising.max() > 0, method.name
        assert method.validation.auc > 0.7, method.name


def test_a_free_model_would_not(tmp_path):
    table = loans()
    model = studied(table, tmp_path, ["lightgbm"]).model()
    assert steps(model, table, "amount", "bad").min() < -0.01


def test_bounds_that_do_not_bind_leave_the_linear_model_as_it_is(tmp_path):
    table, fixed = loans(), {"name": "linear", "params": {"encoding": "standard", "penalty": 3}}
    free, held = (
        studied(table, tmp_path / name, [fixed], monotone=ways).model().scores(table)
        for name, ways in (("free", None), ("held", WAYS))
    )
    np.testing.assert_allclose(held, free, atol=0.02)


def test_a_study_in_which_no_method_can_is_refused():
    with pytest.raises(InputError, match=r"no method of the study supports it. These do: .*linear"):
        plan_study(read_study(loans(), "label", methods=["plain", "blend"], monotone=WAYS))


def test_it_needs_two_classes():
    table = loans()
    table.loc[:99, "label"] = "other"
    with pytest.raises(InputError, match="needs two classes, and there are 3"):
        plan_study(read_study(table, "label", methods=["linear"], monotone=WAYS))
