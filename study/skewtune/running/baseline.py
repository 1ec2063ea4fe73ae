"""Records today's score in each search, as if a method had given it."""

import hashlib
import time
from dataclasses import replace

from skewtune.results.entry import Entry
from skewtune.running.untrained import untrained_round
from skewtune_trainables.round.records import Artifacts

REVERSED = "The baseline gives the positive class lower scores, so its scores were reversed."


def store_baseline(entry: Entry) -> None:
    """Again whenever the column has changed."""
    splits = entry.directory.splits(entry.dataset.name)
    given = splits.roles.baseline
    assert given is not None
    attempt = hashlib.sha256(given.tobytes()).hexdigest()
    for search, made in entry.rounds.items():
        if [record.attempt for record in made] == [attempt]:
            continue
        started, scale = time.time(), entry.baseline_scale(search)
        validated, tested = splits.validation_rows(search.fold), splits.test_rows(search.fold)
        record, offsets, out_of_fold = untrained_round(
            entry, search, {}, scale.scores(given[validated]), started
        )
        artifacts = Artifacts(scale.scores(given[tested]) + offsets, out_of_fold, None)
        record = replace(record, attempt=attempt, notes=(REVERSED,) * scale.is_reversed)
        entry.directory.drop_round(search, 0)
        entry.directory.write_round(search, record, artifacts)
