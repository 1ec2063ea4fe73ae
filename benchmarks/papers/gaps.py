"""The cost-sensitive rows of the eight tables that fall short of their published figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

TOLERANCE = 0.03
HELD_OUT = 1 / 3
OUR_SPLITS = 3
KEY = ["table", "dataset", "loss"]
TABLE_OF_STUDY = {"gaps": "sadouk_losses", "gaps_adam": "sadouk_methods"}
SUSPECTS = {
    "he": "initial weights",
    "true_gradient": "the gradient's factor",
    "standard": "scaling",
    "minmax": "scaling",
    "tau50": "the weight's formula",
}


def split_noise(gmean: float, class_rows: Sequence[int]) -> float:
    """The standard error of one split's G-mean, were each recall binomial and equal to it."""
    held_out = HELD_OUT * np.array(class_rows)
    return float(np.sqrt(gmean * (1 - gmean) * (1 / held_out).sum()) / len(held_out))


def gaps(results: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """With each suspect's score, and `noise`: the gap that 95 % of draws of splits stay within."""
    class_rows = scores.groupby("dataset")["class_rows"].first().str.split()
    on_tables = ~results["dataset"].str.startswith("mnist")
    rows = results[on_tables & (results["method"] == "cost_sensitive")]
    rows = rows.assign(gap=rows["value"] - rows["validation"]).query("gap > @TOLERANCE")
    errors = [
        split_noise(published, list(map(int, class_rows[dataset])))
        for dataset, published in zip(rows["dataset"], rows["value"], strict=True)
    ]
    rows = rows.assign(noise=1.96 * np.sqrt(1 + 1 / OUR_SPLITS) * np.array(errors))
    rows = rows.assign(enough=rows["value"] - rows["noise"])
    rows = rows.join(_first_split(scores), KEY).join(_suspects(scores), KEY)
    return rows.assign(cause=[_cause(row) for _, row in rows.iterrows()])


def _first_split(scores: pd.DataFrame) -> pd.Series:
    """The one on which the suspects were tried."""
    rows = scores[scores["study"].isin(TABLE_OF_STUDY.values())].query("method == 'cost_sensitive'")
    splits = rows.rename(columns={"study": "table"}).set_index(KEY)["splits"]
    return splits.str.split().str[0].astype(float).rename("unchanged")


def _suspects(scores: pd.DataFrame) -> pd.DataFrame:
    changed = scores.assign(table=scores["study"].map(TABLE_OF_STUDY)).dropna(subset="table")
    return changed.pivot(index=KEY, columns="method", values="validation")[list(SUSPECTS)]


def _cause(row: pd.Series) -> str:
    causes = {"validation": "split noise", "unchanged": "split noise", **SUSPECTS}
    closing = (words for name, words in causes.items() if row[name] >= row["enough"])
    return next(closing, "not found")
