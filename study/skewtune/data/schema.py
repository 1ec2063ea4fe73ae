"""What is known of a data set's columns and classes. Studies and exports store it."""

from typing import Literal

from pydantic import BaseModel

Mark = Literal[".", ","]

RULES = 2
"""The version of the rules by which cells are read. What was stored keeps its own.

Under 1, single quotes are part of a cell, a placeholder such as `na` counts as a word, and terms
are scikit-learn's words in every script.
"""


class Column(BaseModel, frozen=True):
    name: str
    type: Literal["number", "category", "text"]
    categories: tuple[str, ...] = ()
    """Sorted. `Features.categories` holds positions in this."""
    missing_share: float = 0.0
    decimal: Mark | None = None
    """The decimal mark of numbers that were text, where the file or the study showed one."""
    marks: tuple[Mark, ...] = ()
    """Those that stood in its numbers: `decimal`, and the other if that grouped thousands."""


class InputSchema(BaseModel, frozen=True):
    """All that it takes to read new rows as the training rows were read."""

    columns: tuple[Column, ...]
    """The inputs, in the file's order. Images have one, `pixels`, of type `number`."""
    terms: tuple[str, ...] = ()
    """Sorted names of the columns of `Features.term_counts`."""
    image_shape: tuple[int, int, int] | None = None
    """Channels, height and width."""
    rules: int = 1


class Schema(InputSchema, frozen=True):
    target: str
    classes: tuple[str, ...]
    """As the user spelled them. A label is a position in this."""
