"""Gathers what is wrong with a data set into one error."""

from collections.abc import Iterator
from contextlib import contextmanager

from skewtune.data.wording import printable
from skewtune.errors import InputError


class Problems:
    def __init__(self) -> None:
        self.found: list[str] = []

    @contextmanager
    def collected(self) -> Iterator[None]:
        """Goes on after the block, if it raises an InputError."""
        try:
            yield
        except InputError as error:
            self.found += error.problems

    def error(self) -> InputError:
        return InputError(*self.found)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Starts each problem that the block raises with its subject."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{printable(subject)}: {p}" for p in error.problems)) from None
    except MemoryError:
        raise InputError(
            f"{printable(subject)}: it does not fit in the memory at hand. Use a sample of it."
        ) from None
