"""A search's name. Workers need it, and nothing else of the manifest."""

from typing import NamedTuple


class Search(NamedTuple):
    dataset: str
    method: str
    fold: str
