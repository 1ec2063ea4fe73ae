"""Durations as word processors and pandas' JSON spell them."""

import json

import numpy as np
import pandas as pd
import pytest

from skewtune.data import read_new_rows

WAITS = pd.Series(pd.to_timedelta(np.arange(-8, 40) * 40_000.5, "s"))


@pytest.mark.parametrize(
    "spelled",
    [
        *(WAITS.astype(str).str.replace(" ", space) for space in ("\u00a0", "\u202f", "  ")),
        json.loads(WAITS.to_json(orient="values", date_format="iso")),
    ],
)
def test_any_spelling_gives_the_seconds(spelled, load):
    table = pd.DataFrame({"wait": spelled, "outcome": ["a", "b"] * 24})
    seconds = WAITS.dt.total_seconds().tolist()
    assert load(table).features.numbers[:, 0].tolist() == seconds
    schema = load(table.assign(wait=WAITS)).schema
    assert read_new_rows(table, schema).features.numbers[:, 0].tolist() == seconds
