"""Notes on cells that were not read as they stand. They add up over the parts of a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from skewtune.data.wording import MOST_LISTED, counted, listed, quoted

MOST_SPELLINGS = 10_000

UNSEEN = "has {cells} with categories that were absent or too rare in training: {spellings}."
NO_DATES = "holds dates, except for {cells} read as missing: {spellings} (first in {place})."
OPEN_ENDS = "has {spellings} in {cells}, read as a placeholder for a missing date."
NO_NUMBERS = (
    "holds numbers, except for {cells} read as missing: {spellings} (first in {place}). If the "
    "column holds categories, say so under 'types'."
)
INFINITE = "has {infinite_values}, read as missing."


@dataclass
class _Found:
    place: str
    count: int = 0
    spellings: dict[str, None] = field(default_factory=dict)


class OddCells:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], _Found] = {}

    def add(
        self, name: str, wording: str, count: int, spellings: Iterable[str] = (), place: str = ""
    ) -> str:
        """Gives the note on all such cells of the column so far."""
        found = self._found.setdefault((name, wording), _Found(place))
        found.count += count
        new = (text for text in spellings if text not in found.spellings)
        found.spellings |= dict.fromkeys(islice(new, MOST_SPELLINGS - len(found.spellings)))
        return self._note(name, wording)

    def notes(self) -> list[str]:
        return [self._note(*key) for key in self._found]

    def _note(self, name: str, wording: str) -> str:
        found = self._found[name, wording]
        spellings = listed(found.spellings)
        if len(found.spellings) == MOST_SPELLINGS:
            spellings = f"{listed(islice(found.spellings, MOST_LISTED))} and thousands more"
        return f"Column {quoted(name)} " + wording.format(
            cells=counted(found.count, "cell"),
            infinite_values=counted(found.count, "infinite value"),
            spellings=spellings,
            place=found.place,
        )
