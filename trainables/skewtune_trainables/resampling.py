"""imbalanced-learn's resamplers on one training fold, with a fallback for each class."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from skewtune_trainables.api import Config, Method, Resampled, Setting
from skewtune_trainables.arrays import Inputs, Ints
from skewtune_trainables.loading import cut
from skewtune_trainables.rows import Rows

Synthesiser = Literal["smote", "borderline_smote", "adasyn"]

NEIGHBOURS = Setting(
    5,
    "How many nearest neighbours of the same class SMOTE and its variants draw from.",
    at_least=1,
    at_most=100_000,
)
BORDER_NEIGHBOURS = 10
"""Borderline-SMOTE judges by this many neighbours whether a row lies on the border."""

FEWER_NEIGHBOURS = (
    "A class has too few training rows for the neighbours asked for, so all of its rows served "
    "as neighbours."
)
SINGLE_ROW = "A class has one row in a training fold, so that row was copied, not interpolated."
NO_BORDER = "Borderline-SMOTE found no row of a class on the border, so SMOTE filled that class."
NOTHING_TO_ADD = "ADASYN found no rows to add to a class, so SMOTE filled that class."
NOT_CLEANED = (
    "Cleaning after SMOTE would have dropped all rows of a class, so that class kept them."
)


def resampled(
    rows: Rows[Inputs], method: Method, config: Config, seed: int
) -> tuple[Rows[Inputs], tuple[str, ...]]:
    """A fold's training rows after the method's `resample`, and its notes."""
    if not method.resample:
        return rows, ()
    new = Resampled(*method.resample(rows.features, rows.labels, config, seed))
    known = Rows(None, new.labels) if new.sources is None else rows.with_features(None)[new.sources]
    labels = new.labels.astype(np.int64, copy=False)
    return replace(known.with_features(new.inputs), labels=labels), new.notes


def oversample(inputs: Inputs, labels: Ints, config: Config, seed: int) -> Resampled:
    """Copies rows until every class is as large as the largest.

    They are those of `RandomOverSampler`, whose time grows with the square of the classes.
    """
    counts, random = np.bincount(labels), np.random.RandomState(seed)
    by_class = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    copies = (random.choice(own, counts.max() - len(own)) for own in by_class if len(own))
    return _picked(inputs, labels, np.concatenate([np.arange(len(labels)), *copies]))


def undersample(inputs: Inputs, labels: Ints, config: Config, seed: int) -> Resampled:
    """Drops rows until every class is as small as the smallest."""
    from imblearn.under_sampling import RandomUnderSampler

    sampler = RandomUnderSampler(random_state=seed)
    sampler.fit_resample(labels[:, None], labels)
    return _picked(inputs, labels, sampler.sample_indices_)


def synthesise(
    kind: Synthesiser, inputs: Inputs, labels: Ints, config: Config, seed: int
) -> Resampled:
    """Interpolates rows for every class but the largest. They follow the given rows."""
    from scipy import sparse

    counts, neighbours = np.bincount(labels), config.neighbours
    random_state = np.random.RandomState(seed)
    parts: list[Any] = [inputs]
    sources, notes = [np.arange(len(labels))], []
    for label in np.flatnonzero((counts > 0) & (counts < counts.max())).tolist():
        rows, class_notes = _fill_class(kind, inputs, labels, label, neighbours, random_state)
        parts.append(rows)
        # imbalanced-learn does not tell which rows it started from, so the class's take turns.
        sources.append(np.resize(np.flatnonzero(labels == label), rows.shape[0]))
        notes += class_notes
    stacked = np.vstack(parts) if isinstance(inputs, np.ndarray) else sparse.vstack(parts, "csr")
    taken = np.concatenate(sources)
    return Resampled(stacked, labels[taken], tuple(dict.fromkeys(notes)), taken)


def smote_then_clean(
    cleaner: str, inputs: Inputs, labels: Ints, config: Config, seed: int
) -> Resampled:
    """`cleaner` names an undersampler of imbalanced-learn's. It works on all classes."""
    from imblearn import under_sampling

    inputs, labels, notes, sources = synthesise("smote", inputs, labels, config, seed)
    assert sources is not None
    sampler = getattr(under_sampling, cleaner)(sampling_strategy="all")
    kept = np.arange(0)
    if len(labels) > getattr(sampler, "n_neighbors", 1):
        sampler.fit_resample(inputs, labels)
        kept = sampler.sample_indices_
    lost = np.flatnonzero(~np.isin(labels, labels[kept]))
    rows = np.concatenate([kept, lost])
    notes = (*notes, NOT_CLEANED) if len(lost) else notes
    return Resampled(inputs[rows], labels[rows], notes, sources[rows])


def _fill_class(
    kind: Synthesiser,
    inputs: Inputs,
    labels: Ints,
    label: int,
    neighbours: int,
    random_state: np.random.RandomState,
) -> tuple[Inputs, list[str]]:
    """The new rows of one class. A class at a time, so that one's fallback changes no other."""
    from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE

    own = np.flatnonzero(labels == label)
    target = int(np.bincount(labels).max())
    if len(own) == 1:
        return inputs[own.repeat(target - 1)], [SINGLE_ROW]

    notes = [FEWER_NEIGHBOURS] if neighbours >= len(own) else []
    neighbours = min(neighbours, len(own) - 1)
    shared = {"sampling_strategy": {label: target}, "random_state": random_state}

    def added_by(sampler: SMOTE | BorderlineSMOTE | ADASYN) -> Inputs:
        added: Inputs = sampler.fit_resample(inputs, labels)[0][len(labels) :]
        return added

    if kind == "borderline_smote":
        judges = min(BORDER_NEIGHBOURS, len(labels) - 1)
        rows = added_by(BorderlineSMOTE(k_neighbors=neighbours, m_neighbors=judges, **shared))
        if rows.shape[0]:
            return rows, notes
        notes.append(NO_BORDER)
    elif kind == "adasyn":
        try:
            return added_by(ADASYN(n_neighbors=neighbours, **shared)), notes
        # No neighbour is of another class, or every row's share rounds to nothing.
        except (RuntimeError, ValueError):
            notes.append(NOTHING_TO_ADD)
    return added_by(SMOTE(k_neighbors=neighbours, **shared)), notes


def _picked(inputs: Inputs, labels: Ints, rows: Ints) -> Resampled:
    """By position, so that images on disk stay there."""
    return Resampled(cut(inputs, rows), labels[rows], sources=rows)
