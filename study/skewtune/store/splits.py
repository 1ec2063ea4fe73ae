"""Which rows do what in each search of a data set."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from skewtune.store.files import FORMAT_VERSION
from skewtune_trainables.arrays import Ints
from skewtune_trainables.round.records import Fold

TEST = -1
UNUSED = -2
TRAIN_ONLY = -3


@dataclass(frozen=True)
class Splits:
    labels: Ints
    groups: Ints
    roles: dict[str, Ints]
    """By outer fold, `[rows]` int8: the inner fold that a row validates, or a role above."""

    def test_rows(self, fold: str) -> Ints:
        return np.flatnonzero(self.roles[fold] == TEST)

    def search_rows(self, fold: str) -> Ints:
        return np.flatnonzero(~np.isin(self.roles[fold], (TEST, UNUSED)))

    def inner_folds(self, fold: str) -> tuple[Fold, ...]:
        rows = self.search_rows(fold)
        roles = self.roles[fold][rows]
        return tuple(
            Fold(train=rows[roles != inner], validation=rows[roles == inner])
            for inner in range(int(roles.max()) + 1)
        )

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            format_version=FORMAT_VERSION,
            labels=self.labels,
            groups=self.groups,
            folds=list(self.roles),
            roles=np.stack(list(self.roles.values())),
        )
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path | io.BytesIO) -> Self:
        with np.load(path) as stored:
            roles = dict(zip(stored["folds"].tolist(), stored["roles"], strict=True))
            return cls(stored["labels"], stored["groups"], roles)
