"""What is known of a data set's columns and classes. Studies and exports store it."""

from typing import Literal

from pydantic import BaseModel


class Column(BaseModel, frozen=True):
    name: str
    type: Literal["number", "category", "text"]
    categories: tuple[str, ...] = ()
    """Sorted. `Features.categories` holds positions in this."""
    missing_share: float = 0.0


class InputSchema(BaseModel, frozen=True):
    """All that it takes to read new rows as the training rows were read."""

    columns: tuple[Column, ...]
    """The inputs, in the file's order. Images have one, `pixels`, of type `number`."""
    terms: tuple[str, ...] = ()
    """Sorted names of the columns of `Features.term_counts`."""
    image_shape: tuple[int, int, int] | None = None
    """Channels, height and width."""


class Schema(InputSchema, frozen=True):
    target: str
    classes: tuple[str, ...]
    """As the user spelled them. A label is a position in this."""
