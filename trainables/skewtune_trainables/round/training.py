"""A round: configs train on each inner fold, the worse are pruned, and the best scores the test."""

import gc
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats
from skewtune_trainables.methods import find_method
from skewtune_trainables.own_code import is_out_of_memory
from skewtune_trainables.predictors.ensemble import Ensemble
from skewtune_trainables.predictors.files import to_bytes
from skewtune_trainables.round.alignment import aligned
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.groups import Group, GroupTrainer, group_trials
from skewtune_trainables.round.pruning import lagging, rungs
from skewtune_trainables.round.records import Artifacts, Round, RoundRecord
from skewtune_trainables.round.selection import TrialRun
from skewtune_trainables.round.subsampling import pooled_validation
from skewtune_trainables.rows import Features, Rows

MOST_NOTES = 10
CUT_SHORT = "The time limit cut the training of a first config short."


def run_round(
    round_: Round,
    rows: Rows[Features],
    device: str = "cpu",
    on_epoch: Callable[[RoundRecord], None] = lambda so_far: None,
) -> tuple[RoundRecord, Artifacts | None]:
    """Both follow from the round and the rows alone, and only the folds' labels are read."""
    attempt, started_ms, started = uuid.uuid4().hex, time.time_ns() // 10**6, time.perf_counter()

    def report(runs: Sequence[TrialRun]) -> None:
        trials = (replace(run.record(), state="running", best_epoch=None) for run in runs)
        on_epoch(RoundRecord(attempt=attempt, started_ms=started_ms, trials=tuple(trials)))

    # A diverging config overflows on its way, and is told by its values.
    with np.errstate(over="ignore", invalid="ignore"):
        training = _Training(round_, rows, device, report)
        training.train()
    winner, artifacts = training.leader(), None
    validation: dict[str, float] = {}
    if winner and winner.kept:
        model, scores = winner.kept
        validation = winner.metrics(scores)
        if winner.curves.best > round_.to_beat:
            pooled = pooled_validation(rows, round_.folds)
            if not training.sample.validates_on_all:
                scores = _out_of_fold(model, round_, rows.features)
                validation = round_.objective.metrics(pooled, scores)
                validation["objective"] = round_.objective.validate(pooled, scores)[0]
            scores = aligned(model, round_.folds, rows, scores) - model.offsets
            model = replace(model, offsets=winner.offsets(pooled, scores)[0])
            stored = to_bytes(model) if round_.keep_model else None
            test_scores = model.scores(rows.features, round_.test_rows)
            artifacts = Artifacts(test_scores, scores + model.offsets, stored)
    seconds = time.perf_counter() - started
    record = RoundRecord(
        attempt=attempt,
        started_ms=started_ms,
        ended_ms=started_ms + round(1000 * seconds),
        seconds=seconds,
        device="cpu" if training.device == "cpu" else _cuda().get_device_name(),
        trials=tuple(run.record() for run in training.runs),
        winner=winner.trial.number if winner else None,
        validation=validation,
        notes=tuple(sorted(training.notes)[:MOST_NOTES]),
    )
    return record, artifacts


def _out_of_fold(model: Ensemble, round_: Round, features: Features) -> Floats:
    parts = ((model.of_fold(index), fold.validation) for index, fold in enumerate(round_.folds))
    return np.concatenate([part.scores(features, rows) for part, rows in parts if part])


class _Training:
    def __init__(
        self,
        round_: Round,
        rows: Rows[Features],
        device: str,
        report: Callable[[Sequence[TrialRun]], None],
    ) -> None:
        self._round, self._rows, self._report = round_, rows, report
        self._deadline = time.monotonic() + round_.seconds
        self._method = method = find_method(round_.method)
        self.device = device if method.has_network else "cpu"
        self._source = FoldSource(round_, method, rows)
        self.sample, objective = self._source.sample, round_.objective
        is_skewed = objective.definition.reads_prevalence and not self.sample.validates_on_all
        judged = self.sample.repeated if is_skewed else None
        self.runs = [
            TrialRun(trial, method, objective, self.sample.validation, judged, round_.pruning)
            for trial in round_.trials
        ]
        self.notes: set[str] = set()
        self._grouping = group_trials(self.runs, self._source, self.device)
        self._trainers: dict[Group, GroupTrainer] = {}

    def train(self) -> None:
        longest, pruner = max(run.epochs for run in self.runs), self.runs[0].config.pruner
        if self._round.pruning and pruner == "asha":
            self._prune_at_low_fidelity()
        for rung, kept in rungs(longest, pruner).items() if self._round.pruning else []:
            self._advance_all(rung)
            racing = [run for run in self.runs if run.state in (None, "complete")]
            earlier = self._round.earlier if pruner == "asha" else ()
            rivals = [float(best[rung - 1]) for best in earlier if len(best) >= rung]
            behind = lagging({run.trial.number: run.curves for run in racing}, kept, rivals)
            for run in racing:
                if run.trial.number in behind and not run.state:
                    run.end("pruned")
        self._advance_all(longest)
        self._trainers.clear()
        self._grouping.encoded.clear()

    def leader(self) -> TrialRun | None:
        complete = [run for run in self.runs if run.state == "complete" and run.kept]
        return max(complete, key=lambda run: run.curves.best, default=None)

    def _prune_at_low_fidelity(self) -> None:
        """Only the config with the best cheap fit is fitted in full."""
        if not (cheaper := self._method.low_fidelity) or len(self.runs) < 2:
            return
        trials = tuple(
            replace(run.trial, params={**run.trial.params, **cheaper(run.config)})
            for run in self.runs
        )
        cheap = replace(self._round, trials=trials, pruning=False)
        fits = _Training(cheap, self._rows, self.device, lambda runs: None)
        fits.train()
        leader = fits.leader()
        for run, own in zip(self.runs, fits.runs, strict=True):
            if own.state == "complete" and own is not leader:
                run.curves = own.curves
                run.end("pruned")

    def _advance_all(self, epochs: int) -> None:
        while group := self._next_group(epochs):
            try:
                self._advance(group, epochs)
                continue
            except (MemoryError, RuntimeError) as error:
                if not (is_out_of_memory(error) and self._grouping.make_room(group)):
                    raise
            # Only now has the traceback let go of the tensors.
            self._trainers.clear()
            gc.collect()
            if self.device != "cpu":
                _cuda().empty_cache()  # cuBLAS and cuDNN allocate outside of torch's cache.

    def _next_group(self, epochs: int) -> Group | None:
        """Of those that are behind, one that is in memory comes first."""
        self._trainers = {g: trainer for g, trainer in self._trainers.items() if _running(g)}
        groups = [*self._trainers, *self._grouping.groups]
        return next(
            (g for g in groups if any(run.epochs_done < epochs for run in _running(g))), None
        )

    def _advance(self, group: Group, epochs: int) -> None:
        if group not in self._trainers:
            if not self._grouping.fits:
                self._trainers.clear()
            self._trainers[group] = GroupTrainer(_running(group), self._source, self.device)
        trainer = self._trainers[group]
        while trainer.epochs_done < epochs and _running(group):
            begun = time.monotonic()
            trainer.train_epoch()
            self.notes |= trainer.notes
            self._report(self.runs)
            if 2 * time.monotonic() - begun > self._deadline:  # One more epoch would pass it.
                for run in (run for run in _running(self.runs) if run.epochs_done):
                    run.end("complete")
                    self.notes.add(CUT_SHORT)
        leader = self.leader()
        for run in self.runs:
            if run.state and run is not leader:
                run.kept = None


def _cuda() -> Any:
    import torch

    return torch.cuda


def _running(runs: Sequence[TrialRun]) -> list[TrialRun]:
    return [run for run in runs if not run.state]
