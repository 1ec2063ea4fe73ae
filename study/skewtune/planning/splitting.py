"""Splits that keep groups whole and classes even."""

import math

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.dataset import Dataset
from skewtune.data.groups import are_all_equal
from skewtune.data.wording import counted, listed
from skewtune.planning.stratifying import members_of, stratified_parts
from skewtune.planning.time_splitting import TimeSplitter
from skewtune.results.wording import ENOUGH_CASES
from skewtune.spec.study import Evaluation, Mode
from skewtune.store.manifest import FINAL_FOLD, OuterFold
from skewtune.store.splits import Split, Splits
from skewtune_trainables.arrays import Bools, Ints
from skewtune_trainables.round.records import Fold

MOST_NESTED_ROWS = 20_000
SINGLE_SPLIT_PARTS = 3
MOST_CLASSES_NAMED = 10


def evaluation_mode(dataset: Dataset, evaluation: Evaluation) -> Mode:
    if evaluation.test == "given" and dataset.given_test is None:
        raise InputError(
            f"{dataset.name}: evaluation.test is 'given', but the data has no test set. "
            "Name one with 'test_path'."
        )
    if evaluation.test != "auto":
        return evaluation.test
    if dataset.given_test is not None:
        return "given"
    # By time another search gives the export, and only several periods show how searches vary.
    if len(dataset.labels) <= MOST_NESTED_ROWS or dataset.times is not None:
        return "nested"
    # A holdout would test too few of the rarest class, and nested folds test them all.
    labels, groups, folds = dataset.labels, dataset.groups, evaluation.folds
    cases = int(np.bincount(members_of(labels, groups).classes).min())
    can_nest = cases >= folds and cases - math.ceil(cases / folds) >= _inner_parts(evaluation)
    return "nested" if can_nest and cases < ENOUGH_CASES * folds else "holdout"


def outer_folds(mode: Mode, evaluation: Evaluation, by_time: bool = False) -> tuple[OuterFold, ...]:
    """By time, held-out rows are the latest, which the model to export must not go without."""
    per_repeat = {"nested": evaluation.folds, "holdout": 1, "given": 1, "none": 0}[mode]
    tested = tuple(
        OuterFold(name=f"r{repeat + 1}f{fold + 1}", repeat=repeat)
        for repeat in range(evaluation.repeats)
        for fold in range(per_repeat)
    )
    final = OuterFold(name=FINAL_FOLD, repeat=None)
    return (
        (*tested, final)
        if mode in ("nested", "none") or (by_time and mode == "holdout")
        else tested
    )


def make_splits(dataset: Dataset, mode: Mode, evaluation: Evaluation, seed: int) -> Splits:
    labels, groups, by_time = dataset.labels, dataset.groups, dataset.times is not None
    if (by_time or groups.max() == 0) and are_all_equal(dataset.features):
        raise InputError(
            f"{dataset.name}: every column to predict from is constant, so nothing tells the "
            "classes apart. Is this the right file, and does 'drop' leave out too much?"
        )
    if by_time:
        return TimeSplitter(dataset, evaluation).splits(mode, outer_folds(mode, evaluation, True))
    splits: dict[str, Split] = {}
    outer_parts: dict[int, Ints] = {}
    for position, fold in enumerate(outer_folds(mode, evaluation)):
        held_out = is_test = np.zeros(len(labels), bool)
        if fold.repeat is not None and mode == "given" and dataset.given_test is not None:
            held_out = dataset.given_test
            is_test = held_out & ~np.isin(groups, groups[~held_out])
            _check_given_test(dataset, is_test)
        elif fold.repeat is not None:
            if fold.repeat not in outer_parts:
                rng = np.random.default_rng([seed, 0, fold.repeat])
                outer_parts[fold.repeat] = stratified_parts(labels, groups, evaluation.folds, rng)
            part = position % evaluation.folds if mode == "nested" else 0
            held_out = is_test = outer_parts[fold.repeat] == part
        rows = np.flatnonzero(~held_out).astype(np.int32)
        rng = np.random.default_rng([seed, 1, *fold.name.encode()])
        part_of = stratified_parts(labels[rows], groups[rows], _inner_parts(evaluation), rng)
        inner = (
            Fold(rows[part_of != i], rows[part_of == i]) for i in range(evaluation.inner_folds)
        )
        splits[fold.name] = Split(tuple(inner), np.flatnonzero(is_test).astype(np.int32))
    _check_classes_everywhere(dataset, splits, mode)
    first = next(iter(splits.values()))
    unused = len(labels) - sum(
        map(len, (first.inner[0].train, first.inner[0].validation, first.test))
    )
    note = f"Left out {counted(unused, 'test row')} with a copy or group in training."
    return Splits(labels, groups, splits, notes=(note,) if unused else ())


def typical_training(splits: Splits) -> tuple[Ints, int]:
    """The rows that one model trains on, and how many models a config has."""
    searches = list(splits.by_fold.values())
    if not splits.times:
        return searches[0].inner[0].train, len(searches[0].inner)
    # Searches grow with time, and the folds of one all take as many steps as its largest.
    sizes = sorted(searches, key=lambda split: len(split.inner[-1].train))
    inner = sizes[len(sizes) // 2].inner
    return inner[-1].train, len(inner)


def _inner_parts(evaluation: Evaluation) -> int:
    return evaluation.inner_folds if evaluation.inner_folds > 1 else SINGLE_SPLIT_PARTS


def _check_given_test(dataset: Dataset, is_test: Bools) -> None:
    classes = dataset.schema.classes
    counts = np.bincount(dataset.labels[is_test], minlength=len(classes))
    if absent := [classes[label] for label in np.flatnonzero(counts == 0)]:
        raise InputError(
            f"{dataset.name}: the test set has no row of class {listed(absent)} that is neither a "
            "copy of a training row nor in its group. Add such rows, or choose another "
            "evaluation.test. If equal rows are separate cases, set 'equal_rows: separate'."
        )


def _check_classes_everywhere(dataset: Dataset, splits: dict[str, Split], mode: Mode) -> None:
    classes = dataset.schema.classes
    absent = np.zeros(len(classes), bool)
    for name, split in splits.items():
        sides = [rows for fold in split.inner for rows in (fold.train, fold.validation)]
        for rows in sides if name == FINAL_FOLD else (*sides, split.test):
            absent |= np.bincount(dataset.labels[rows], minlength=len(classes)) == 0
    if not absent.any():
        return
    problems = []
    for label in np.flatnonzero(absent)[:MOST_CLASSES_NAMED]:
        members = dataset.groups[dataset.labels == label]
        grouped = len(np.unique(members))
        size = counted(len(members), "row")
        if grouped < len(members):
            size += f" in {counted(grouped, 'group')} (by 'group' or 'equal_rows')"
        problems.append(
            f"{dataset.name}: class '{classes[label]}' of '{dataset.schema.target}' has {size}, "
            f"too few to have one in every part of a '{mode}' evaluation. Merge or remove the "
            "class, or lower evaluation.folds and evaluation.inner_folds."
        )
    if (more := int(absent.sum()) - MOST_CLASSES_NAMED) > 0:
        problems.append(f"{dataset.name}: so have {more} more classes. Is this the right target?")
    raise InputError(*problems)
