"""Where a number column parts the classes, each class counting alike."""

import numpy as np

from skewtune_trainables.arrays import Floats, Ints

CANDIDATES = 512
FEWEST_ROWS = 5
"""On either side of a cut."""
LEAST_GAIN = 3.0
"""In nats, summed over the rows."""


def class_cuts(cells: Floats, labels: Ints, most: int) -> list[tuple[float, float]]:
    """The splits of an entropy tree on one column, as ramps: `(start, width)`.

    A ramp spans a few rows on each side, since their exact places are chance.
    """
    order = np.argsort(cells, kind="stable")
    cells, labels = cells[order], labels[order]
    weights = 1 / np.bincount(labels)[labels]
    weights *= len(labels) / weights.sum()
    borders = _borders(cells, weights)
    before = np.zeros((len(borders), labels.max() + 1))
    np.add.at(before, (np.searchsorted(borders, np.arange(len(cells)), "right"), labels), weights)
    before = before.cumsum(0)

    leaves = [_best_split(before, borders, 0, len(borders) - 1)]
    places: list[int] = []
    while len(places) < most and max(leaves)[0] >= LEAST_GAIN:
        leaves.sort()
        _, first, middle, last = leaves.pop()
        places.append(int(borders[middle]))
        leaves += [
            _best_split(before, borders, *ends) for ends in ((first, middle), (middle, last))
        ]
    return [_ramp(cells, place) for place in sorted(places)]


def _borders(ordered: Floats, weights: Floats) -> Ints:
    """Positions where the value changes, and both ends. They lie densest among rare rows."""
    steps = np.searchsorted(weights.cumsum(), np.linspace(0, len(ordered), CANDIDATES))
    values = ordered[steps.clip(max=len(ordered) - 1)]
    around = (np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right"))
    return np.unique(np.concatenate([[0, len(ordered)], *around]))


def _best_split(
    before: Floats, borders: Ints, first: int, last: int
) -> tuple[float, int, int, int]:
    """The gain and the three borders. `before` is `[borders, classes]` weights up to a border."""
    inner = np.arange(first, last)
    rows = np.minimum(borders[inner] - borders[first], borders[last] - borders[inner])
    inner = inner[rows >= FEWEST_ROWS]
    if not len(inner):
        return 0.0, first, first, last
    parted = _entropy(before[inner] - before[first]) + _entropy(before[last] - before[inner])
    gain = _entropy(before[last] - before[first]) - parted.min()
    return float(gain), first, int(inner[parted.argmin()]), last


def _entropy(weights: Floats) -> Floats:
    """Times the total weight."""
    weights = weights.clip(min=1e-12)
    return np.asarray(-(weights * np.log(weights / weights.sum(-1, keepdims=True))).sum(-1))


def _ramp(ordered: Floats, place: int) -> tuple[float, float]:
    reach = max(1, int(len(ordered) ** 0.5 / 4))
    middle = (ordered[place - 1] + ordered[place]) / 2
    below, above = ordered[max(0, place - reach)], ordered[min(len(ordered), place + reach) - 1]
    half = min(middle - below, above - middle)
    return middle - half, 2 * half
