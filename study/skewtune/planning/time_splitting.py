"""Splits that train on earlier rows and score later ones."""

from collections.abc import Sequence

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.dataset import Dataset
from skewtune.data.wording import counted, listed
from skewtune.spec.study import Evaluation, Mode
from skewtune.store.manifest import OuterFold
from skewtune.store.splits import Split, Splits, Times
from skewtune_trainables.arrays import Bools, Floats, Ints
from skewtune_trainables.round.records import Fold

SCORED_SHARE = 1 / 2
"""Several periods share the later half. The first model has half the rows that the last has."""
SINGLE_SCORED_SHARE = 1 / 3
UNSEEN_PART = 3
"""Unless `evaluation.refit` asks for all rows, the refit leaves out the first third of each
validation period, which shows its scale."""
FEWEST_SEARCH_TIMES = 2
"""One to train on, and one to validate."""


def period_starts(times: Floats, periods: int, share: float, lead: int = 1) -> Floats:
    """Of periods of about equal rows, which hold the latest `share` of them.

    At least `lead` distinct times come before. Too few distinct times give fewer periods.
    """
    distinct, counts = np.unique(times, return_counts=True)
    periods, rows_before = min(periods, len(distinct) - lead), counts.cumsum() - counts
    starts = []
    for period in range(periods):
        wanted = len(times) * (1 - share + share * period / periods)
        nearest = int(np.abs(rows_before - wanted).argmin())
        starts.append(min(max(nearest, lead), len(distinct) - periods + period))
        lead = starts[-1] + 1
    return distinct[starts]


class TimeSplitter:
    def __init__(self, dataset: Dataset, evaluation: Evaluation) -> None:
        assert dataset.times is not None
        self._dataset, self._evaluation, self._times = dataset, evaluation, dataset.times
        self._clock = Times(dataset.times, dataset.time_is_date)
        self._rows = np.arange(len(dataset.labels), dtype=np.int32)

    def splits(self, mode: Mode, folds: Sequence[OuterFold]) -> Splits:
        """Every repeat has the same periods."""
        periods = self._test_periods(mode)
        outer = [self._fold(self._rows, rows) for rows in periods]
        for fold in outer:
            if not len(fold.validation):
                raise self._refusal(f"a period is left with no test rows. {self._advice()}")
        if outer:
            self._need_classes("test", np.concatenate([fold.validation for fold in outer]))
        validating = None if mode in ("nested", "holdout") else self._dataset.given_validation
        tested = [Split(self._inner(fold.train, validating), fold.validation) for fold in outer]
        is_needed = any(fold.repeat is None for fold in folds)
        final = [Split(self._inner(self._rows, validating), self._rows[:0])] if is_needed else []
        by_fold = {
            fold.name: final[0] if fold.repeat is None else tested[position % len(tested)]
            for position, fold in enumerate(folds)
        }
        notes = self._notes(periods, [split.test for split in tested]) if periods else []
        return Splits(
            self._dataset.labels, self._dataset.groups, by_fold, self._clock, tuple(notes)
        )

    def _notes(self, periods: list[Ints], tests: list[Ints]) -> list[str]:
        """Which periods are tested, and what is odd about them."""
        tested = np.concatenate(tests)
        notes = [
            f"Tests {counted(len(tested), 'row')} {self._span(tested)}, "
            f"in {counted(len(tests), 'period')}."
        ]
        if left_out := sum(map(len, periods)) - len(tested):
            notes.append(
                f"Left out {counted(left_out, 'test row')} whose group also has training rows."
            )
        return notes + [
            f"The test period {self._span(rows)} has no row of class {listed(absent)}, "
            "so it has no score of its own."
            for rows in tests
            if (absent := self._absent(rows))
        ]

    def _test_periods(self, mode: Mode) -> list[Ints]:
        folds, given = self._evaluation.folds, self._dataset.given_test
        if mode in ("bootstrap", "none"):
            return []
        if mode == "given" and given is not None:
            self._need_later("test", self._rows[given], self._rows[~given])
            return [self._rows[given]]
        periods, share = (folds, SCORED_SHARE) if mode == "nested" else (1, 1 / folds)
        starts = period_starts(self._times, periods, share, FEWEST_SEARCH_TIMES)
        if len(starts) < periods:
            advice = "Lower evaluation.folds, or use" if len(starts) > 1 else "Use"
            raise self._refusal(
                f"there are only {counted(len(np.unique(self._times)), 'distinct time')}, and a "
                f"'{mode}' evaluation needs {periods + FEWEST_SEARCH_TIMES}. {advice} a finer "
                "column of times or another evaluation.test."
            )
        return self._cut(self._rows, starts)

    def _need_later(self, role: str, rows: Ints, training: Ints) -> None:
        start, end = self._times[rows].min(), self._times[training].max()
        if start < end:
            raise self._refusal(
                f"the {role} set starts at {self._clock.text(start)}, before the training rows "
                f"end at {self._clock.text(end)}. Use later rows only, set 'time: none', or set "
                "evaluation.test to 'nested' or 'holdout', which split all rows by time."
            )

    def _inner(self, rows: Ints, validating: Bools | None) -> tuple[Fold, ...]:
        """`validating` marks the data's own validation rows."""
        if validating is None:
            return self._periods(rows)
        own, train = self._rows[validating], rows[~validating[rows]]
        self._need_classes("training", train)
        self._need_later("validation", own, train)
        fold = self._fold(rows, own)
        self._need_classes("training", fold.train)
        self._need_classes("validation", fold.validation)
        return (fold, Fold(rows, rows[:0])) if self._evaluation.refit else (fold,)

    def _periods(self, rows: Ints) -> tuple[Fold, ...]:
        """The last fold validates nothing: it is the refit, which learns from the latest rows."""
        self._need_classes("training", rows)
        labels, times = self._dataset.labels[rows], self._times[rows]
        periods = self._evaluation.inner_folds
        share = SCORED_SHARE if periods > 1 else SINGLE_SCORED_SHARE
        # A rare class may come in one burst, which periods of equal rows leave on one side.
        for spread in (times, times[labels == np.bincount(labels).argmin()]):
            cut = self._cut(rows, period_starts(spread, periods, share))
            folds = [self._fold(rows, period) for period in cut]
            folds = [f for f in folds if len(f.validation) and not self._absent(f.train)]
            if folds and not self._absent(np.concatenate([fold.validation for fold in folds])):
                return (*folds, self._refit(rows, folds))
        raise self._refusal(
            f"the {counted(len(rows), 'row')} {self._span(rows)} cannot be split so that every "
            "class has earlier rows to train on and later ones to validate. The rarest has "
            f"{counted(int(np.bincount(labels).min()), 'row')} at "
            f"{counted(len(np.unique(spread)), 'distinct time')}. {self._advice()}"
        )

    def _refit(self, rows: Ints, folds: Sequence[Fold]) -> Fold:
        if self._evaluation.refit:
            return Fold(rows, rows[:0])
        by_time = (
            f.validation[np.argsort(self._times[f.validation], kind="stable")] for f in folds
        )
        unseen = np.concatenate([period[: len(period) // UNSEEN_PART] for period in by_time])
        groups = self._dataset.groups
        return Fold(rows[~np.isin(groups[rows], groups[unseen])], rows[:0])

    def _cut(self, rows: Ints, starts: Floats) -> list[Ints]:
        period = np.searchsorted(starts, self._times[rows], side="right") - 1
        return [rows[period == index] for index in range(len(starts))]

    def _fold(self, rows: Ints, period: Ints) -> Fold:
        end, groups = self._times[period].min() - self._dataset.gap, self._dataset.groups
        train = rows[self._times[rows] < end]
        return Fold(train, period[~np.isin(groups[period], groups[train])])

    def _absent(self, rows: Ints) -> list[str]:
        classes = self._dataset.schema.classes
        counts = np.bincount(self._dataset.labels[rows], minlength=len(classes))
        return [classes[label] for label in np.flatnonzero(counts == 0)]

    def _need_classes(self, role: str, rows: Ints) -> None:
        if not len(rows):
            raise self._refusal(f"a period is left with no {role} rows. {self._advice()}")
        if absent := self._absent(rows):
            raise self._refusal(
                f"the {role} rows {self._span(rows)} hold no row of class {listed(absent)}. "
                f"{self._advice()}"
            )

    def _span(self, rows: Ints) -> str:
        times = self._times[rows]
        return f"from {self._clock.text(times.min())} to {self._clock.text(times.max())}"

    def _advice(self) -> str:
        dataset = self._dataset
        steps = ["Shorten 'gap'."] if dataset.gap else []
        if dataset.groups.max() + 1 < len(dataset.groups):
            steps.append(
                "Only groups that are new in a period are scored: set 'group: none' if the model "
                "will also meet groups that it trained on."
            )
        return " ".join(
            [*steps, "Merge rare classes, add rows, or choose another evaluation.test."]
        )

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._dataset.name}: time: {cause}")
