"""The Markdown tables of README.md."""

from collections.abc import Iterable, Sequence

import pandas as pd

from claims import Finding
from gaps import SUSPECTS


def verdicts(findings: Sequence[Finding]) -> str:
    rows, previous = [], ""
    for found in findings:
        claim = "" if found.claim == previous else found.claim
        rest = "`{}`: {}".format(*found.estimate.rest) if found.estimate.rest else ""
        rows.append((claim, found.where, f"**{found.verdict}**", str(found.estimate), rest))
        previous = found.claim
    header = ("claim", "where", "verdict", "difference", "without its strongest set")
    return _markdown(header, rows, labels=3)


def grid(rows: pd.DataFrame, down: Sequence[str], across: str, joint: str = " → ") -> str:
    """Of the column `score`. Rows that share a cell are joined, and all keep their order."""
    texts = rows["score"].map(_figure)
    cells = texts.groupby([rows[name] for name in (*down, across)], sort=False).agg(joint.join)
    columns = list(rows[across].unique())
    lines, previous = [], ""
    for first, *rest in rows[list(down)].drop_duplicates().itertuples(index=False):
        scores = [cells.get((first, *rest, column), "") for column in columns]
        lines.append(["" if first == previous else first, *rest, *scores])
        previous = first
    return _markdown([""] * len(down) + columns, lines, labels=len(down))


def gap_table(gaps: pd.DataFrame) -> str:
    def bold_if_enough(row: pd.Series, name: str) -> str:
        return f"**{_figure(row[name])}**" if row[name] >= row["enough"] else _figure(row[name])

    numbers, reruns = ("value", "validation", "noise"), ("unchanged", *SUSPECTS)
    rows = [
        [
            row["dataset"],
            f"`{row['loss']}`" + ", Adam" * (row["table"] == "sadouk_methods"),
            row["cause"],
            *(_figure(row[name]) for name in numbers),
            *(bold_if_enough(row, name) for name in reruns),
        ]
        for _, row in gaps.iterrows()
    ]
    return _markdown(["", "", "cause", "published", "ours", "noise", *reruns], rows, labels=3)


def stacked(rows: pd.DataFrame, figures: Sequence[str]) -> pd.DataFrame:
    """One row for each of the named columns, with its name as `figure` and its value as `score`."""
    copies = [rows.assign(figure=name, score=rows[name]) for name in figures]
    return pd.concat(copies).sort_index(kind="stable").reset_index(drop=True)


def _figure(score: float) -> str:
    return "\u2013" if pd.isna(score) else f"{score:.3f}".replace("0.", ".")


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
