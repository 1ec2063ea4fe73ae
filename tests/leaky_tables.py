"""Tables whose columns would leak under random splits, and their harmless look-alikes."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2022-01-03")


def with_signal(labels, random, **columns):
    noise = random.normal(size=(len(labels), 2))
    frame = pd.DataFrame((noise + (labels > 0)[:, None]).round(3), columns=["a", "b"])
    return frame.assign(**columns, outcome=labels)


def entities(seed=0, count=600, uneven=False, mixed=0.0, shares=(0.92, 0.08), shuffled=True):
    """`holder` is a number in no order."""
    random = np.random.default_rng(seed)
    sizes = random.geometric(0.25, count) if uneven else np.full(count, 6)
    holder = random.permutation(count).repeat(sizes)
    labels = random.choice(len(shares), count, p=shares)[holder]
    is_mixed = (random.random(count) < mixed)[holder]
    labels = np.where(is_mixed, random.integers(len(shares), size=len(labels)), labels)
    frame = with_signal(labels, random, holder=holder)
    return frame.sample(frac=1, random_state=0).reset_index(drop=True) if shuffled else frame


def copies(seed=0, count=500):
    random = np.random.default_rng(seed)
    once = with_signal((random.random(count) < 0.12).astype(int), random)
    return pd.concat([once] * 3).sample(frac=1, random_state=0).reset_index(drop=True)


def bad_periods(seed=0, rows=6000, periods=60, length=7, unit="D", bad=0.45, classes=2):
    random = np.random.default_rng(seed)
    tick = np.sort(random.integers(0, periods * length, rows))
    chance = np.where(random.random(periods) < 0.2, bad, 0.01)[tick // length]
    labels = np.where(
        random.random(rows) < chance, classes - 1, random.integers(classes - 1, size=rows)
    )
    placed = START + pd.to_timedelta(tick, unit=unit)
    return with_signal(labels, random, placed=placed, batch=[f"b{n}" for n in tick // length])


def with_effect(seed, rows, column, log_odds):
    """`column(random)` gives the values of `value`, and `log_odds(values, random)` their effect."""
    random = np.random.default_rng(seed)
    values = column(random)
    chance = 1 / (1 + np.exp(-log_odds(values, random)))
    return with_signal((random.random(rows) < chance).astype(int), random, value=values)


def as_text(numbers):
    return [f"c{number}" for number in numbers]


def as_addresses(numbers):
    return [f"Flat {number % 7}, c0x{number} High Street" for number in numbers]


def as_dates(days):
    return START + pd.to_timedelta(np.asarray(days), unit="D")
