"""The words for how a method stands against another. They are the same wherever it is shown."""

from collections.abc import Iterable, Mapping

from skewtune.results.scores import Difference
from skewtune.results.wording import TIE_MARGIN, listing

MEANINGS = {
    "better": "significantly better",
    "tie": f"no significant difference, and any gap is under {100 * TIE_MARGIN:.0f} %",
    "unclear": f"no significant difference, but the gap may be over {100 * TIE_MARGIN:.0f} %",
    "worse": "significantly worse",
}
"""Best first. Only against a `reference` can a method be better."""


def standing_of(difference: Difference) -> str:
    """A key of `MEANINGS`."""
    if difference.better:
        return "better"
    return "unclear" if difference.inconclusive else "tie" if difference.tie else "worse"


def by_standing(differences: Mapping[str, Difference]) -> dict[str, list[str]]:
    """The methods' names under each word that applies to any, best first."""
    names = {w: [n for n, d in differences.items() if standing_of(d) == w] for w in MEANINGS}
    return {word: each for word, each in names.items() if each}


def counted_standings(differences: Iterable[Difference]) -> str:
    """`2 tie, 1 unclear`: of those that may be as good. Empty if there are none."""
    words = list(map(standing_of, differences))
    counts = {"ties" if words.count("tie") == 1 else "tie": "tie", "unclear": "unclear"}
    return ", ".join(f"{words.count(w)} {said}" for said, w in counts.items() if w in words)


def compared_with(name: str, differences: Mapping[str, Difference]) -> str:
    """`Compared with a: b is significantly worse.`, or nothing."""

    def clause(word: str, names: list[str]) -> str:
        are, tie = ("is", "ties") if len(names) == 1 else ("are", "tie")
        if word in ("better", "worse"):
            return f"{listing(names)} {are} {MEANINGS[word]}"
        return f"{listing(names)} {tie if word == 'tie' else f'{are} {word}'} ({MEANINGS[word]})"

    clauses = [clause(word, names) for word, names in by_standing(differences).items()]
    return f"Compared with {name}: {'; '.join(clauses)}." if clauses else ""
