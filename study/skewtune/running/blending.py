"""Builds a data set's blend in each of its searches, from the other methods' winners there."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skewtune.results.entry import Entry
from skewtune.running.untrained import untrained_round
from skewtune.store.manifest import Search
from skewtune.store.records import best_round
from skewtune.store.watcher import Announce
from skewtune_trainables.arrays import Floats
from skewtune_trainables.decisions.calibration import by_column
from skewtune_trainables.predictors.blend import WEIGHT, Blend, greedy_weights
from skewtune_trainables.predictors.files import to_bytes
from skewtune_trainables.round.records import Artifacts, RoundRecord
from skewtune_trainables.rows import Rows


class _Member(NamedTuple):
    record: RoundRecord
    entry: Entry


def store_blend(blend: Entry, others: Sequence[Entry], announce: Announce) -> str | None:
    """As a round of one trial, which is made again whenever a winner has changed.

    It reads a search's own validation rows alone. Returns the cause if there is nothing to blend.
    """
    if not (members := members_of(others)):
        return "No other method has finished with out-of-fold scores, so there is nothing to blend."
    for done, (search, made) in enumerate(blend.rounds.items()):
        winners = {
            own: _Member(best[0], entry)
            for entry in members
            if (best := best_round(entry.rounds[own := search._replace(method=entry.method.name)]))
        }
        attempts = " ".join(member.record.attempt for member in winners.values())
        attempt = hashlib.sha256(attempts.encode()).hexdigest()
        if [record.attempt for record in made] != [attempt]:
            announce(f"Blending on {search.dataset}: {done}/{len(blend.rounds)} searches")
            record, artifacts = _blended(blend, search, winners)
            blend.directory.drop_round(search, 0)
            blend.directory.write_round(search, replace(record, attempt=attempt), artifacts)
    return None


def members_of(entries: Sequence[Entry]) -> list[Entry]:
    """Those that a blend may pick."""
    finished = (e for e in entries if e.method.is_searched and e.state == "finished")
    return sorted((e for e in finished if e.has_out_of_fold), key=lambda e: e.method.name)


def blend_weights(
    blend: Entry,
    members: Sequence[str],
    rows: Rows[None],
    log_probabilities: Iterable[Floats] | None,
) -> Floats:
    """Equal with no probabilities. A refit states the weights of the model that it repeats."""
    stated = np.array([blend.method.params.written().get(WEIGHT + name, 0) for name in members])
    if stated.any():
        return np.asarray(stated / stated.sum())
    if log_probabilities is None or len(members) == 1:
        return np.full(len(members), 1 / len(members))
    return greedy_weights(rows.labels, log_probabilities, rows.weights)


def _blended(
    blend: Entry, search: Search, members: dict[Search, _Member]
) -> tuple[RoundRecord, Artifacts]:
    directory, objective, started = blend.directory, blend.objective, time.time()
    splits = directory.splits(search.dataset)
    rows = splits.rows[splits.validation_rows(search.fold)]
    winners = {own: member.record for own, member in members.items()}
    calibrations = {
        own: decision.calibration
        for own, member in members.items()
        if (decision := member.entry.decision(own))
    }
    out_of_fold = {own: by_column(directory.out_of_fold(own, winners[own])) for own in winners}
    logs = (calibrations[own].log_probabilities(out_of_fold[own]) for own in winners)
    shares = blend_weights(blend, [own.method for own in winners], rows, logs)
    weights = dict(zip(winners, shares.tolist(), strict=True))
    picked = sorted(filter(weights.get, winners), key=lambda own: -weights[own])
    zeros = np.zeros(len(objective.classes), np.float32)
    mixture = Blend([weights[own] for own in picked], [calibrations[own] for own in picked], zeros)

    mixed = np.ascontiguousarray(mixture.mixed(out_of_fold.pop(own) for own in picked))
    params = {f"{WEIGHT}{own.method}": weights[own] for own in picked}
    record, offsets, scores = untrained_round(blend, search, params, mixed, started)
    mixture = replace(mixture, offsets=offsets)
    test_scores, model = scores[:0], None
    if len(splits.test_rows(search.fold)):
        test_scores = mixture.mixed(directory.test_scores(own, winners[own]) for own in picked)
    if search == blend.exported_search:
        saved: Any = tuple(directory.model(own, winners[own]) for own in picked)
        model = to_bytes(replace(mixture, members=saved))
    return record, Artifacts(test_scores, scores, model)
