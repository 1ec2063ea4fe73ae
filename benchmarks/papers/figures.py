"""The committed CSV files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from studies import FOLDER, STUDIES

ROW_KEY = ["table", "dataset", "rare_share", "method", "loss", "metric"]
MEASURED = ["validation", "test", "test_low", "test_high"]
_AS_TEXT = dict.fromkeys(["rare_share", "loss", "splits", "class_rows", "val_gmean"], str)


def read(name: str, folder: Path = FOLDER) -> pd.DataFrame:
    return pd.read_csv(folder / f"{name}.csv", dtype=_AS_TEXT).fillna(dict.fromkeys(_AS_TEXT, ""))


def record(rows_by_file: Mapping[str, Sequence[dict[str, Any]]], folder: Path = FOLDER) -> None:
    """The rows replace those of their study and data sets. All others stay."""
    places = {study.name: place for place, study in enumerate(STUDIES)}
    for name, rows in rows_by_file.items():
        if not rows:
            continue
        table = pd.DataFrame(rows)
        if (folder / f"{name}.csv").exists():
            old, part = read(name, folder), ["study", "dataset"]
            replaced = old.set_index(part).index.isin(table.set_index(part).index)
            table = pd.concat([old[~replaced], table])
        table = table.sort_values("dataset", kind="stable")
        table = table.sort_values("study", key=lambda names: names.map(places), kind="stable")
        table["rare_share"] = table["rare_share"].fillna("").astype(str)
        table.round(4).to_csv(folder / f"{name}.csv", index=False)
    results(read("scores", folder)).to_csv(folder / "results.csv", index=False)


def results(scores: pd.DataFrame) -> pd.DataFrame:
    """Every published row, with what we measured beside it."""
    tables = scores["study"].map({study.name: study.tables for study in STUDIES})
    ours = scores.assign(table=tables).explode("table")[ROW_KEY + MEASURED]
    return read("published").merge(ours.dropna(subset="table"), "left", ROW_KEY, validate="1:1")
