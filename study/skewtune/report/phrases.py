"""Numbers and short phrases, worded alike wherever results are shown."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from skewtune.data.wording import LEAK, counted, listed
from skewtune.results.model import DatasetResult, MethodResult, Results
from skewtune.results.ranking import datasets_needed
from skewtune.results.scores import Ranking
from skewtune.results.standing import standing_of
from skewtune.results.wording import ScoreFormat, misses
from skewtune.spec.duration import spoken
from skewtune.spec.study import Mode
from skewtune.store.records import ColumnImportance

MISSED_FLOOR = "missed the floor"
OFF_FLOOR_MARK = "†"
NOT_COMPARED = "not compared"
RANK_TEST = "p is from Wilcoxon's signed-rank test, with Holm's correction."
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_TEST_ROWS: dict[Mode, str] = {
    "nested": "nested cross-validation",
    "holdout": "holdout",
    "given": "its own test set",
    "bootstrap": "cross-validation with bootstrap bias correction",
    "none": "no test rows",
}


def visible(text: str) -> str:
    """With control characters spelt out, so that they steer no terminal and reorder no line."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def score_format(dataset: DatasetResult, objective: str) -> ScoreFormat:
    scored = (method.test or method.validation for method in dataset.methods)
    return ScoreFormat.of(objective, (scores.objective for scores in scored if scores))


@dataclass(frozen=True)
class Row:
    """A method's line of the leaderboard, in any format. A figure that it lacks is empty."""

    method: MethodResult
    test: str
    interval: str
    held: str
    held_interval: str
    """These two are of the rate that has a floor."""
    difference: str
    paired_interval: str
    standing: str
    validation: str
    training: str


def rows(dataset: DatasetResult, objective: str) -> Iterator[Row]:
    """Best first."""
    score, none = score_format(dataset, objective), ("", "")
    for method in dataset.methods:
        test, gap, floor = method.test, method.difference, method.test and method.test.floor
        sd = spread(method, "objective", score)
        yield Row(
            method,
            *((score(test.objective) + sd, score.span(test.objective_interval)) if test else none),
            *((score(floor.value), score.span(floor.interval)) if floor else none),
            *((score.signed(gap.mean), score.signed_span(gap.interval)) if gap else none),
            standing(method),
            score(method.validation.objective) if method.validation else "",
            _duration(method.seconds),
        )


def spread(method: MethodResult, metric: str, score: ScoreFormat) -> str:
    """What follows a mean of several repeats."""
    return f" ± {score(method.repeats[metric].sd)}" if metric in method.repeats else ""


def _duration(seconds: float) -> str:
    if not seconds:
        return ""
    return f"{seconds:.1f} s" if seconds < 10 else spoken(seconds)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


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
    test = method.test
    return {name: test.recall[name] for name in test.recall if test.rows[name]} if test else {}


def standing(method: MethodResult) -> str:
    """The `leader` or `reference`, how it stands against that one, or else its state."""
    if method.test is None:
        return method.state
    if method.difference:
        return standing_of(method.difference)
    return "reference" if method.is_reference else NOT_COMPARED if method.from_leader else "leader"


def rank_standing(name: str, ranking: Ranking) -> tuple[str, str]:
    """Across data sets: its standing, and the p of its test against the reference or leader."""
    other = ranking.reference or next(iter(ranking.mean_ranks))
    if name == other:
        return "reference" if ranking.reference else "leader", ""
    pairs = ranking.against_reference or ranking.pairs
    pair = next(pair for pair in pairs if {pair.first, pair.second} == {other, name})
    if pair.tie:
        enough = (ranking.independent or len(ranking.datasets)) >= datasets_needed(len(pairs))
        # Not a tie, which promises a small gap: this test does not bound the gap.
        return "no significant difference" if enough else "unclear", p_value(pair.p_value)
    return "worse" if pair.first == other else "better", p_value(pair.p_value)


def versus(reference: str | None) -> str:
    """The head of a narrow column of differences. It may hold a user's name."""
    return f"vs {min(reference, 'reference', key=len) if reference else 'leader'}"


def dataset_title(dataset: DatasetResult) -> str:
    return dataset.name + (" (weighted)" if dataset.roles.weight else "")


def describe(dataset: DatasetResult) -> str:
    parts = [counted(dataset.rows, "row"), f"{len(dataset.class_counts)} classes"]
    parts += [f"split by {dataset.time}"] if dataset.time else []
    parts += [f"weighted by {dataset.roles.weight}"] if dataset.roles.weight else []
    parts.append(_TEST_ROWS[dataset.evaluation])
    if (test := dataset.methods[0].test) and (dataset.time or dataset.evaluation != "nested"):
        parts[-1] += f" ({counted(sum(test.rows.values()), 'test row')})"
    if repeats := dataset.methods[0].repeats:
        parts.append(f"mean ± sd of {len(repeats['objective'].values)} repeats")
    return ", ".join(parts)


def progress(results: Results) -> str:
    methods = [method for dataset in results.datasets for method in dataset.methods]
    if results.state != "finished":
        return f"{results.state}, {_trials_done(*methods)}"
    if any(dataset.budget == "unequal" for dataset in results.datasets):
        return f"finished, {counted(sum(method.trials_done for method in methods), 'trial')} in all"
    trained = [m for m in methods if m.method != "blend" and m.trials_total]
    cut = any(m.trials_done < m.trials_total for m in trained)
    counts = {results.trials} if cut or not trained else {m.trials for m in trained}
    trials = f"{'up to ' * (len(counts) > 1)}{counted(max(counts), 'trial')} per search"
    return f"finished{' at its time limit, short of' if cut else ','} {trials}"


def _trials_done(*methods: MethodResult) -> str:
    done, total = sum(m.trials_done for m in methods), sum(m.trials_total for m in methods)
    return f"{done:,} of {counted(total, 'trial')} done"


def caveat(results: Results) -> str | None:
    """Why the verdict may yet change."""
    states = [method.state for dataset in results.datasets for method in dataset.methods]
    if results.state == "finished" or all(state in ("finished", "failed") for state in states):
        return None
    return "The study is unfinished. Only methods that have finished are compared."


def leaks(dataset: DatasetResult) -> list[str]:
    return [note for note in dataset.notes if note.startswith(LEAK)]


def giveaway(columns: Iterable[ColumnImportance]) -> str | None:
    if not (names := [each.column for each in columns if each.gives_answer_away]):
        return None
    return (
        f"This alone gives the answer away: {listed(names)}. Leave it out with 'drop', unless it "
        "is known when a prediction is made."
    )


def warnings(dataset: DatasetResult) -> list[str]:
    """What a reader of the scores must know. The verdict names what the leader misses."""

    def own(method: MethodResult) -> Iterator[str]:
        if method.error:
            yield f" failed: {' '.join(method.error.split())}"
        elif method.from_leader and (point := method.operating_point) and point.shortfall:
            yield ": the floor was out of reach on validation rows."
        elif method.from_leader and method.test and (floor := method.test.floor) and floor.broken:
            yield f": broke the floor on test rows, with {floor.value:.3f}."
        elif method.test and method.from_leader and (missed := misses(method.test)):
            yield f": {missed}."

    return [*_by_method(dataset, own), *dataset.warnings]


def notes(dataset: DatasetResult) -> list[str]:
    """What was noticed in the data, or done otherwise than usual. Leaks are listed apart."""

    def own(method: MethodResult) -> Iterator[str]:
        if method.state not in ("finished", "failed"):
            yield f": {_trials_done(method)}."
        yield from (f": {note}" for note in method.notes)

    lines = [note for note in dataset.notes if note not in leaks(dataset)]
    if weight := dataset.roles.weight:
        lines.append(
            f"Every score and share is weighted by {weight!r}, so it describes the population."
        )
    if column := dataset.roles.baseline:
        lines.append(f"baseline is the column {column!r}, calibrated on the same validation rows.")
    lines += _by_method(dataset, own)
    if diverged := [f"{m.name} ({m.diverged})" for m in dataset.methods if m.diverged]:
        lines.append(f"Configs that diverged: {', '.join(diverged)}.")
    return lines


def _by_method(dataset: DatasetResult, own: Callable[[MethodResult], Iterator[str]]) -> list[str]:
    """A remark that several methods share stands once."""
    names: dict[str, list[str]] = {}
    for method in dataset.methods:
        for remark in own(method):
            names.setdefault(remark, []).append(method.name)
    return [", ".join(methods) + remark for remark, methods in names.items()]


def friedman(ranking: Ranking) -> str:
    if ranking.friedman_p_value is None:
        return ""
    p = p_value(ranking.friedman_p_value)
    return f"Friedman's test that all methods are alike: p {p if '<' in p else f'= {p}'}."
