"""A cell means the same in onnxruntime as in `predict`."""

import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from skewtune import load_model
from skewtune.data.cells import Cells
from skewtune.data.schema import Column, Schema
from skewtune.export.onnx_spellings import read_categories
from skewtune.spec.dataset import ReadOptions
from skewtune_trainables.onnx_graph import Graph
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY

NAMES = (
    *("Oslo", "New York", "Zürich", "Straße", "office", "İzmir", "ΟΔΟΣ", "Москва", "서울", "東京"),
    *("a.b", "a+b (c)", "[x]|y\\", "etc..", "Acme™", "5'", "5", "-3", "0", "007", "1.5", "True"),
    *("ssssss", "none", "2024", "a-b", "^-]", "𐐀"),
)
OTHERS = (
    *("", " ", "?", "NA", " n/a ", "'null'", "Null", "-999", "gone", "GONE", "Atlantis", "Osl"),
    *("STRASSE", "oﬃce", "ｏｓｌｏ", "NewYork", "new\u00a0york", "axb", "etc.", "acmetm", "ßsßs"),  # noqa: RUF001
    *("5.0", "+5,00", "05", "5.000", "-3.0", "3", "-0", "7", "1.50", "1", "1.0", "'5", "false"),
    *(
        "5.0000",
        "2024.000",
        "\u0665",
        "\uff15",
        "\u22123",
        "a\u2013b",
        "\u0660\u0660\u0667",
        "\u2075",
    ),
)


def spellings(name):
    cased = name, name.lower(), name.upper(), unicodedata.normalize("NFD", name)
    return [form.format(each) for each in cased for form in ("{}", "\t{} ", "{}.", " ' {}'")]


def assert_read_alike(names, cells, **keys):
    options, graph = ReadOptions(**keys), Graph([names], 0)
    columns = [Column(name="c", type="category", categories=names)]
    schema = Schema(target="y", classes=("a", "b"), columns=columns)
    graph.output("read", read_categories(graph.input("cells", object, 1), schema, options))
    session = onnxruntime.InferenceSession(graph.to_model({}).SerializeToString())
    (read,) = session.run(None, {"cells": np.array(cells, object)[:, None]})
    codes = {name: code for code, name in enumerate(names)} | {"": MISSING_CATEGORY}
    found = [codes.get(name, UNSEEN_CATEGORY) for name in read[:, 0]]
    known = Cells(pd.Series(cells), options, True).positions(names).tolist()
    assert dict(zip(cells, found, strict=True)) == dict(zip(cells, known, strict=True))
    assert session.run(None, {"cells": np.empty((0, 1), object)})[0].shape == (0, 1)


@pytest.mark.parametrize("case_sensitive", [False, True])
def test_every_spelling_finds_the_category_that_predict_finds(case_sensitive):
    cells = [*OTHERS, *(each for name in NAMES for each in spellings(name))]
    assert_read_alike(NAMES, cells, missing=["-999", "gone"], case_sensitive=case_sensitive)


def test_categories_that_would_be_merged_today_keep_their_own_spellings():
    assert_read_alike(("OSLO", "Oslo", "1", "1.0"), ["OSLO", " OSLO", "Oslo", "oslo", "1", "1.0"])


@pytest.mark.parametrize("names", [("False", "True"), ("0", "1"), ("0", "1", "2")])
def test_truth_values_and_their_numbers(names):
    assert_read_alike(names, ["TRUE", "false", "0", "1.0", "2", "yes"])


def test_thousands_of_categories():
    names = sorted({f"Shop {code:x}" for code in np.random.default_rng(0).integers(0, 2**24, 3000)})
    assert_read_alike(names, [*(name.upper() for name in names), "Shop", *names[::7]])


def test_an_export_scores_other_spellings_and_codes_for_missing_alike(exported):
    rows = pd.DataFrame(
        {
            "age": 40.0,
            "level": [0.5, -999, 1, 2, np.nan],
            "site": ["oslo", " ZÜRICH ", "N/A", "-999", "Bergen"],
            "smokes": ["YES", "No.", "'yes'", "?", "no"],
        }
    )
    inputs = {
        "numbers": rows.iloc[:, :2].to_numpy(),
        "categories": rows.iloc[:, 2:].to_numpy(object),
    }
    (scores,) = onnxruntime.InferenceSession(exported / "model.onnx").run(["scores"], inputs)
    np.testing.assert_allclose(scores, load_model(exported).scores(rows), atol=1e-5)
