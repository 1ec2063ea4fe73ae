"""Leaves out rows, to make a data set as imbalanced as was asked."""

import numpy as np

from skewtune.data.labels import Labels
from skewtune.data.wording import printable, quoted
from skewtune.errors import InputError, spelling_hint
from skewtune.spec.dataset import DatasetSpec
from skewtune_trainables.arrays import Bools, Ints


def kept_rows(
    labels: Labels, is_test: Bools | None, spec: DatasetSpec, rare_class: str | None
) -> Ints:
    """Labelled rows, in order. The same on every run, and a thinner set is part of a fuller."""
    codes, classes = labels.codes, labels.classes
    is_test = np.zeros(len(codes), bool) if is_test is None else is_test
    sides = [(codes >= 0) & ~is_test, (codes >= 0) & is_test]
    counts = [np.bincount(codes[side], minlength=len(classes)) for side in sides]
    wanted = [_with_row_counts(counts[0], classes, spec.rows_per_class), counts[1].copy()]
    if spec.rare_share is not None:
        last_rarest = len(classes) - 1 - int(np.argmin(wanted[0][::-1]))
        rare = classes.index(rare_class) if rare_class else last_rarest
        largest = [int(np.delete(keeps, rare).max()) for keeps in wanted]
        if round(spec.rare_share * largest[0]) > wanted[0][rare]:
            raise InputError(
                f"rare_share: class {quoted(classes[rare])} is already rarer than that, with "
                f"{wanted[0][rare]:,} rows to the largest class's {largest[0]:,}."
            )
        for keeps, most in zip(wanted, largest, strict=True):
            keeps[rare] = min(keeps[rare], max(1, round(spec.rare_share * most)))

    kept = codes >= 0
    for side, has, keeps in zip(sides, counts, wanted, strict=True):
        for label in np.flatnonzero(keeps < has):
            rows = np.flatnonzero(side & (codes == label))
            # NumPy promises that RandomState's numbers never change, and Generator's may.
            kept[np.random.RandomState(label).permutation(rows)[keeps[label] :]] = False
    return np.flatnonzero(kept)


def _with_row_counts(counts: Ints, classes: tuple[str, ...], asked: dict[str, int]) -> Ints:
    wanted, problems = counts.copy(), []
    for name, rows in asked.items():
        if name not in classes:
            hint = printable(spelling_hint(name, classes))
            problems.append(f"rows_per_class: there is no class {quoted(name)}. {hint}")
        elif rows > (has := counts[classes.index(name)]):
            problems.append(f"rows_per_class: class {quoted(name)} has {has:,} rows, not {rows:,}.")
        else:
            wanted[classes.index(name)] = rows
    if problems:
        raise InputError(*problems)
    return wanted
