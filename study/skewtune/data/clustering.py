"""Measures whether labels come in clusters: by a column's values, or along its order."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from skewtune_trainables.arrays import Floats, Ints

FEWEST_REPEATS = 10
"""Rows that share a value with their own class, beyond those that chance gives."""
BURST_VARIANCE = 0.5
"""Of a class's log odds around its trend. That alone would give an AUC of about 0.7."""
BURST_EVIDENCE, TREND_EVIDENCE = 6.0, 3.3
"""In standard errors."""
FEWEST_PERIODS = 16
JUMP_BINS, JUMP_ODDS, JUMP_EVIDENCE = 40, 5.0, 5.0
TREND_BINS, TREND_DEGREE = 200, 6
MOST_CLASSES = 10
SEASON_CORRELATION = 0.7
MANY_ROWS, PURE_SHARE = 20, 0.95
WORD_SIGNIFICANCE = 0.01


def agreement(codes: Ints, labels: Ints, repeated_share: float) -> float:
    """Cohen's kappa between two rows of one code. 0 unless that share of a class repeats a code."""
    sizes, kappas, weights, repeats = np.bincount(codes), [], [], 0.0
    for members in _classes(labels):
        share, held = members.mean(), np.bincount(codes, members)
        repeats += (1 - (1 - share) ** sizes).sum() - np.count_nonzero(held)
        if repeated := held[sizes > 1].sum():
            alike = (held * (held - 1) / np.maximum(sizes - 1, 1)).sum() / repeated
            kappas.append((alike - share) / (1 - share))
            weights.append(repeated / held.sum())
    if repeats < FEWEST_REPEATS or max(weights) < repeated_share:
        return 0.0
    return float(np.average(kappas, weights=weights))


def is_partial(codes: Ints, labels: Ints) -> bool:
    """Whether most rows of some class have codes whose many rows clearly differ in their label."""
    sizes, classes = np.bincount(codes), list(_classes(labels))
    most = np.max([np.bincount(codes, members) for members in classes], axis=0)
    is_mixed = (sizes >= MANY_ROWS) & (most < PURE_SHARE * sizes)
    return any(np.average(is_mixed[codes], weights=members) > 0.5 for members in classes)


def has_telling_words(texts: list[list[str]], labels: Ints) -> bool:
    """Whether a word goes with a class: a binomial test, with Bonferroni's correction."""
    from scipy.special import bdtrc

    words = pd.Series([list(dict.fromkeys(text)) for text in texts]).explode().dropna()
    codes, rows = pd.factorize(words)[0], words.index.to_numpy()
    sizes = np.bincount(codes)
    tests = np.count_nonzero(sizes > 2)
    return bool(tests) and any(
        bdtrc(np.bincount(codes, m[rows]) - 1, sizes, m.mean()).min() * tests < WORD_SIGNIFICANCE
        for m in _classes(labels)
    )


def neighbour_agreement(codes: Ints, labels: Ints) -> float:
    """The same between rows of one code and of the next, which a measurement's effect gives."""
    sizes = np.bincount(codes)
    kappas = []
    for members in _classes(labels):
        shares = np.bincount(codes, members)[sizes > 0] / sizes[sizes > 0]
        mean = max(shares.mean(), 1e-9)
        kappas.append(((shares[1:] * shares[:-1]).mean() / mean - mean) / (1 - mean))
    return float(np.mean(kappas))


def has_trend(values: Floats, labels: Ints) -> bool:
    """Whether a class grows likelier with the values' rank, or towards both ends."""
    ordered = labels[np.argsort(values, kind="stable")]
    shapes = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(labels)), 2)[:, 1:]
    shapes = (shapes - shapes.mean(0)) / shapes.std(0) / np.sqrt(len(labels))
    return any(np.abs(m @ shapes).max() > TREND_EVIDENCE * m.std() for m in _classes(ordered))


def has_bursts(
    values: Floats, labels: Ints, cycles: Sequence[Ints] = (), units: Ints | None = None
) -> bool:
    """Whether rows with close values share a class more often than any smooth trend explains.

    What recurs with `cycles`, such as the weekday, is no burst. Nor is what the rows of one of the
    `units` have in common.
    """
    shuffled = np.random.default_rng(0).permutation(len(values))
    order = shuffled[np.argsort(values[shuffled], kind="stable")]
    cycles, units = [cycle[order] for cycle in cycles], None if units is None else units[order]
    return any(
        all(
            _clusters(members, _with_cycles(members, trend, cycles), units)
            for trend in _trends(_without_cycles(members, cycles))
        )
        or (units is None and _jumps_and_returns(members, cycles))
        for members in list(_classes(labels[order]))[: 1 if labels.max() == 1 else None]
    )


def recurs_by_month(seconds: Floats, labels: Ints) -> bool:
    """Whether a class's share varies from month to month much as it does in the other years."""
    months = seconds.astype(np.int64).astype("M8[s]").astype("M8[M]").astype(np.int64)
    months -= months.min()
    sizes = np.bincount(months)
    in_year = np.arange(len(sizes)) % 12
    other_years = (np.bincount(in_year) - 1).clip(min=1)
    for members in _classes(labels):
        sums = np.bincount(months, members - members.mean())
        deviations = sums / sizes.clip(min=np.median(sizes) / 4 + 1)
        by_month = np.bincount(in_year, deviations)
        own = np.bincount(in_year, deviations**2)
        if ((by_month**2 - own) / other_years).sum() > SEASON_CORRELATION * own.sum():
            return True
    return False


def _classes(labels: Ints) -> Iterator[Floats]:
    """For each of the largest classes, `[rows]`: 1 for its members."""
    sizes = np.bincount(labels)
    for label in np.argsort(-sizes, kind="stable")[:MOST_CLASSES]:
        if 0 < sizes[label] < len(labels):
            yield (labels == label).astype(float)


def _trends(members: Floats) -> Iterator[Floats]:
    """`[rows]` shares of a class: a polynomial, then curves that fall, rise, or do both in turn."""
    from scipy.optimize import isotonic_regression

    bins = np.arange(len(members)) * min(TREND_BINS, len(members)) // len(members)
    shares = np.bincount(bins, members) / np.bincount(bins)
    places = np.arange(len(shares))
    smooth = np.polynomial.Legendre.fit(places, shares, TREND_DEGREE)(places)
    yield smooth[bins]
    for turn in (len(members), 0, smooth[bins].argmin()):
        sides = (members[:turn][::-1], members[turn:])
        falling, rising = (isotonic_regression(side).x if len(side) else side for side in sides)
        yield np.concatenate([falling[::-1], rising])


def _with_cycles(members: Floats, expected: Floats, cycles: Sequence[Ints]) -> Floats:
    for cycle in cycles:
        effects = np.bincount(cycle, members - expected) / np.bincount(cycle).clip(min=1)
        expected = expected + effects[cycle]
    return expected


def _without_cycles(members: Floats, cycles: Sequence[Ints]) -> Floats:
    mean = np.full(len(members), members.mean())
    return np.asarray(members - _with_cycles(members, mean, cycles) + mean)


def _clusters(members: Floats, expected: Floats, units: Ints | None) -> bool:
    """Whether the residuals correlate within blocks of 2 rows, or of 6, or of 18 and so on."""
    floor = members.var() / 2
    residuals, spread = members - expected, (expected * (1 - expected)).clip(min=floor)
    rows, size = np.arange(len(members)), 2
    while size * FEWEST_PERIODS <= len(rows):
        blocks, parts = rows // size, [residuals, spread]
        if units is not None:
            keys, merged = np.unique(blocks * (units.max() + 1) + units, return_inverse=True)
            blocks, parts = keys // (units.max() + 1), [np.bincount(merged, p) for p in parts]
        together, noise, scale = (_pair_sum(blocks, p) for p in (parts[0], parts[0] ** 2, parts[1]))
        if together > max(BURST_EVIDENCE * np.sqrt(abs(noise)), BURST_VARIANCE * scale, 1):
            return True
        size *= 3
    return False


def _jumps_and_returns(members: Floats, cycles: Sequence[Ints]) -> bool:
    """A burst so long that a trend would follow it still begins and ends at once."""
    if (size := len(members) // JUMP_BINS) < FEWEST_PERIODS:
        return False
    level = _without_cycles(members, cycles)[: size * JUMP_BINS]
    shares = level.reshape(JUMP_BINS, size).mean(1).clip(1 / size, 1 - 1 / size)
    before, after = shares[:-2], shares[2:]  # The bin between them may hold the jump.
    both = (before + after) / 2
    evidence = (after - before) / np.sqrt(2 * both * (1 - both) / size)
    odds = after * (1 - before) / (before * (1 - after))
    ups = (evidence > JUMP_EVIDENCE) & (odds > JUMP_ODDS)
    return bool(ups.any() and ((evidence < -JUMP_EVIDENCE) & (odds < 1 / JUMP_ODDS)).any())


def _pair_sum(blocks: Ints, values: Floats) -> float:
    """Of the products of all pairs of values that lie in one block."""
    return float(((np.bincount(blocks, values) ** 2).sum() - (values**2).sum()) / 2)
