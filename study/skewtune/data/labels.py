"""Reads the target column, and subsamples its classes."""

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.cells import MISSING, NO_LABEL, Cells, in_natural_order
from skewtune.data.numbers import is_number
from skewtune.data.schema import Conventions, LabelType
from skewtune.data.table import Table
from skewtune.data.typed import is_untyped, typed_labels
from skewtune.data.wording import counted, hint, listed, quoted
from skewtune.spec.dataset import DatasetSpec, ReadOptions
from skewtune_trainables.arrays import Bools, Ints

MANY_NUMERIC_CLASSES = 20

_ANSWERS = ("true", "false", "t", "f", "yes", "no", "y", "n")
_MAY_BE_NAMES = ("NA", "N/A", "n/a", "NULL", "null")
_LABEL_TYPES: dict[str, LabelType] = {
    "boolean": "bool",
    "integer": "int",
    "floating": "float",
    "mixed-integer-float": "float",
}
_FORMS: dict[LabelType, str] = {
    "bool": "(?i:true|false)",
    "int": r"[-+]?[0-9]+",
    "float": r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?",
}


def read_labels(
    table: Table, target: str, options: ReadOptions, conventions: Conventions, notes: list[str]
) -> tuple[tuple[str, ...], Ints]:
    """The classes, and `[rows]` positions among them, negative for a row with no label."""
    column, strips_quotes = table.cells[target], conventions.strips_quotes
    cells = Cells(column, options, strips_quotes, NO_LABEL)
    if conventions.reads_notations and (gaps := _gaps(cells)):
        cells = Cells(column, options, strips_quotes, (*NO_LABEL, *gaps))
    # A test file may have such a row too.
    if table.second_header and cells.codes[0] >= 0 and cells.counts[cells.codes[0]] <= 2:
        name = quoted(cells.texts[0].as_py())
        raise InputError(
            f"{table.place(0)} is a second header row: {name} would be a class. To take the "
            f"names from it, set 'header: {table.cells.index[0]}' and the target {name}. "
            "Or else remove it."
        )
    for code in cells.codes[column.index == table.totals_row]:
        if code >= 0 and cells.counts[code] == 1:
            raise InputError(
                f"{table.row_word} {table.totals_row} is a row of totals: "
                f"{quoted(cells.texts[code].as_py())} would be a class. Remove it."
            )
    sample = cells.texts[: limits.MOST_CLASSES].to_pylist()
    is_continuous = len(sample) > MANY_NUMERIC_CLASSES and all(map(is_number, sample))
    continuous = " It looks continuous: skewtune predicts classes, so cut it into ranges first."
    most = limits.MOST_CLASSES if table.images is None else limits.MOST_IMAGE_CLASSES
    if len(cells.texts) > most:
        raise InputError(
            f"the target {quoted(target)} has {len(cells.texts):,} classes, more than the limit of "
            f"{most:,}.{continuous if is_continuous else ' Is it the right column?'}"
        )
    classes = in_natural_order(cells.categories(notes))
    if len(classes) < 2:
        content = f"one class only, {quoted(classes[0])}" if classes else "no labels"
        raise InputError(f"the target {quoted(target)} has {content}. A study needs two classes.")
    if is_continuous and np.median(cells.counts) < 2:
        raise InputError(
            f"the target {quoted(target)} has {len(classes):,} values, most of them in one row "
            f"only.{continuous}"
        )

    codes = cells.positions(classes).astype(np.int64)
    if is_continuous:
        notes.append(f"The target {quoted(target)} has {len(classes)} values.{continuous}")
    if (score_bytes := 4 * len(codes) * len(classes)) > limits.MOST_BYTES:
        notes.append(
            f"With {len(classes):,} classes, the scores of all rows take "
            f"{score_bytes / 2**30:.1f} GiB, and training holds several copies of the validation "
            "rows' scores. To need a third of that memory, set 'evaluation: {inner_folds: 1}'."
        )
    if len(unlabelled := np.flatnonzero(codes < 0)):
        notes.append(
            f"Left out {counted(len(unlabelled), 'row')} with no label "
            f"(first in {table.place(unlabelled[0])})."
        )
    if doubtful := [name for name in classes if name in MISSING]:
        notes.append(
            f"{listed(doubtful)} is read as a class. If it stands for a missing label, list it "
            "under 'missing'."
        )
    return classes, codes


def _gaps(cells: Cells) -> list[str]:
    """`NA` and its like are no label beside numbers or answers. Beside names they may be one."""
    texts = cells.texts[: limits.MOST_CLASSES].to_pylist()
    gaps = [text for text in texts if text in MISSING or text == "\\N"]
    others = [text for text in texts if text not in gaps]
    if len(others) > 1 and all(is_number(text) or text.lower() in _ANSWERS for text in others):
        return gaps
    return [text for text in gaps if text not in _MAY_BE_NAMES]


def label_type(table: Table, target: str, classes: tuple[str, ...], spec: DatasetSpec) -> LabelType:
    """That of the target column or, where a file has no types, the one that pandas would read."""
    column, spelled = table.cells[target], pd.Series(classes)
    if not is_untyped(table, spec.path):
        own = column if table.is_test is None else column[~table.is_test]
        found = _LABEL_TYPES.get(pd.api.types.infer_dtype(own.dropna().unique().tolist()), "text")
    else:
        found = next((k for k, form in _FORMS.items() if spelled.str.fullmatch(form).all()), "text")
    try:
        return found if len(set(typed_labels(classes, found))) == len(classes) else "text"
    except (ValueError, OverflowError):
        return "text"


def subsample(
    classes: tuple[str, ...],
    labels: Ints,
    is_test: Bools | None,
    spec: DatasetSpec,
    rare_class: str | None,
) -> Ints:
    """Labelled rows, in order. The same on every run, and a smaller sample is part of a larger."""
    is_test = np.zeros(len(labels), bool) if is_test is None else is_test
    sides = [(labels >= 0) & ~is_test, (labels >= 0) & is_test]
    counts = [np.bincount(labels[side], minlength=len(classes)) for side in sides]
    wanted = [_with_row_counts(counts[0], classes, spec.rows_per_class), counts[1].copy()]
    if spec.imbalance is not None:
        wanted[0] = _long_tail(wanted[0], classes, spec.imbalance)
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

    kept = labels >= 0
    for side, has, keeps in zip(sides, counts, wanted, strict=True):
        for label in np.flatnonzero(keeps < has):
            rows = np.flatnonzero(side & (labels == label))
            # RandomState gives the same numbers in every version of NumPy; Generator may not.
            kept[np.random.RandomState(label).permutation(rows)[keeps[label] :]] = False
    return np.flatnonzero(kept)


def _long_tail(counts: Ints, classes: tuple[str, ...], ratio: float) -> Ints:
    """The profile of Cui et al. (2019), from as many rows in the first class as all can follow."""
    shares = np.array([(1 / ratio) ** (at / (len(counts) - 1)) for at in range(len(counts))])
    heads = np.ceil((counts + 1) / shares) - 1
    wanted: Ints = np.minimum(heads.min() * shares, counts).astype(np.int64)
    if not wanted[-1]:
        scarcest = int(heads.argmin())
        raise InputError(
            f"imbalance: {ratio:g} would leave no training row of the last class, "
            f"{quoted(classes[-1])}, since {quoted(classes[scarcest])} has only "
            f"{counted(int(counts[scarcest]), 'row')}. Lower it, or set 'rows_per_class'."
        )
    return wanted


def _with_row_counts(counts: Ints, classes: tuple[str, ...], asked: dict[str, int]) -> Ints:
    wanted, problems = counts.copy(), []
    for name, rows in asked.items():
        if name not in classes:
            problems.append(
                f"rows_per_class: there is no class {quoted(name)}. {hint(name, classes)}"
            )
        elif rows > (has := counts[classes.index(name)]):
            problems.append(f"rows_per_class: class {quoted(name)} has {has:,} rows, not {rows:,}.")
        else:
            wanted[classes.index(name)] = rows
    if problems:
        raise InputError(*problems)
    return wanted
