"""Rounds in this process, for tests that need no study."""

from dataclasses import asdict
from types import SimpleNamespace

from skewtune_trainables.api import Config
from skewtune_trainables.methods import SETTINGS
from skewtune_trainables.round import training
from skewtune_trainables.rows import Rows


def config(base=None, **settings):
    """Every built-in setting, at its default unless given."""
    return Config({key: each.default for key, each in SETTINGS.items()}, **(base or {}) | settings)


def run_round(round_, features, labels, *arguments, **keys):
    """The record's and the artifacts' fields side by side."""
    record, artifacts = training.run_round(round_, Rows(features, labels), *arguments, **keys)
    return SimpleNamespace(**vars(record), **vars(artifacts) if artifacts else {})


def exactly(outcome):
    """All but the time, in a form that `==` compares bit for bit."""
    return (
        [asdict(trial) for trial in outcome.trials],
        (outcome.winner, outcome.validation, outcome.test_scores.tobytes(), outcome.model),
        outcome.notes,
    )
