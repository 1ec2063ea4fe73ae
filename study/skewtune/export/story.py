"""How a study's winner came about and was tested, in the model card's words."""

import re

import numpy as np

from skewtune.data.wording import counted
from skewtune.export.bundle import Story
from skewtune.results.build import ranked_entries
from skewtune.results.entry import Entry
from skewtune.results.model import DatasetResult, MethodResult
from skewtune.results.untried import seconds_needed, untried
from skewtune.results.verdict import Verdict
from skewtune.results.wording import ScoreFormat
from skewtune.store.manifest import FINAL_FOLD

_CROSS_VALIDATED = "Cross-validation: every row was scored by a model that never saw it."
_TESTED_ON = {
    "nested": "Nested cross-validation: every row was scored by a search that never saw it.",
    "holdout": "Held-out rows, which took no part in training or in the choice of the config.",
    "given": "The data's own test set, which took no part in training or in the choice of the "
    "config.",
    "bootstrap": _CROSS_VALIDATED,
}
_CORRECTED = (
    "The scores are corrected for the luck of the search (bootstrap bias correction): each row was "
    "scored by a config, blend and threshold that were picked without that row."
)
_UNTUNED = "Where no config was clearly better than chance, the first configs were scored instead."
_SAME_SEARCH = "It comes from the same search, but its config was picked on all rows."
_BY_TIME = "Split by {}: each test row was scored by a model that learnt from earlier rows only."
_TESTED = "This is the very model that was tested."
_NOT_TESTED = (
    "**This is not the model that was tested.** The scores are those of the procedure that made it."
)
_SEARCHED_AGAIN = "It comes from one more search, on all rows, the test rows included."
_TRAINED_AGAIN = "It was trained once more, on all rows."
_REFITTED = (
    "It was refitted after its probabilities and its operating point had been set on the scores "
    "of other models, so check both on recent rows."
)
_CHOSEN_ON_SOME = (
    "If the study that chose the config used some of these rows, the scores are a little too high."
)


def story_of(entry: Entry, dataset: DatasetResult, method: MethodResult, is_refit: bool) -> Story:
    origin = f"the best of {counted(method.trials, 'config')} of the method `{method.method}`"
    if entry.method.is_blend:
        origin = "a blend of the best configs"
    if is_refit:
        origin = (
            f"a refit, with no search, of {'the blend' if entry.method.is_blend else 'a config'}"
        )
    # The data set's warnings are of its leader's subgroups, and the card has this model's own.
    leader = dataset.best_trained.name
    entries = ranked_entries(entry.directory, dataset)
    of_leader = next(e for e in entries if e.method.name == leader).by_subgroup().warnings(leader)
    warnings = [warning for warning in dataset.warnings if warning not in of_leader]
    caveat = "" if is_refit else _why_not_the_verdict(entry, dataset)
    return Story(
        method=method.name,
        dataset=dataset.name,
        origin=origin,
        testing=_tested(entry, dataset, is_refit) if method.test else _untested(entry, method),
        warnings=(*dataset.notes, *warnings, *(() if is_refit else method.notes)),
        has_probabilities=bool(entry.exported_decision),
        placed_on="out-of-fold scores" if method.operating_point else None,
        verdict=None if is_refit or caveat else Verdict(dataset.verdict, dataset.statistics),
        caveat=caveat,
        untried=untried(seconds_needed(entries), {m.name: m.state for m in dataset.methods}),
        version=entry.directory.manifest.versions["skewtune"],
    )


def escaped(text: str) -> str:
    """Markdown shows it as it is, on one line. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _why_not_the_verdict(entry: Entry, dataset: DatasetResult) -> str:
    """Nothing, if the study's verdict is about this model."""
    leader = dataset.methods[0].name
    if leader != entry.method.name:
        return f"The study ranks {leader} above this model."
    if entry.moved:
        return "This model led the study, though at another operating point than it has here."
    return ""


def _tested(entry: Entry, dataset: DatasetResult, is_refit: bool) -> tuple[str, ...]:
    search = entry.exported_search
    splits = entry.directory.splits(search.dataset)
    last, validated = splits.inner_folds(search.fold)[-1], splits.validation_rows(search.fold)
    again = _TRAINED_AGAIN if is_refit else _SEARCHED_AGAIN
    again = _SAME_SEARCH if entry.draws else again
    relation = [_NOT_TESTED, again] if search.fold == FINAL_FOLD else [_TESTED]
    relation += [_REFITTED] if last.is_refit and np.isin(validated, last.train).all() else []
    how = _CROSS_VALIDATED if is_refit else _TESTED_ON[dataset.evaluation]
    how = _BY_TIME.format(escaped(dataset.time)) if dataset.time else how
    how = f"{how} {_CORRECTED}" if entry.draws else how
    if entry.draws and any(pick.is_untuned for pick in entry.draws.picks):
        how = f"{how} {_UNTUNED}"
    return f"{how} {_CHOSEN_ON_SOME}" if is_refit else how, " ".join(relation)


def _untested(entry: Entry, method: MethodResult) -> tuple[str, ...]:
    objective, validation = entry.directory.manifest.objective(entry.dataset), method.validation
    assert validation
    score = ScoreFormat.of(objective.text, [validation.objective])(validation.objective)
    return (
        f"The study had no test rows. Its validation {escaped(objective.title)} of {score} is "
        "optimistically biased: the config was picked on those rows.",
    )
