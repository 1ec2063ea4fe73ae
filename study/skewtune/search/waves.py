"""Waves and rounds follow from the study alone, never from the workers at hand."""

from collections.abc import Container, Iterator
from itertools import groupby

SCOUTING_WAVES = 2
SCOUTING_ROUND_SIZE = 4
"""The first waves are small, so that TPE has something to learn from early."""


def waves(trials: int, round_size: int, width: int) -> Iterator[list[range]]:
    """Each wave's rounds, as trial numbers. More trials never move an earlier border."""
    start, count = 0, 0
    while start < trials:
        size = min(round_size, SCOUTING_ROUND_SIZE) if count < SCOUTING_WAVES else round_size
        end = min(start + size * width, trials)
        yield [range(first, min(first + size, end)) for first in range(start, end, size)]
        start, count = end, count + 1


def unfinished_rounds(wave: list[range], finished: Container[int]) -> list[range]:
    """A round that was cut short by an earlier, smaller `trials` is topped up."""
    runs = (
        list(numbers)
        for planned in wave
        for done, numbers in groupby(planned, finished.__contains__)
        if not done
    )
    return [range(numbers[0], numbers[-1] + 1) for numbers in runs]
