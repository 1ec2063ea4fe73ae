"""For each row, the columns that raise its positive probability most."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.profile import Profile, Shares
from skewtune.data.schema import InputSchema
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.encoders import Encoder
from skewtune_trainables.predictors.decided import Decided
from skewtune_trainables.predictors.reasons import Owners, effects
from skewtune_trainables.rows import MISSING_CATEGORY, UNSEEN_CATEGORY, Features

MOST_REASONS = 100
TYPICAL_ROWS = 8
"""Each costs two passes over the columns."""
NEAR_ENOUGH = 0.04
"""A profile has deciles, and a level takes the nearest."""


def checked_top(top: Any, schema: InputSchema) -> int:
    if isinstance(top, bool) or not isinstance(top, Integral) or not 1 <= int(top) <= MOST_REASONS:
        raise InputError(f"reasons: give a number from 1 to {MOST_REASONS}, not {top!r}.")
    if schema.image_shape:
        raise InputError("reasons: these are columns of a table, but this model takes images.")
    return int(top)


def reasons_table(
    model: Decided,
    schema: InputSchema,
    profile: Profile | None,
    rows: Features,
    top: int,
    prevalence: float | None = None,
) -> pd.DataFrame:
    """`reason_1`, `reason_1_effect` and so on. They are empty where no further column raises it."""
    top = checked_top(top, schema)
    typical = typical_rows(schema, profile, model.model.folds[0].encoder, rows)
    found = np.pad(effects(model, rows, typical, owners_of(schema), prevalence), ((0, 0), (0, top)))
    names = np.array([*(column.name for column in schema.columns), *[None] * top], object)
    table: dict[str, Any] = {}
    for rank, columns in enumerate(np.argsort(-found, kind="stable")[:, :top].T, 1):
        effect = found[np.arange(len(rows)), columns]
        table[f"reason_{rank}"] = pd.Series(names[columns], dtype="string").where(effect > 0)
        table[f"reason_{rank}_effect"] = np.where(effect > 0, effect, np.nan).astype(np.float32)
    return pd.DataFrame(table)


def owners_of(schema: InputSchema) -> Owners:
    types = np.array([column.type for column in schema.columns])
    numbers = np.arange(len(types)).repeat([len(column.numbers) for column in schema.columns])
    texts = np.flatnonzero(types == "text")
    terms = texts[np.array(schema.term_owners(), np.int64)]
    return Owners(numbers, np.flatnonzero(types == "category"), texts, terms)


def typical_rows(
    schema: InputSchema, profile: Profile | None, encoder: Encoder, like: Features
) -> Features:
    """Made up from the shares of each column, since an export holds no rows. Texts are empty.

    A date is the median one. So is a number, in an export that has no profile.
    """
    random, places = np.random.RandomState(0), schema.number_places()
    numbers, categories = np.tile(encoder.numbers.fill, (TYPICAL_ROWS, 1)), []
    for column in schema.columns:
        levels = (random.permutation(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS
        watched = profile.columns[column.name] if profile else ()
        known = {(each.measure, each.relation): each for each in reversed(watched)}
        if column.type == "category":
            categories.append(_categories(known.get(("category", "is")), levels))
        elif values := known.get(("value", "at most")):
            present = 1 - known["missing", "is"].shares[0]
            numbers[:, places[column.name][0]] = _numbers(values, present, levels)
    codes = np.array(categories, np.int32).reshape(-1, TYPICAL_ROWS).T
    typical = replace(like, numbers=numbers, categories=codes)
    if (counts := like.term_counts) is not None:
        empty = type(counts)((TYPICAL_ROWS, counts.shape[1]), dtype=counts.dtype)
        typical = replace(typical, term_counts=empty)
    if like.texts is not None:
        typical = replace(typical, texts=np.full(TYPICAL_ROWS, "", object))
    if encoder.embeddings:
        typical = replace(typical, embeddings=np.stack([encoder.embeddings.centre] * TYPICAL_ROWS))
    return typical


def _numbers(values: Shares, present: float, levels: Floats) -> Floats:
    nearest = np.searchsorted(values.shares, levels - NEAR_ENOUGH)
    cuts = np.array(values.cuts)[nearest.clip(max=len(values.cuts) - 1)]
    return np.where(levels <= present, cuts, np.nan)


def _categories(commonest: Shares | None, levels: Floats) -> Ints:
    if not commonest:
        return np.full(len(levels), MISSING_CATEGORY)
    codes = np.array([*commonest.cuts, UNSEEN_CATEGORY], np.int64)
    return codes[np.searchsorted(np.cumsum(commonest.shares), levels)]
