"""Finds the ids, the group and the time of a table whose study does not name them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from skewtune.common.errors import InputError
from skewtune.data.candidates import (
    AMOUNT_NAME,
    FEWEST_VALUES,
    ID_NAME,
    Candidate,
    candidates,
    equal_cells,
    has_whole_steps,
    is_prose,
)
from skewtune.data.clustering import (
    MOST_CLASSES,
    agreement,
    has_bursts,
    has_trend,
    is_partial,
    neighbour_agreement,
    recurs_by_month,
)
from skewtune.data.dates import DAY, calendar
from skewtune.data.schema import CALENDAR, Conventions
from skewtune.data.suspicions import FEWEST_ROWS, gives_label_away
from skewtune.data.table import Table
from skewtune.data.wording import listed, quoted
from skewtune.spec.dataset import Chosen, DatasetSpec
from skewtune_trainables.arrays import Ints

NEARLY_ALL = 0.9
ENTITY_AGREEMENT = 0.6
REPEATED_SHARE, COPIED_SHARE = 0.3, 0.05
FEWEST_ENTITIES = 32
"""Fewer values are categories, which new rows will have too, unless the name says otherwise."""
WIDEST_STEP = 20
ROWS_OF_A_PERIOD = 10
CYCLES = {"hour": DAY, "weekday": 7 * DAY, "day": 31 * DAY, "month": 365 * DAY}
FEWEST_CYCLES = 4

_ENTITY = re.compile(r"(?i)(account|card|client|customer|device|patient|person|subject|user)")
_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])dob($|[\W_])")


def choose_roles(
    table: Table,
    labels: Ints,
    features: list[str],
    free: list[str],
    group: str | None,
    spec: DatasetSpec,
    conventions: Conventions,
) -> tuple[Chosen, list[str]]:
    """With notes that say why. Of the `features`, only those that are `free` may get a role."""
    if table.is_test is not None:
        training = np.flatnonzero(~table.is_test)
        table, labels = table.take(training), labels[training]
    if not free or len(labels) < FEWEST_ROWS or not np.ptp(labels):
        return Chosen(), []
    columns = list(candidates(table, free, spec, conventions))
    texts = [column for column in columns if column.type == "text"]
    prose = [c for c in texts if spec.encoder or is_prose(c, table, labels, conventions)]
    columns = [column for column in columns if column not in prose]
    prose = [column for column in prose if len(column.distinct) < len(column.known)]
    if not (columns or prose):
        return Chosen(), []
    unique = [column for column in columns if _is_unique(column)]
    copies = equal_cells(table, _without(features, unique))
    are_copies = (
        len(unique) < len(features) and agreement(copies, labels, COPIED_SHARE) >= NEARLY_ALL
    )
    # Copies of a row repeat every value with one label, so each counts once.
    rows = _firsts(copies) if are_copies else np.arange(len(labels))
    ids = [column for column in unique if _is_id(column, labels, rows, are_copies)]
    if not are_copies and (others := _without(features, ids)):
        rows = _firsts(copies if ids == unique else equal_cells(table, others))
    if len(rows) < len(labels):
        columns, prose = ([column.take(rows) for column in some] for some in (columns, prose))
        labels = labels[rows]

    repeating = [c for c in columns if c.type != "date" and len(c.distinct) < len(c.known)]
    entities = {c: kappa for c in repeating if (kappa := _entity_agreement(c, labels))}
    stated = [equal_cells(table, [group])[rows]] if group else []
    open_times = columns if spec.time is None and not spec.split else []
    times = [c for c in open_times if _is_time(c, labels, repeating, entities, stated)]
    time = _time([column for column in times if column.type == "date"] or times)
    periods = [
        column
        for column in columns
        if time and column is not time
        if column in times or _is_period(column, time, column in entities)
    ]
    entities = {c: k for c, k in entities.items() if c not in periods and spec.group is None}
    entity, aliases = _group(entities)

    roles = [column for column in (time, entity) if column]
    id_names = _without([column.name for column in ids], [*roles, *periods, *aliases])
    drop = [*id_names, *(column.name for column in (*periods, *aliases))]
    if not set(_without(features, roles)) - set(drop):
        return Chosen(), []  # A study of nothing but such columns is about them.
    together = [c.name for c in prose if _entity_agreement(c, labels, COPIED_SHARE)]
    chosen = Chosen(
        group=entity and entity.name, time=time and time.name, drop=drop, together=together
    )
    return chosen, _notes(id_names, entity, aliases, time, periods)


def ways_out(chosen: Chosen) -> list[str]:
    """For a study that what was chosen makes impossible."""
    ways = {
        "group": "rows with the same value share a label. If new rows will have the same values",
        "time": "the labels come in bursts over time. If the model will not predict later rows",
    }
    return [
        f"{quoted(name)} was chosen as '{key}', since {why}, set '{key}: none' (--{key} none)."
        for key, why in ways.items()
        if (name := getattr(chosen, key))
    ]


def _without(names: list[str], columns: Sequence[Candidate]) -> list[str]:
    taken = {column.name for column in columns}
    return [name for name in names if name not in taken]


def _firsts(ids: Ints) -> Ints:
    return np.flatnonzero(~pd.Index(ids).duplicated())


def _is_unique(column: Candidate) -> bool:
    return len(column.distinct) >= NEARLY_ALL * len(column.values)


def _is_id(column: Candidate, labels: Ints, rows: Ints, hides_copies: bool) -> bool:
    """Of a column with a value for each row. A measurement differs by its effect on the label."""
    if column.type in ("date", "text") and not hides_copies:
        return False
    is_whole = has_whole_steps(column.distinct)
    if column.type in ("category", "text") or (is_whole and ID_NAME.search(column.name)):
        return True
    steps = np.diff(column.values[column.known])
    if (steps == 1).mean() >= NEARLY_ALL:
        return True
    is_sorted = max((steps > 0).mean(), (steps < 0).mean()) >= 0.99
    is_suspect = hides_copies or (is_whole and _is_numbering(column))
    if not (is_suspect or (is_sorted and not AMOUNT_NAME.search(column.name))):
        return False
    rows = rows[~np.isnan(column.values[rows])]
    values, labels = column.values[rows], labels[rows]
    if len(rows) < FEWEST_ROWS or not has_trend(values, labels):
        return True
    # A file may be sorted by a strong feature, but only one sorted by class has no exception.
    is_by_class = np.count_nonzero(np.diff(labels)) < len(np.unique(labels))
    is_telling = gives_label_away(values, labels) if is_suspect else is_by_class
    return bool(is_telling) or has_bursts(values, labels)


def _is_numbering(column: Candidate) -> bool:
    """Whether the values lie so close that, as measurements, many more of them would be equal."""
    gaps = np.diff(column.distinct).clip(1, 2**53).astype(np.int64)
    step = np.median(gaps) / np.gcd.reduce(gaps)
    by_chance, equal = len(gaps) / (3 * step), len(column.known) - len(column.distinct)
    return bool(step <= WIDEST_STEP and by_chance >= max(6, 5 * equal))


def _is_named(column: Candidate) -> bool:
    return bool(ID_NAME.search(column.name) or _ENTITY.fullmatch(column.name))


def _entity_agreement(column: Candidate, labels: Ints, repeated: float = REPEATED_SHARE) -> float:
    """How much the rows of one value agree in their label, if it names entities. Else 0."""
    if len(column.distinct) < (FEWEST_VALUES if _is_named(column) else FEWEST_ENTITIES):
        return 0.0
    codes = column.codes
    if (kappa := agreement(codes, labels, repeated)) < ENTITY_AGREEMENT:
        return 0.0
    if _is_named(column):
        return kappa
    is_measured = column.type == "number" and neighbour_agreement(codes, labels) > kappa / 2
    if is_measured or is_partial(codes, labels):
        return 0.0
    # A code that stands for a class, such as 999 for 'never', is no entity.
    by_class = (codes[labels == label] for label in np.unique(labels)[:MOST_CLASSES])
    usual = [np.bincount(own).max() / len(own) for own in by_class]
    return kappa if sorted(usual)[len(usual) // 2] <= 0.5 else 0.0


def _group(entities: dict[Candidate, float]) -> tuple[Candidate | None, list[Candidate]]:
    """The column that keeps all entities whole, and the others that name them too."""
    if not entities:
        return None, []
    best = [c for c, kappa in entities.items() if kappa >= max(entities.values()) - 0.1]
    names = [column for column in best if column.type != "number" or _is_named(column)]
    # Any other number is an entity's id, or else a measurement of it, which two may share.
    meant = names or [c for c in best if len(c.distinct) == max(len(b.distinct) for b in best)]
    widest = min(meant, key=lambda c: (len(c.distinct), not _is_named(c), np.ptp(c.distinct)))
    if not all(_determines(c, widest) or _determines(widest, c) for c in names or best):
        raise InputError(
            f"group: each of {listed(c.name for c in best)} could be the group, since rows with "
            "the same value share a label. Random splits would overstate the scores. Set 'group' "
            "(--group) to the column whose values will be new in future rows, or set 'group: "
            "none'."
        )
    return widest, [column for column in names if column is not widest]


def _determines(column: Candidate, other: Candidate) -> bool:
    """Whether nearly each of its values goes with one value of the other."""
    both = ~np.isnan(column.values + other.values)
    own, others = column.codes[both], other.codes[both]
    return len(pd.unique(own)) >= 0.98 * len(pd.unique(own * len(both) + others))


def _is_time(
    date: Candidate,
    labels: Ints,
    repeating: list[Candidate],
    entities: dict[Candidate, float],
    groups: list[Ints],
) -> bool:
    """Whether labels come in bursts along it, other than as the rows of one entity do."""
    if date.seconds is None or _BIRTH.search(date.name):
        return False
    rows = np.flatnonzero(~np.isnan(date.seconds))
    if len(rows) < max(FEWEST_ROWS, NEARLY_ALL * len(labels)):
        return False
    seconds = date.seconds[rows]
    parts = dict(zip(CALENDAR, calendar(seconds).T, strict=True))
    recurring = [
        part for part, length in CYCLES.items() if np.ptp(seconds) >= FEWEST_CYCLES * length
    ]
    if "month" not in recurring and recurs_by_month(seconds, labels[rows]):
        recurring.append("month")
    cycles = [parts[part].astype(np.int64) for part in recurring]
    if not has_bursts(seconds, labels[rows], cycles):
        return False
    owners = [
        column.codes
        for column in repeating
        if (column in entities or _determines(column, date))
        and not _is_period(column, date, column in entities)
    ]
    return all(has_bursts(seconds, labels[rows], cycles, units[rows]) for units in groups + owners)


def _is_period(column: Candidate, date: Candidate, is_entity: bool) -> bool:
    """Whether its values name stretches of time, as those of a week or a batch do."""
    values = len(column.distinct)
    if values < FEWEST_VALUES or len(column.known) < values * (
        ROWS_OF_A_PERIOD if is_entity else 2
    ):
        return False
    shuffled = np.random.default_rng(0).permutation(len(date.values))
    in_time = column.codes[shuffled[np.argsort(date.values[shuffled], kind="stable")]]
    if np.count_nonzero(np.diff(in_time)) > 1.1 * values + len(in_time) - len(column.known):
        return False
    # Entities with a date each, such as that of their first order, leave uneven gaps.
    gaps = np.diff(date.distinct)
    return bool((gaps <= 1.2 * gaps.min()).mean() > 0.5 or not _determines(column, date))


def _time(dates: list[Candidate]) -> Candidate | None:
    if not dates:
        return None
    finest = max(dates, key=lambda date: len(date.distinct))
    for date in dates:
        is_coarser = len(date.distinct) < len(finest.distinct) / 2 and _is_period(
            date, finest, False
        )
        if not (is_coarser or np.array_equal(date.codes, finest.codes)):
            raise InputError(
                f"time: each of {listed(d.name for d in dates)} could be the time, since the "
                "labels come in bursts along it. Random splits would overstate the scores. Set "
                "'time' (--time) to the one that says when a row is predicted, or set 'time: "
                "none'."
            )
    return finest


def _notes(
    ids: list[str],
    group: Candidate | None,
    aliases: list[Candidate],
    time: Candidate | None,
    periods: list[Candidate],
) -> list[str]:
    def left_out(columns: list[Candidate]) -> str:
        names = listed(column.name for column in columns)
        return f" Also left out, for holding the same information: {names}." if columns else ""

    notes = []
    if ids:
        notes.append(
            f"Looks like an id: {listed(ids)}. An id is no help on new rows and hides duplicates, "
            "so it is left out. To keep it, give its type under 'types'."
        )
    if group:
        notes.append(
            f"{quoted(group.name)} is the 'group', not a feature: rows that share one of its "
            f"{len(group.distinct):,} values nearly always share a label, which a model would "
            f"memorise. Each group stays on one side of every split.{left_out(aliases)} If new "
            "rows will have the same values, set 'group: none'."
        )
    if time:
        notes.append(
            f"{quoted(time.name)} is the 'time', not a feature: the labels come in bursts over "
            "time, so random splits would overstate the scores. Models train on earlier rows, and "
            f"are tested on later ones.{left_out(periods)} For random splits, set 'time: none'."
        )
    return notes
