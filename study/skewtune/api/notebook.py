"""How results show in a notebook."""

from html import escape

import pandas as pd

from skewtune.report import details, phrases
from skewtune.results.model import Results
from skewtune_trainables.decisions.objectives import objective_title

MOST_DATASETS_SHOWN = 5
MOST_SUBGROUPS_SHOWN = 20
_SHOWN = ("method", "standing", "test", "test_sd", "test_low", "test_high", "validation", "seconds")


def results_html(results: Results, table: pd.DataFrame) -> str:
    """`table` is their leaderboard."""
    title = objective_title(results.objective)
    shown = [name for name in table if name in _SHOWN or str(name).startswith("held_")]
    parts = [
        f"<p><b>{escape(results.name)}</b>, by {escape(title)}: {phrases.progress(results)}</p>"
    ]
    for dataset in results.datasets[:MOST_DATASETS_SHOWN]:
        rows = table.loc[table["dataset"] == dataset.name, shown]
        weighted = escape(f", weighted by {weight}") if (weight := dataset.roles.weight) else ""
        name = f"<b>{escape(dataset.name)}</b>{weighted}"
        parts.append(f"<p>{name}: {escape(dataset.verdict)}</p>")
        parts.append(f"<p><small>{escape(dataset.statistics)}</small></p>")
        parts.append(rows.to_html(index=False, float_format="{:.3f}".format, na_rep=""))
        tables = *details.overall(dataset), details.subgroups(dataset, MOST_SUBGROUPS_SHOWN)
        parts += map(_detail_html, filter(None, tables))
        warnings = (*phrases.leaks(dataset), *phrases.warnings(dataset))
        parts += [f"<p>Warning: {escape(warning)}</p>" for warning in warnings]
    return "".join([*parts, f"<p>{escape(results.ranking.verdict)}</p>" if results.ranking else ""])


def _detail_html(detail: details.Detail) -> str:
    rows = [
        [f"{name} ({mark})" if mark else name, *map(str, cells)]
        for name, cells, mark in detail.lines
    ]
    table = pd.DataFrame(rows, columns=list(detail.heads)).to_html(index=False)
    return f"<p>{escape(detail.title)}</p>{table}"
