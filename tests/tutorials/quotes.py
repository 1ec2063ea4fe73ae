"""Whether quoted output is what a command printed, given that processors round differently."""

import re
from difflib import SequenceMatcher
from itertools import combinations, permutations

SCORE_TOLERANCE = 0.05
RELATIVE_TOLERANCE = 0.2
COUNT_TOLERANCE = 3

_DURATION = re.compile(r"\b\d[\d,.]* (?:s|min|h|seconds?|minutes?)\b")
_ADVICE_BY_THE_CLOCK = re.compile(r"If time matters, .*? against [\d,.]+ s\.")
_STUDY_ID = re.compile(r"-[0-9a-f]{10}\b")
_NUMBER = r"[-+]?\d+(?:,\d{3}\b)*(?:\.\d+)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"({_NUMBER})|([^\W\d]\w*)")
_SCORED_ROW = re.compile(r"^ *([a-z]\S*) +(0\.\d+)\b", re.MULTILINE)


def mismatches(quote, output, page):
    """A message for each paragraph of the quote that the output lacks."""
    ties = _near_ties(page)
    if not quote.strip():
        return [f"A quote is empty. The command printed:\n{output}"]
    return [
        f"The page quotes:\n{quoted}\nThe command printed:\n{_most_like(quoted, output)}"
        for quoted in _paragraphs(quote)
        if not any(_agree(quoted, printed, ties) for printed in _excerpts(output))
    ]


def requoted(quote, output):
    """The output's own version of each quoted paragraph. An empty quote gets them all."""
    chosen = [_most_like(quoted, output) for quoted in _paragraphs(quote)]
    return "\n\n".join(dict.fromkeys(chosen) or _paragraphs(output))


def _paragraphs(text):
    lines = "\n".join(line.rstrip() for line in text.splitlines())
    return [part.strip("\n") for part in lines.split("\n\n") if part.strip()]


def _excerpts(output):
    """Every run of whole lines within a paragraph."""
    for paragraph in _paragraphs(output):
        lines = paragraph.splitlines()
        for start, end in combinations(range(len(lines) + 1), 2):
            yield "\n".join(lines[start:end])


def _most_like(quoted, output):
    def likeness(printed):
        return SequenceMatcher(None, quoted.split(), printed.split(), autojunk=False).ratio()

    return max(_excerpts(output), key=likeness, default="")


def _near_ties(page):
    """Pairs of names that a table of the page gives nearly the same score."""
    return {
        (one, other)
        for table in _paragraphs(page)
        for (one, a), (other, b) in permutations(_SCORED_ROW.findall(table), 2)
        if abs(float(a) - float(b)) <= SCORE_TOLERANCE
    }


def _agree(quoted, printed, ties):
    ours, theirs = _tokens(quoted), _tokens(printed)
    return len(ours) == len(theirs) and all(
        a == b or (a, b) in ties or _close(a, b) for a, b in zip(ours, theirs, strict=True)
    )


def _tokens(text):
    text = _ADVICE_BY_THE_CLOCK.sub("", " ".join(text.split()))
    text = _STUDY_ID.sub("", _DURATION.sub("duration", text))
    return [word or number.replace(",", "") for number, word in _TOKEN.findall(text)]


def _close(a, b):
    if not (re.fullmatch(_NUMBER, a) and re.fullmatch(_NUMBER, b)):
        return False
    gap, size = abs(float(a) - float(b)), abs(float(a))
    if "." in a + b and size <= 1:
        return gap <= SCORE_TOLERANCE
    return gap <= max(COUNT_TOLERANCE, RELATIVE_TOLERANCE * size)
