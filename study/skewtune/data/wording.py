"""Messages about users' data: how its names and values stand in them, and what they are about."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from skewtune.common.errors import InputError, spelling_hint

MOST_CHARACTERS = 60
MOST_LISTED = 5
LEAK = "Gives the label away"
"""Starts the note on a suspected leak. Stored studies hold it, and reports look for it."""


def quoted(value: object) -> str:
    """On one line, and with no control character that a terminal would obey."""
    text = str(value)
    text = text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}..."
    return f"'{printable(text)}'"


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listed(values: Iterable[object]) -> str:
    items = list(values)
    more = f" and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    return ", ".join(map(quoted, items[:MOST_LISTED])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def hint(word: str, known: Iterable[str], or_list: bool = True) -> str:
    """Offers the nearest known name, or else lists them."""
    sentence = printable(spelling_hint(word, known))
    return sentence if or_list or sentence.endswith("?") else ""


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    """Goes on after the block, if it raises an InputError."""
    try:
        yield
    except InputError as error:
        problems += error.problems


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
