"""The cost-sensitive rows of the eight tables that fall short of their published figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

TOLERANCE = 0.03
HELD_OUT = 1 / 3
OUR_SPLITS = 3
KEY = ["dataset", "loss"]


def split_noise(gmean: float, class_rows: Sequence[int]) -> float:
    """The standard error of one split's G-mean, were each recall binomial and equal to it."""
    held_out = HELD_OUT * np.array(class_rows)
    return float(np.sqrt(gmean * (1 - gmean) * (1 / held_out).sum()) / len(held_out))


def suspects(scores: pd.DataFrame) -> pd.DataFrame:
    """Validation scores on the first split: as we ran it, and with each suspect changed."""
    costs = scores[scores["method"] == "cost_sensitive"].set_index(KEY)
    ours, tuned = (costs[costs["study"] == name] for name in ("sadouk_losses", "losses_tuned"))
    changed = scores[scores["study"] == "gaps"]
    columns = {name: rows.set_index(KEY)["validation"] for name, rows in changed.groupby("method")}
    first_split = ours["splits"].str.split().str[0].astype(float)
    return pd.DataFrame({"first split": first_split, **columns, "lr tuned": tuned["validation"]})


def gaps(results: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """With `noise`: how far the gap strays from 0 in 95 % of draws of their split and ours."""
    class_rows = scores.groupby("dataset")["class_rows"].first().str.split()
    on_tables = ~results["dataset"].str.startswith("mnist")
    rows = results[on_tables & (results["method"] == "cost_sensitive")]
    rows = rows.assign(gap=rows["value"] - rows["validation"]).query("gap > @TOLERANCE")
    errors = [
        split_noise(published, list(map(int, class_rows[dataset])))
        for dataset, published in zip(rows["dataset"], rows["value"], strict=True)
    ]
    return rows.assign(noise=1.96 * np.sqrt(1 + 1 / OUR_SPLITS) * np.array(errors))
