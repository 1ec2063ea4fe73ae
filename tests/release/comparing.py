"""What "the same as in the release" means, on this processor and on others."""

import numpy as np
from pytest import approx  # noqa: PT013

from release.samples import command, recorded_trials

FREE = {
    *("verdict", "warnings", "notes", "error"),
    *("seconds", "estimated_seconds", "workers"),
    *("format_version", "directory", "tracking_uri"),
}
"""Wording, times and places: these keys must stay, with any value."""

RANDOM_TRIALS = 8
"""From then on, TPE's proposals depend on the order of the earlier trials' scores."""
LOSSES = {"rel": 2e-3, "abs": 1e-5}
SAME_PREDICTIONS = 1e-4
ONE_OTHER_PREDICTION = 0.1
FOREST = "balanced_forest"
FOREST_STAGES = 4


def assert_kept(found, known, where="", **tolerance):
    """Every known key has its value, and there may be more keys."""
    if isinstance(known, dict):
        assert known.keys() <= found.keys(), where
        for key in known.keys() - FREE:
            assert_kept(found[key], known[key], f"{where}/{key}", **tolerance)
    elif isinstance(known, list):
        assert len(found) == len(known), where
        for index, pair in enumerate(zip(found, known, strict=True)):
            assert_kept(*pair, f"{where}/{index}", **tolerance)
    elif isinstance(known, float):
        assert found == approx(known, **(tolerance or {"rel": 1e-6})), where
    else:
        assert found == known, where


class Rerun:
    """A study that was trained just now, beside what the release made of it.

    Another processor may round so that a validation row is predicted otherwise. Pruning and TPE
    can then take another path, so such a search is compared on its random trials alone.
    """

    def __init__(self, directory, known):
        self.results, self.known_results = command("results", directory), known["results"]
        self.searches, self.known_searches = recorded_trials(directory), known["searches"]

    def assert_as_released(self):
        for key in ("id", "state", "trials"):
            assert self.results[key] == self.known_results[key]
        for method in self.known_results["datasets"][0]["methods"]:
            self.assert_method_as_released(method["name"])
        assert len(self.other_paths()) <= 1, self.other_paths()

    def assert_method_as_released(self, name):
        searches = [search for search in self.known_searches if search.split("/")[1] == name]
        for search in searches:
            found, known = self.searches[search], self.known_searches[search]
            assert len(found) == len(known), search
            for number, pair in enumerate(zip(found, known, strict=True)):
                if name != FOREST and search not in self.other_paths():
                    _assert_same_trial(*pair, f"{search}/{number}")
                elif number < RANDOM_TRIALS:
                    check = _assert_same_forest if name == FOREST else _assert_same_start
                    check(*pair, f"{search}/{number}")

        same_winners = name != FOREST and self.other_paths().isdisjoint(searches)
        for pair in zip(self.results["datasets"], self.known_results["datasets"], strict=True):
            found, known = (next(m for m in d["methods"] if m["name"] == name) for d in pair)
            assert (found["state"], found["trials"]) == (known["state"], known["trials"])
            if same_winners:
                _assert_same_winner(found, known)

    def other_paths(self):
        """The searches in which some validation row was predicted otherwise."""
        return {
            search
            for search, trials in self.known_searches.items()
            if FOREST not in search
            for found, known in zip(self.searches[search], trials, strict=True)
            if found["curves"]["val_objective"]
            != approx(known["val_objective"], abs=SAME_PREDICTIONS)
        }


def _assert_same_params(found, known, where):
    outcome = ("state", "best_epoch", "train_loss", "val_loss", "val_objective")
    assert_kept(found["params"], {k: v for k, v in known.items() if k not in outcome}, where)


def _assert_same_curves(found, known, epochs, known_epochs, where):
    for name in ("train_loss", "val_loss", "val_objective"):
        tolerance = {"abs": ONE_OTHER_PREDICTION} if name == "val_objective" else LOSSES
        assert found["curves"][name][epochs] == approx(known[name][known_epochs], **tolerance), (
            f"{where}/{name}"
        )


def _assert_same_start(found, known, where):
    _assert_same_params(found, known, where)
    epochs = slice(max(1, min(len(found["curves"]["val_loss"]), len(known["val_loss"]))))
    _assert_same_curves(found, known, epochs, epochs, where)


def _assert_same_trial(found, known, where):
    _assert_same_start(found, known, where)
    assert (found["state"], found["best_epoch"]) == (known["state"], known["best_epoch"]), where


def _assert_same_forest(found, known, where):
    """The release grew a forest in stages, and only the last has all its trees."""
    _assert_same_params(found, known, where)
    _assert_same_curves(found, known, -1, FOREST_STAGES - 1, where)


def _assert_same_winner(found, known):
    keys = ("best_params", "best_epoch", "diverged", "pruned")
    assert_kept(found, {key: known[key] for key in keys}, known["name"])
    assert_kept(found["validation"], known["validation"], known["name"], abs=0.01)
    other_predictions = np.abs(np.subtract(*(m["test"]["confusion"] for m in (found, known))))
    assert other_predictions.sum() / 2 <= 1, known["name"]
    if not other_predictions.any():
        assert_kept(found["test"], known["test"], known["name"], abs=0.01)
