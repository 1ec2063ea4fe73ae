"""A round: configs train on each inner fold, the worse are pruned, and the best scores the test."""

import gc
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skewtune_trainables.arrays import Floats
from skewtune_trainables.methods import find_method
from skewtune_trainables.nn.networks import scoring_on
from skewtune_trainables.own_code import is_out_of_memory
from skewtune_trainables.predictors.ensemble import Ensemble
from skewtune_trainables.predictors.files import to_bytes
from skewtune_trainables.round import saving
from skewtune_trainables.round.alignment import aligned
from skewtune_trainables.round.checkpoints import Checkpoints, DamagedCheckpointError, Part
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.groups import Group, group_trials
from skewtune_trainables.round.pruning import lagging, rungs
from skewtune_trainables.round.records import Artifacts, Round, RoundRecord
from skewtune_trainables.round.selection import TrialRun
from skewtune_trainables.round.stopwatch import Stopwatch
from skewtune_trainables.round.subsampling import pooled_validation
from skewtune_trainables.round.trainers import GroupTrainer, in_threads, learners_of
from skewtune_trainables.rows import Features, Rows

MOST_NOTES = 10
CUT_SHORT = "The time limit cut the training of a first config short."


@dataclass(frozen=True)
class _Attempt:
    """One start of a round."""

    rows: Rows[Features]
    device: str
    stopwatch: Stopwatch
    checkpoints: Checkpoints | None


def run_round(
    round_: Round,
    rows: Rows[Features],
    device: str = "cpu",
    on_epoch: Callable[[RoundRecord], None] = lambda so_far: None,
    checkpoints: Checkpoints | None = None,
) -> tuple[RoundRecord, Artifacts | None]:
    """Both follow from the round and the rows alone, and only the folds' labels are read.

    It goes on from the latest of the `checkpoints`, to the result of a run that never stopped.
    """
    stopwatch = Stopwatch(checkpoints.earlier_seconds if checkpoints else 0)
    try:
        with stopwatch.without_imports(), scoring_on(device):
            return _run(round_, _Attempt(rows, device, stopwatch, checkpoints), on_epoch)
    except DamagedCheckpointError as damage:
        assert checkpoints
        is_worth_saving = checkpoints.start_over(damage)
    return run_round(round_, rows, device, on_epoch, checkpoints if is_worth_saving else None)


def _run(
    round_: Round, attempt: _Attempt, on_epoch: Callable[[RoundRecord], None]
) -> tuple[RoundRecord, Artifacts | None]:
    name, rows, stopwatch = uuid.uuid4().hex, attempt.rows, attempt.stopwatch
    started_ms = time.time_ns() // 10**6 - round(1000 * stopwatch.seconds)

    def report(runs: Sequence[TrialRun]) -> None:
        trials = tuple(replace(run.record(), state="running", best_epoch=None) for run in runs)
        on_epoch(RoundRecord(attempt=name, started_ms=started_ms, trials=trials))

    # A diverging config overflows on its way, and is told by its values.
    with np.errstate(over="ignore", invalid="ignore"):
        training = _Training(round_, attempt, report)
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
            scores = aligned(model, round_.folds, rows, scores, round_.probes) - model.offsets
            model = replace(model, offsets=winner.offsets(pooled, scores)[0])
            stored = to_bytes(model) if round_.keep_model else None
            test_scores = model.scores(rows.features, round_.test_rows)
            artifacts = Artifacts(test_scores, scores + model.offsets, stored)
        elif winner.curves.best > round_.to_place:
            is_whole = training.sample.validates_on_all
            scores = scores if is_whole else _out_of_fold(model, round_, rows.features)
            artifacts = Artifacts.of_runner_up(scores)
    if artifacts and round_.to_place < np.inf and (first := training.runs[0]).untuned is not None:
        # Of a subsample's other rows, only the kept model has scores.
        untuned = first.untuned if training.sample.validates_on_all else artifacts.out_of_fold
        artifacts = replace(artifacts, untuned=untuned)
    seconds = stopwatch.seconds
    record = RoundRecord(
        attempt=name,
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
    jobs = [partial(part.scores, features, rows) for part, rows in parts if part]
    return np.concatenate(in_threads(jobs, round_.threads))


class _Training:
    """`prefix` starts the names of its parts in a checkpoint."""

    def __init__(
        self,
        round_: Round,
        attempt: _Attempt,
        report: Callable[[Sequence[TrialRun]], None],
        prefix: str = "",
    ) -> None:
        self._round, self._attempt, self._report = round_, attempt, report
        self._checkpoints, self._prefix = attempt.checkpoints, prefix
        self._deadline = time.monotonic() + round_.seconds - max(0, time.time() - round_.sent_at)
        self._method = method = find_method(round_.method)
        self.device = attempt.device if method.has_network else "cpu"
        self._source = FoldSource(round_, method, attempt.rows)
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
        self._pruned_at = 0
        """The last rung that it has passed."""

    def train(self) -> None:
        longest, pruner = max(run.epochs for run in self.runs), self.runs[0].config.pruner
        if self._checkpoints and f"{self._prefix}round" in self._checkpoints.parts:
            self._restore(self._checkpoints)
        elif self._round.pruning and pruner == "asha":
            self._prune_at_low_fidelity()
        for rung, kept in rungs(longest, pruner).items() if self._round.pruning else []:
            if rung > self._pruned_at:
                self._advance_all(rung)
                self._prune(rung, kept, self._round.earlier if pruner == "asha" else ())
        self._advance_all(longest)
        self._put_away()  # Scoring the winner may take long too.
        self._grouping.encoded.clear()

    def leader(self) -> TrialRun | None:
        complete = [run for run in self.runs if run.state == "complete" and run.kept]
        return max(complete, key=lambda run: run.curves.best, default=None)

    def _prune(self, rung: int, kept: float, earlier: Sequence[Floats]) -> None:
        """A config whose recipe has yet to set in is left out of the race."""
        sound = (run for run in self.runs if run.state in (None, "complete"))
        racing = [run for run in sound if run.curves.last_stage < rung]
        rivals = [float(best[rung - 1]) for best in earlier if len(best) >= rung]
        behind = lagging({run.trial.number: run.curves for run in racing}, kept, rivals)
        for run in _running(racing):
            if run.trial.number in behind:
                run.end("pruned")
        self._pruned_at = rung

    def _prune_at_low_fidelity(self) -> None:
        """Only the config with the best cheap fit is fitted in full."""
        if not (cheaper := self._method.low_fidelity) or len(self.runs) < 2:
            return
        trials = tuple(
            replace(run.trial, params={**run.trial.params, **cheaper(run.config)})
            for run in self.runs
        )
        cheap = replace(self._round, trials=trials, pruning=False)
        fits = _Training(cheap, self._attempt, lambda runs: None, "cheap ")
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
            if not self._grouping.fits and self._trainers:
                self._put_away()
            self._trainers[group] = GroupTrainer(
                group, self._source, self.device, self._checkpoints, self._prefix
            )
        trainer = self._trainers[group]
        while (epoch := trainer.epochs_done) < epochs:
            begun = time.monotonic()
            while trainer.epochs_done == epoch:
                self._step(trainer)
            self._report(self.runs)
            if 2 * time.monotonic() - begun > self._deadline:  # One more epoch would pass it.
                for run in (run for run in _running(self.runs) if run.epochs_done):
                    run.end("complete")
                    self.notes.add(CUT_SHORT)
        leader = self.leader()
        for run in self.runs:
            if run.state and run is not leader:
                run.kept = None

    def _step(self, trainer: GroupTrainer) -> None:
        begun = self._attempt.stopwatch.seconds
        trainer.step(self._round.threads)
        self.notes |= trainer.notes
        if self._checkpoints and self._checkpoints.is_due(self._attempt.stopwatch.seconds - begun):
            self._save(self._checkpoints)

    def _put_away(self) -> None:
        """Frees the learners. A long round later loads them, and a short one trains them again."""
        if self._checkpoints and self._checkpoints.parts:
            self._save(self._checkpoints)
        self._trainers.clear()

    def _save(self, checkpoints: Checkpoints) -> None:
        if CUT_SHORT in self.notes:
            return  # A run with more time goes on from before the cut.
        learners = learners_of(_running(self.runs), checkpoints.parts, self._prefix)
        epoch = max(run.epochs_done for run in self.runs)
        checkpoints.save(self._parts(), learners, epoch, self._attempt.stopwatch.seconds)

    def _parts(self) -> Iterator[Part]:
        facts = {"pruned_at": self._pruned_at, "notes": sorted(self.notes)}
        version = f"{self._pruned_at} {len(self.notes)}"
        yield Part(f"{self._prefix}round", version, partial(saving.packed, facts))
        for run in self.runs:
            yield from saving.parts_of(run, f"{self._prefix}trial {run.trial.number}")
        for trainer in self._trainers.values():
            yield from trainer.parts()

    def _restore(self, checkpoints: Checkpoints) -> None:
        facts, _ = saving.unpacked(checkpoints.read(f"{self._prefix}round"))
        self._pruned_at, self.notes = facts["pruned_at"], set(facts["notes"])
        for run in self.runs:
            saving.restore(run, f"{self._prefix}trial {run.trial.number}", checkpoints)


def _cuda() -> Any:
    import torch

    return torch.cuda


def _running(runs: Sequence[TrialRun]) -> list[TrialRun]:
    return [run for run in runs if not run.state]
