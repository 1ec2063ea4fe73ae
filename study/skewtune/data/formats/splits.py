"""Folders and files whose names say that they hold the training, validation or test rows."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from skewtune.data.wording import listed
from skewtune_trainables.arrays import Bools

_SPELLINGS = {
    "train": "train|training|trn",
    "validation": "val|valid|validate|validation|validating|dev|eval|evaluation",
    "test": "test|testing|tst|holdout",
}


def split_named(name: str) -> str | None:
    """Of such as `Train`, `test_set`, `seg_test` and `val2017`."""
    words = re.findall("[a-z]+", name.casefold())
    found = [
        split
        for split, spellings in _SPELLINGS.items()
        if any(re.fullmatch(f"({spellings})(s|set|data|images)?", word) for word in words)
    ]
    return found[0] if found else None


def given_test(names: Sequence[str], validation_can_test: bool, notes: list[str]) -> Bools | None:
    """`names` has each row's folder or file. Validation rows are the test set if there is none."""
    splits = {name: split_named(name) for name in dict.fromkeys(names)}

    def named(*wanted: str) -> Collection[str]:
        return [name for name, split in splits.items() if split in wanted]

    tested = named("test") or (named("validation") if validation_can_test else ())
    if not named("train"):
        tested = ()
    searched = [name for name in named("train", "validation") if name not in tested]
    if tested:
        notes.append(f"The test set is {listed(tested)}, which is never trained on.")
    if searched:
        notes.append(f"Training and validation rows are drawn from {listed(searched)}.")
    return np.array([name in tested for name in names]) if tested else None
