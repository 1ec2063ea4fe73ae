"""A user's torch Dataset of (inputs, label), or a pair of them for training and testing."""

import sys
import threading
import uuid
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skewtune.common.errors import InputError
from skewtune.data import limits
from skewtune.data.formats import transforms
from skewtune.data.formats.arrays import from_memory, has_channels_last, labelled
from skewtune.data.formats.scanning import BadImageError, scanned
from skewtune.data.table import Table, with_test_rows
from skewtune.data.wording import about, counted, printable
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.loading import LazyArray
from skewtune_trainables.own_code import CodeError, blamed, describe, load, located

SAMPLED_ITEMS = 8
UNSEEDED = (
    "its items change from one reading to the next, whatever the seed. Let its transforms draw "
    "from the default generator of torch, NumPy or Python, as torchvision's do. Or leave the "
    "random ones out, and set 'augment: crop_flip' or 'augment: my_code:augment' in params."
)
RANDOM_VECTORS = (
    "its items change from one reading to the next, but vectors are read only once. Leave its "
    "random transforms out, and set 'augment: my_code:augment' in params."
)

_ONE_AT_A_TIME = threading.Lock()
"""A DataLoader's workers are processes, so a Dataset need not be safe for threads."""


def read_dataset(name: str) -> Table:
    """`name` is the `module:name` of a Dataset or a pair, or of a function that gives either."""
    try:
        # What a user's code prints must not get into a command's JSON.
        with redirect_stdout(sys.stderr):
            reading = uuid.uuid4().hex
            train, *others = (_Items(name, reading, at) for at in range(len(_made(name, reading))))
            if not others:
                return _table(train)
            first = train.inputs(0)
            with about("the test Dataset"):
                _check_alike(others[0].inputs(0), first)
                tested = _table(others[0])
            return with_test_rows(_table(train), tested)
    except CodeError as error:
        raise InputError(f"dataset: {error}") from None


def _check_alike(tested: NDArray[Any], trained: NDArray[Any]) -> None:
    if tested.shape != trained.shape or (tested.ndim > 1 and tested.dtype != trained.dtype):
        raise InputError(
            f"its inputs have another shape or type than the training Dataset's: {_form(tested)}, "
            f"and not {_form(trained)}."
        )


@dataclass(frozen=True, eq=False)
class _Items:
    """Reads items by their positions. Each process that does makes the Dataset for itself."""

    name: str
    reading: str
    """Tells this Dataset from one that was made before the code was edited."""
    side: int
    first: NDArray[Any] | None = None
    """The inputs of the first item. All have its shape and type."""
    sample: Floats | None = None
    """As `sampled` gave it when the study was planned."""
    labels: list[Any] | None = None
    """While the study is planned, it takes the label of each item that is read."""
    is_random: bool = False
    """Whether reading draws from the default generators. Each row is then seeded by its number."""
    redraws: bool = False
    """Whether each row's seed is drawn anew instead, as training wants it."""

    @property
    def dataset(self) -> Any:
        sides = _made(self.name, self.reading)
        is_plain = self.is_random and not self.redraws and self.side == 0
        return (is_plain and _plain(self.name, self.reading)) or sides[self.side]

    def __call__(self, rows: Ints) -> NDArray[Any]:
        assert self.first is not None
        inputs, problems = np.empty((len(rows), *self.first.shape), self.first.dtype), list[str]()
        with _ONE_AT_A_TIME:
            _check_unchanged(self)
            for at, row in enumerate(rows.tolist()):
                try:
                    inputs[at] = self.inputs(row)
                except BadImageError as error:
                    problems += error.problems
        if problems:
            raise BadImageError(*problems)
        return inputs

    def inputs(self, row: int) -> NDArray[Any]:
        """`[values]`, or `[channels, height, width]` of uint8 or float32."""
        dataset = self.dataset
        try:
            with transforms.seeded_for(row, self.redraws) if self.is_random else nullcontext():
                item = dataset[row]
        except Exception as error:  # A user's Dataset can raise anything.
            raise BadImageError(f"item {row} cannot be read: {describe(error)}") from None
        given, label = item[:2] if isinstance(item, tuple | list) and item[1:] else (item, None)
        inputs = _as_inputs(given, row)
        if (first := self.first) is not None and _form(inputs) != _form(first):
            raise InputError(
                f"item {row} is {_form(inputs)}, and item 0 is {_form(first)}. All must be alike: "
                "resize them in the Dataset."
            )
        if self.labels is not None:
            self.labels[row] = _as_label(label, row)
        return inputs

    def sampled(self) -> Floats:
        """Its length, and some values of a few items."""
        rows = np.linspace(0, len(self.dataset) - 1, SAMPLED_ITEMS).astype(int).tolist()
        items = (self.inputs(row).ravel() for row in rows)
        values = [each[:: 1 + len(each) // 100] for each in items]
        return np.concatenate([[len(self.dataset)], *values], dtype=np.float64)


def _table(items: _Items) -> Table:
    count = len(items.dataset)
    limits.check_shape(rows=count)
    items = replace(items, first=(first := items.inputs(0)))
    items = replace(items, is_random=first.ndim > 1 and transforms.draws_numbers(items.sampled))
    redraw = replace(items, redraws=True) if items.is_random else None
    for each in filter(None, (items, redraw)):
        _check_repeats(each, is_image=first.ndim > 1)
    labels: list[Any] = [None] * count
    reader, positions = replace(items, labels=labels), np.arange(count)
    lazy = LazyArray(reader, positions, first.shape, first.dtype, redraw=redraw)
    if first.ndim == 1:
        limits.check_shape(count, first.size)
        table = from_memory(np.asarray(lazy))
    else:
        if isinstance(images := scanned(lazy), LazyArray):
            images = replace(images, read=replace(items, sample=items.sampled()))
        table = Table(pd.DataFrame(index=pd.RangeIndex(1, count + 1)), images=images)
    if redraw:
        table = replace(table, notes=(_random_note(items),))
    return _with_labels(table, labels, getattr(items.dataset, "targets", None))


def _check_repeats(items: _Items, is_image: bool) -> None:
    """Seeds must settle every item. Vectors are read only once, so they cannot be random at all."""
    readings = []
    for seed in (0, 0 if is_image else 1):
        with transforms.seeded_for(seed):
            readings.append(items.sampled())
    if not np.array_equal(readings[0], readings[1], equal_nan=True):
        raise InputError(UNSEEDED if is_image else RANDOM_VECTORS)


def _random_note(items: _Items) -> str:
    if items.side:
        return (
            "Its transforms are random, so each test image is transformed once, with a fixed seed."
        )
    others = (
        "get the test Dataset's 'transform'"
        if _plain(items.name, items.reading)
        else "get each image transformed once, with a fixed seed. To give them untransformed "
        "images, remove the random transforms and set 'augment'"
    )
    return (
        "Its random transforms are drawn anew whenever a network reads a training batch. "
        f"Validation, and methods that hold all images, such as gamo, {others}."
    )


def _with_labels(table: Table, labels: list[Any], targets: Any) -> Table:
    """`targets` knows nothing of a `target_transform`, so an item's own label comes first."""
    if targets is None or not hasattr(targets, "__len__") or len(targets) != len(labels):
        if None in labels:
            raise InputError(
                f"item {labels.index(None)} has no label. Each item should be (tensor, label), "
                "or the Dataset should have 'targets'."
            )
        return labelled(table, labels)
    stated = [_as_label(each, row) for row, each in enumerate(targets)]
    labels = [other if own is None else own for own, other in zip(labels, stated, strict=True)]
    if differing := sum(own != other for own, other in zip(labels, stated, strict=True)):
        note = (
            f"Its 'targets' disagree with {counted(differing, 'item')}. Each item's label is used."
        )
        table = replace(table, notes=(*table.notes, note))
    return labelled(table, labels)


@lru_cache(maxsize=4)
def _made(name: str, reading: str) -> tuple[Any, ...]:
    made = load(name)
    if isinstance(made, type) or (callable(made) and not _is_dataset(made)):
        with blamed(name):
            made = made()
    is_pair = isinstance(made, tuple | list) and len(made) == 2 and all(map(_is_dataset, made))
    sides = tuple(made) if is_pair else (made,)
    if not all(map(_is_dataset, sides)):
        raise CodeError(
            f"{located(name)} should give a torch Dataset that has a length, or a (train, test) "
            f"pair of them, not a {type(made).__name__}."
        )
    if not all(map(len, sides)):
        raise CodeError(f"{located(name)} gives a Dataset with no items.")
    return sides


@lru_cache(maxsize=4)
def _plain(name: str, reading: str) -> Any:
    """The training Dataset under the test one's transform, or None if that cannot be made."""
    train, *test = _made(name, reading)
    return transforms.transformed_as(train, *test) if test else None


@lru_cache(maxsize=8)
def _check_unchanged(items: _Items) -> None:
    if items.sample is None:
        return
    now = items.sampled()
    if now.shape != items.sample.shape or now[0] != items.sample[0] or not _near(now, items.sample):
        raise InputError(
            f"{located(items.name)} gives other items here than when the study was planned. It "
            "must give the same in every process: seed what is random, such as random_split."
        )


def _near(values: Floats, others: Floats) -> bool:
    """Machines may decode and round a little differently."""
    return bool(np.abs(values - others)[1:].max() <= 0.02 * np.abs(others[1:]).max())


def _is_dataset(thing: Any) -> bool:
    is_indexed = hasattr(thing, "__len__") and hasattr(thing, "__getitem__")
    return is_indexed and not (isinstance(thing, tuple | str | dict) or hasattr(thing, "shape"))


def _as_inputs(given: Any, row: int) -> NDArray[Any]:
    try:
        inputs = np.asarray(given.numpy(force=True) if hasattr(given, "detach") else given)
    except (TypeError, ValueError):
        inputs = np.array(None)
    if inputs.dtype.kind not in "biuf" or not 1 <= inputs.ndim <= 3 or not inputs.size:
        what = type(given).__name__ if inputs.dtype == object else _form(inputs)
        raise InputError(
            f"item {row} should be (tensor, label), with an image or a vector of numbers. "
            f"Its first part is: {printable(what)}."
        )
    if inputs.ndim == 1:
        return inputs
    if inputs.ndim == 2:
        inputs = inputs[None]
    elif has_channels_last(inputs.shape):
        inputs = inputs.transpose(2, 0, 1)
    if inputs.dtype == np.uint8:
        return inputs
    with np.errstate(over="ignore"):
        inputs = inputs.astype(np.float32, copy=False)
    if not np.isfinite(inputs).all():
        raise BadImageError(f"item {row} has pixels that are NaN or infinite.")
    return inputs


def _as_label(label: Any, row: int) -> Any:
    if (array := np.asarray(label)).size != 1:
        raise InputError(
            f"the label of item {row} has the shape {array.shape}. It should be one class: a "
            "number or a name."
        )
    return array.item()


def _form(inputs: NDArray[Any]) -> str:
    return f"{inputs.dtype} of shape {inputs.shape}"
