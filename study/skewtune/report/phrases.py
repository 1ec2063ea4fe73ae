"""Numbers and short phrases, worded alike wherever results are shown."""

import json
import re
from collections.abc import Mapping
from typing import Any

from skewtune.comparison.model import Ranking
from skewtune.comparison.wording import ScoreFormat
from skewtune.data.wording import counted
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.spec.duration import spoken
from skewtune.spec.study import Mode
from skewtune_trainables.decisions.objectives import objective_title

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TEST_ROWS: dict[Mode, str] = {
    "nested": "nested cross-validation",
    "holdout": "one test split",
    "given": "its own test set",
    "none": "no test rows",
}


def visible(text: str) -> str:
    """With control characters spelt out, so that they steer no terminal and reorder no line."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def score_format(dataset: DatasetResult, objective: str) -> ScoreFormat:
    scored = (method.test or method.validation for method in dataset.methods)
    return ScoreFormat.of(objective, (scores.objective for scores in scored if scores))


def cost(seconds: float) -> str:
    if not seconds:
        return ""
    return f"{seconds:.1f} s" if seconds < 10 else spoken(seconds)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def setting(value: Any) -> str:
    """As a study file would have it."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def chosen_settings(method: MethodResult, dataset: DatasetResult) -> Mapping[str, Any]:
    """Of its best config: those that were searched, or that set variants of one method apart."""
    variants = [other for other in dataset.methods if other.method == method.method]
    return {
        key: value
        for key, value in (method.best_params or {}).items()
        if key in method.searched
        or any((other.best_params or {}).get(key, value) != value for other in variants)
    }


def recalls(method: MethodResult) -> dict[str, float]:
    """Of the classes that have test rows."""
    if not (test := method.test):
        return {}
    rows = zip(test.recall.items(), test.confusion, strict=True)
    return {name: recall for (name, recall), row in rows if sum(row)}


def standing(method: MethodResult) -> str:
    """One word: `leader`, `tie` or `worse`, or else its state."""
    if method.test is None:
        return method.state
    if method.difference is None:
        return "leader"
    return "tie" if method.difference.tie else "worse"


def describe(dataset: DatasetResult) -> str:
    rows, classes = counted(dataset.rows, "row"), len(dataset.class_counts)
    return f"{rows}, {classes} classes, {_TEST_ROWS[dataset.evaluation]}"


def progress(results: Results) -> str:
    methods = [method for dataset in results.datasets for method in dataset.methods]
    cut = any(method.state == "finished" and method.trials < results.trials for method in methods)
    trials = f"{counted(results.trials, 'trial')} per search"
    return f"{results.state}{' at its time limit, short of' if cut else ','} {trials}"


def caveat(results: Results) -> str | None:
    """Why the verdict may yet change."""
    states = [method.state for dataset in results.datasets for method in dataset.methods]
    if all(state in ("finished", "failed") for state in states):
        return None
    return "The study is unfinished. Only methods that have finished are compared."


def remarks(dataset: DatasetResult, trials: int) -> list[str]:
    """What went wrong or was done otherwise. A remark that several methods share stands once."""
    names: dict[str, list[str]] = {}
    for method in dataset.methods:
        own = [f": {note}" for note in method.notes]
        if method.error:
            own.insert(0, f" failed: {' '.join(method.error.split())}")
        elif method.state != "finished":
            own.insert(0, f": {method.trials} of {counted(trials, 'trial')} done.")
        for remark in own:
            names.setdefault(remark, []).append(method.name)
    lines = [", ".join(methods) + remark for remark, methods in names.items()]
    if diverged := [f"{m.name} ({m.diverged})" for m in dataset.methods if m.diverged]:
        lines.append(f"Configs that diverged: {', '.join(diverged)}.")
    return lines


def expectation(dataset: DatasetResult, objective: str) -> str | None:
    """`selected`, in words."""
    if not (dataset.selected and dataset.selected.test):
        return None
    expected = score_format(dataset, objective)(dataset.selected.test[objective])
    return f"{objective_title(objective)} {expected}"


def friedman(ranking: Ranking) -> str | None:
    if ranking.friedman_p_value is None:
        return None
    p = p_value(ranking.friedman_p_value)
    return f"Friedman's test that all methods are alike: p {p if '<' in p else f'= {p}'}."
