"""Splits that keep groups whole and classes even."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skewtune.common.errors import InputError
from skewtune.data.dataset import Dataset
from skewtune.data.groups import are_all_equal
from skewtune.data.wording import counted, listed
from skewtune.planning.stratifying import members_of, stratified_parts
from skewtune.planning.time_splitting import TimeSplitter
from skewtune.results.parts import can_bootstrap
from skewtune.results.wording import ENOUGH_CASES
from skewtune.spec.study import Evaluation, Mode
from skewtune.store.manifest import FINAL_FOLD, OuterFold
from skewtune.store.splits import Split, Splits
from skewtune_trainables.arrays import Bools, Ints
from skewtune_trainables.round.records import Fold

MOST_NESTED_ROWS = 20_000
SINGLE_SPLIT_PARTS = 3
MOST_CLASSES_NAMED = 10


def settled_splits(
    dataset: Dataset, evaluation: Evaluation, seed: int, races: bool
) -> tuple[Mode, Splits]:
    """A race has no time for searches that only give a test score, if it can do without."""
    if races and evaluation.test == "auto" and dataset.given_test is None:
        with suppress(InputError):
            return "bootstrap", make_splits(dataset, "bootstrap", evaluation, seed)
    mode = evaluation_mode(dataset, evaluation)
    return mode, make_splits(dataset, mode, evaluation, seed)


def evaluation_mode(dataset: Dataset, evaluation: Evaluation) -> Mode:
    if evaluation.test == "given" and dataset.given_test is None:
        raise InputError(
            f"{dataset.name}: evaluation.test is 'given', but the data has no test set. "
            "Name one with 'test_path' or 'split'."
        )
    if evaluation.test != "auto":
        return evaluation.test
    if dataset.given_test is not None:
        return "given"
    if dataset.given_validation is not None:
        return "none"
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
    per_repeat = {"nested": evaluation.folds, "holdout": 1, "given": 1}.get(mode, 0)
    tested = tuple(
        OuterFold(name=f"r{repeat + 1}f{fold + 1}", repeat=repeat)
        for repeat in range(evaluation.repeats)
        for fold in range(per_repeat)
    )
    final = OuterFold(name=FINAL_FOLD, repeat=None)
    return (
        (*tested, final)
        if mode in ("nested", "bootstrap", "none") or (by_time and mode == "holdout")
        else tested
    )


def make_splits(dataset: Dataset, mode: Mode, evaluation: Evaluation, seed: int) -> Splits:
    by_time = dataset.times is not None
    if (by_time or dataset.groups.max() == 0) and are_all_equal(dataset.features):
        raise InputError(
            f"{dataset.name}: every column to predict from is constant, so nothing tells the "
            "classes apart. Is this the right file, and does 'drop' leave out too much?"
        )
    if mode == "bootstrap" and evaluation.repeats > 1:
        raise InputError("evaluation.repeats: 'bootstrap' has one search, so it cannot repeat.")
    splits = (
        TimeSplitter(dataset, evaluation).splits(mode, outer_folds(mode, evaluation, True))
        if by_time
        else _random_splits(dataset, mode, evaluation, seed)
    )
    if mode == "bootstrap" and not can_bootstrap(splits):
        raise InputError(
            f"{dataset.name}: a 'bootstrap' evaluation needs validation rows of each class in two "
            "folds or periods. Merge rare classes, or choose another evaluation.test."
        )
    return replace(splits, notes=(*splits.notes, *_own_split_notes(dataset, mode, splits)))


def training_counts(dataset: Dataset, mode: Mode) -> dict[str, int]:
    """By class, the rows outside a given test set."""
    if mode != "given" or dataset.given_test is None:
        return dataset.class_counts
    classes = dataset.schema.classes
    counts = np.bincount(dataset.labels[~dataset.given_test], minlength=len(classes))
    return dict(zip(classes, counts.tolist(), strict=True))


def _random_splits(dataset: Dataset, mode: Mode, evaluation: Evaluation, seed: int) -> Splits:
    labels, groups = dataset.labels, dataset.groups
    splits: dict[str, Split] = {}
    outer_parts: dict[int, Ints] = {}
    unused = 0
    for position, fold in enumerate(outer_folds(mode, evaluation)):
        held_out = is_test = np.zeros(len(labels), bool)
        if fold.repeat is not None and mode == "given" and dataset.given_test is not None:
            held_out = dataset.given_test
            is_test = held_out & ~np.isin(groups, groups[~held_out])
            unused = int((held_out & ~is_test).sum())
            _check_given(dataset, "test", is_test)
        elif fold.repeat is not None:
            if fold.repeat not in outer_parts:
                rng = np.random.default_rng([seed, 0, fold.repeat])
                outer_parts[fold.repeat] = stratified_parts(labels, groups, evaluation.folds, rng)
            part = position % evaluation.folds if mode == "nested" else 0
            held_out = is_test = outer_parts[fold.repeat] == part
        rows = np.flatnonzero(~held_out).astype(np.int32)
        if dataset.given_validation is not None and mode not in ("nested", "holdout"):
            inner = [_given_fold(dataset, rows, dataset.given_validation[rows])]
        else:
            rng = np.random.default_rng([seed, 1, *fold.name.encode()])
            inner = _inner_folds(dataset, rows, evaluation, rng)
        inner += [Fold(rows, rows[:0])] if evaluation.refit else []
        splits[fold.name] = Split(tuple(inner), np.flatnonzero(is_test).astype(np.int32))
    _check_classes_everywhere(dataset, splits, mode, evaluation.refit)
    note = (
        f"Left out {counted(unused, 'test row')} with a copy or a member of the same group among "
        "the training rows."
    )
    return Splits(labels, groups, splits, notes=(note,) if unused else ())


def _inner_folds(
    dataset: Dataset, rows: Ints, evaluation: Evaluation, rng: np.random.Generator
) -> list[Fold]:
    labels, groups = dataset.labels[rows], dataset.groups[rows]
    part_of = stratified_parts(labels, groups, _inner_parts(evaluation), rng)
    if evaluation.inner_folds == 1:  # A class of two rows may have missed the part that validates.
        classes, firsts = np.unique(labels, return_index=True)
        part_of[np.isin(groups, groups[firsts[~np.isin(classes, labels[part_of == 0])]])] = 0
    return [Fold(rows[part_of != i], rows[part_of == i]) for i in range(evaluation.inner_folds)]


def _given_fold(dataset: Dataset, rows: Ints, validates: Bools) -> Fold:
    train, validation = rows[~validates], rows[validates]
    validation = validation[~np.isin(dataset.groups[validation], dataset.groups[train])]
    _check_given(dataset, "validation", validation)
    if absent := _absent(dataset, train):
        raise InputError(f"{dataset.name}: split: no row of class {listed(absent)} is 'train'.")
    return Fold(train, validation)


def _own_split_notes(dataset: Dataset, mode: Mode, splits: Splits) -> Iterator[str]:
    """What became of the parts that a `split` column names."""
    if not dataset.schema.roles.split:
        if dataset.given_test is not None and mode in ("nested", "holdout"):
            yield (
                f"'evaluation.test: {mode}' makes new splits of all rows, including those of the "
                "test set."
            )
        return
    if mode in ("nested", "holdout"):
        yield f"'evaluation.test: {mode}' makes new splits of all rows, so 'split' is not used."
        return
    if mode != "given" and dataset.given_test is not None:
        yield f"With 'evaluation.test: {mode}', the test rows of 'split' are trained on."
    if dataset.given_validation is None:
        return
    used = len(splits.validation_rows(next(iter(splits.by_fold))))
    yield f"Configs are compared on the {counted(used, 'validation row')} of 'split', as one fold."
    if unused := int(dataset.given_validation.sum()) - used:
        yield (
            f"Left out {counted(unused, 'validation row')} with a copy or a member of the same "
            "group among the training rows."
        )
    if dataset.given_test is None and mode == "none":
        yield "'split' has no test rows, so there is no test score. Mark some rows as 'test'."


def typical_training(splits: Splits) -> tuple[Ints, int]:
    """The rows that one model trains on, and how many models a config has."""
    searches = list(splits.by_fold.values())
    if not splits.times:
        inner = searches[0].inner
        return inner[-1 if inner[-1].is_refit else 0].train, len(inner)
    # Searches grow with time, and the folds of one all take as many steps as its largest.
    sizes = sorted(searches, key=lambda split: len(split.inner[-1].train))
    inner = sizes[len(sizes) // 2].inner
    return inner[-1].train, len(inner)


def _inner_parts(evaluation: Evaluation) -> int:
    return evaluation.inner_folds if evaluation.inner_folds > 1 else SINGLE_SPLIT_PARTS


def _absent(dataset: Dataset, rows: Ints | Bools) -> list[str]:
    classes = dataset.schema.classes
    counts = np.bincount(dataset.labels[rows], minlength=len(classes))
    return [classes[label] for label in np.flatnonzero(counts == 0)]


def _check_given(dataset: Dataset, role: str, rows: Ints | Bools) -> None:
    if absent := _absent(dataset, rows):
        raise InputError(
            f"{dataset.name}: the {role} set has no row of class {listed(absent)} left, once "
            "copies of training rows and members of their groups are removed. Add new rows, or "
            "choose another evaluation.test. If equal rows are separate cases, set 'equal_rows: "
            "separate'."
        )


def _check_classes_everywhere(
    dataset: Dataset, splits: dict[str, Split], mode: Mode, refits: bool
) -> None:
    """With no outer folds, a class need validate in one fold only: long tails end in pairs."""
    classes = dataset.schema.classes
    absent = np.zeros(len(classes), bool)
    for name, split in splits.items():
        validated = [fold.validation for fold in split.inner[: len(split.inner) - refits]]
        pools = mode in ("given", "bootstrap") and all(map(len, validated))
        sides = [fold.train for fold in split.inner]
        sides += [np.concatenate(validated)] if pools else validated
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
        problems.append(
            f"{dataset.name}: {more} more classes have too few rows. Is this the right target?"
        )
    raise InputError(*problems)
