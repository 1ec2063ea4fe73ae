"""Errors that are meant for the user's eyes, and so are shown with no traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 15


class SkewtuneError(Exception):
    """The base of every error that skewtune raises on purpose. Its text names the cause.

    Example:
        >>> try:
        ...     skewtune.run("claims.csv", target="frad")
        ... except skewtune.SkewtuneError as error:
        ...     print(error)
    """


class InputError(SkewtuneError):
    """Something that the user gave is wrong. It names all causes that were found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def system_cause(error: OSError) -> str:
    """A sentence in place of `[Errno 28]`."""
    where = f" {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full, so{where or ' a file'} cannot be written. Free some space."
    return f"Cannot use{where}: {error.strerror}." if where and error.strerror else str(error)


def spelling_hint(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {name.casefold(): name for name in known}
    if nearest := get_close_matches(word.casefold()[:200], by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    names = list(by_folded.values())
    more = ", ..." if len(names) > MOST_NAMES_LISTED else "."
    return f"Choose from: {', '.join(names[:MOST_NAMES_LISTED])}{more}"
