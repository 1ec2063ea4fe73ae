"""How a search's trials fall into waves and rounds, and when more would not help.

It follows from the study and its records alone, never from the workers at hand.
"""

from collections.abc import Iterator, Mapping

from skewtune.store.manifest import Manifest, MethodPlan

SCOUTING_WAVES = 2
SCOUTING_ROUND_SIZE = 4
"""The first waves are small, so that TPE has something to learn from early."""
HOPELESS_TRIALS = 8
"""Once so many have all failed, a search gets no time past the limit."""
GAIN = 0.002
"""A share of the best score so far."""


def waves(trials: int, round_size: int, width: int) -> Iterator[list[range]]:
    """Each wave's rounds, as trial numbers. More trials never move an earlier border."""
    start, count = 0, 0
    while start < trials:
        size = min(round_size, SCOUTING_ROUND_SIZE) if count < SCOUTING_WAVES else round_size
        end = min(start + size * width, trials)
        yield [range(first, min(first + size, end)) for first in range(start, end, size)]
        start, count = end, count + 1


def is_stale(scores: Mapping[int, float | None], plan: MethodPlan, manifest: Manifest) -> bool:
    """Whether a wave has just ended whose last `patience` trials brought no gain."""
    done = len(scores)
    if not plan.patience or done <= plan.patience or max(scores) != done - 1:
        return False
    if all(
        wave[-1].stop != done for wave in waves(done + 1, plan.round_size, manifest.settings.wave)
    ):
        return False
    known = {number: score for number, score in scores.items() if score is not None}
    earlier = [score for number, score in known.items() if number < done - plan.patience]
    return bool(earlier) and max(known.values()) - max(earlier) <= GAIN * abs(max(earlier))
