"""Users' names and values, as they stand in messages."""

from collections.abc import Iterable

MOST_CHARACTERS = 60
MOST_LISTED = 5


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
