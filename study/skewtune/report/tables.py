"""Results as a table to paste: CSV with every figure, Markdown and LaTeX with those of a paper."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Literal, get_args

from skewtune.errors import InputError, spelling_hint
from skewtune.report import phrases
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune_trainables.decisions.metrics import METRICS
from skewtune_trainables.decisions.objectives import objective_title

TableFormat = Literal["csv", "markdown", "latex"]
Cell = str | float | None
Cells = dict[str, Cell]

_FORMULA_STARTS = ("=", "+", "-", "@")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]<>|&~$!#:@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.")
_LATEX_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        # After a row's `\\` or a rule, these would be read as its arguments.
        **{special: f"{{{special}}}" for special in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_ALIGNMENT = "llrrrrlrr"


def results_table(results: Results, format: str) -> str:
    """One row per data set and method, best first."""
    match format:
        case "csv":
            return _csv(results)
        case "markdown":
            return _markdown(results)
        case "latex":
            return _latex(results)
    hint = spelling_hint(format, get_args(TableFormat))
    raise InputError(f"There is no table format '{format}'. {hint}")


def _csv(results: Results) -> str:
    parts = [
        _csv_parts(dataset, method, results.objective)
        for dataset in results.datasets
        for method in dataset.methods
    ]
    columns = dict.fromkeys(key for kind in zip(*parts, strict=True) for p in kind for key in p)
    rows = [figures | settings | recalls for figures, settings, recalls in parts]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_spreadsheet_cell, columns))
    writer.writerows([_spreadsheet_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _csv_parts(dataset: DatasetResult, method: MethodResult, objective: str) -> list[Cells]:
    """Figures, settings and recalls."""
    test, difference = method.test, method.difference
    selected = dataset.selected.test if dataset.selected and test and not difference else None
    figures: Cells = {
        "dataset": dataset.name,
        "method": method.name,
        "state": method.state,
        "standing": phrases.standing(method) if test else None,
        "objective": objective,
        "test": test.objective if test else None,
        "test_low": test.objective_interval[0] if test else None,
        "test_high": test.objective_interval[1] if test else None,
        "difference": difference.mean if difference else None,
        "difference_low": difference.interval[0] if difference else None,
        "difference_high": difference.interval[1] if difference else None,
        "selected": selected[objective] if selected else None,
        "validation": method.validation.objective if method.validation else None,
        "seconds": method.seconds,
        "trials": method.trials,
        "error": method.error,
        **{f"test_{name}": getattr(test, name, None) for name in METRICS},
    }
    # An estimator may have a setting called `method` or `objective`.
    settings: Cells = {
        f"param_{key}" if key in figures else key: (
            value if type(value) in (int, float) else phrases.setting(value)
        )
        for key, value in (method.best_params or {}).items()
    }
    recalls = phrases.recalls(method)
    return [figures, settings, {f"test_recall/{name}": recalls[name] for name in recalls}]


def _spreadsheet_cell(cell: Cell) -> Cell:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    text = phrases.visible(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _markdown(results: Results) -> str:
    def escape(text: str) -> str:
        return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", phrases.visible(text))

    header = _header(results.objective)
    rule = [":--" if side == "l" else "--:" for side in _ALIGNMENT]
    rows = [
        _row(dataset, method, results.objective, escape, "**{}**", "{}")
        for dataset in results.datasets
        for method in dataset.methods
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _latex(results: Results) -> str:
    def escape(text: str) -> str:
        return phrases.visible(text).translate(_LATEX_ESCAPES)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{_ALIGNMENT}}}", r"\toprule"]
    lines.append(line([escape(title) for title in _header(results.objective)]))
    for dataset in results.datasets:
        lines.append(r"\midrule")
        lines += [
            line(_row(dataset, method, results.objective, escape, r"\textbf{{{}}}", "${}$"))
            for method in dataset.methods
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _header(objective: str) -> list[str]:
    return [
        *("Data set", "Method", f"Test {objective_title(objective)}", "95 % interval"),
        *("vs leader", "Paired interval", "Standing", "Validation", "Training"),
    ]


def _row(
    dataset: DatasetResult,
    method: MethodResult,
    objective: str,
    escape: Callable[[str], str],
    bold: str,
    signed: str,
) -> list[str]:
    """`bold` and `signed` are format strings, for the leader's score and for a signed number."""
    score = phrases.score_format(dataset, objective)
    scores = differences = ["", ""]
    if test := method.test:
        value = score(test.objective)
        scores = [
            value if method.difference else bold.format(value),
            score.span(test.objective_interval),
        ]
    if difference := method.difference:
        mean, low, high = (
            signed.format(score.signed(end)) for end in (difference.mean, *difference.interval)
        )
        differences = [mean, f"{low} to {high}"]
    return [
        *(escape(dataset.name), escape(method.name), *scores, *differences),
        phrases.standing(method),
        score(method.validation.objective) if method.validation else "",
        phrases.cost(method.seconds),
    ]
