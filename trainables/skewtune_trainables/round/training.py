"""A round: configs train on each inner fold, laggards are pruned, and the best scores the test."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from skewtune_trainables.arrays import Ints
from skewtune_trainables.decisions.metrics import OBJECTIVES
from skewtune_trainables.features import Features
from skewtune_trainables.methods import METHODS
from skewtune_trainables.round.cohort import Cohort
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.plan import Group, plan_round
from skewtune_trainables.round.pruning import laggards, rungs
from skewtune_trainables.round.records import Curves, RoundOutcome, RoundTask, RoundWinner
from skewtune_trainables.round.selection import best_merit
from skewtune_trainables.round.trial_run import PooledRows, TrialRun

OnEpoch = Callable[[Mapping[int, Curves], float], None]


def run_round(
    task: RoundTask,
    features: Features,
    labels: Ints,
    device: str = "cpu",
    on_epoch: OnEpoch | None = None,
) -> RoundOutcome:
    """The outcome follows from the task and the rows alone, and only the folds' labels are read.

    `on_epoch` gets the curves so far by trial number, and the share of the round that is done.
    """
    started = time.perf_counter()
    # A diverging config overflows on its way, and is told by its values.
    with np.errstate(over="ignore", invalid="ignore"):
        training = _Round(task, features, labels, device, on_epoch)
        training.train()
    outcomes = tuple(run.outcome() for run in training.runs)
    winner = training.winner()
    return RoundOutcome(outcomes, winner, training.notes(), time.perf_counter() - started)


class _Round:
    def __init__(
        self,
        task: RoundTask,
        features: Features,
        labels: Ints,
        device: str,
        on_epoch: OnEpoch | None,
    ) -> None:
        self._task, self._features, self._on_epoch = task, features, on_epoch
        self._method = method = METHODS[task.method]
        self._device = device if method.uses_gpu else "cpu"
        self._rows = PooledRows(task, labels)
        self.runs = [
            TrialRun(replace(trial, config=replace(trial.config, **method.fixed)), self._rows)
            for trial in task.trials
        ]
        self._source = FoldSource(task, method, features, labels)
        self._plan = plan_round(self.runs, self._source, method, self._device)
        self._cohorts: dict[Group, Cohort] = {}
        self._notes: set[str] = set()

    def train(self) -> None:
        longest = max(run.trial.config.epochs for run in self.runs)
        for rung in rungs(longest) if self._task.pruning else []:
            self._advance_all(rung)
            racing = [run for run in self.runs if run.state in (None, "complete")]
            behind = laggards({run.trial.number: run.curves for run in racing})
            for run in racing:
                if run.trial.number in behind and not run.state:
                    run.end("pruned")
        self._advance_all(longest)
        self._cohorts.clear()
        self._plan.encoded.clear()

    def notes(self) -> tuple[str, ...]:
        return tuple(sorted(self._notes))

    def winner(self) -> RoundWinner | None:
        run = self._leader()
        if run is None or run.kept is None:
            return None
        model, scores = run.kept.model, run.kept.scores
        confusion = self._rows.confusion(scores)
        return RoundWinner(
            run.trial.number,
            {name: self._rows.score(name, scores, confusion) for name in OBJECTIVES},
            model.scores(self._features.take(self._task.test_rows)),
            model.to_bytes() if self._task.keep_model else None,
        )

    def _advance_all(self, epochs: int) -> None:
        while group := self._next_group(epochs):
            try:
                self._advance(group, epochs)
                continue
            except (MemoryError, RuntimeError) as error:
                if not (_is_out_of_memory(error) and self._plan.make_room(group)):
                    raise
            # Only now has the traceback let go of the tensors.
            self._cohorts.clear()
            gc.collect()

    def _next_group(self, epochs: int) -> Group | None:
        """Of those that are behind, one that is in memory comes first."""
        self._cohorts = {
            group: cohort for group, cohort in self._cohorts.items() if _running(group)
        }
        groups = [*self._cohorts, *self._plan.groups]
        return next(
            (g for g in groups if any(run.epochs_done < epochs for run in _running(g))), None
        )

    def _advance(self, group: Group, epochs: int) -> None:
        if group not in self._cohorts:
            if not self._plan.fits:
                self._cohorts.clear()
            self._cohorts[group] = Cohort(_running(group), self._source, self._method, self._device)
        cohort = self._cohorts[group]
        while cohort.epochs_done < epochs and _running(group):
            cohort.train_epoch()
            self._notes |= cohort.notes
            self._report()
        leader = self._leader()
        for run in self.runs:
            if run.state and run is not leader:
                run.kept = None

    def _leader(self) -> TrialRun | None:
        complete = [run for run in self.runs if run.state == "complete" and run.kept]
        return max(complete, key=lambda run: best_merit(run.curves), default=None)

    def _report(self) -> None:
        if self._on_epoch:
            planned = sum(run.trial.config.epochs for run in self.runs)
            left = sum(run.trial.config.epochs - run.epochs_done for run in _running(self.runs))
            curves = {run.trial.number: run.curves for run in self.runs if run.epochs_done}
            self._on_epoch(curves, 1 - left / planned)


def _running(runs: Sequence[TrialRun]) -> list[TrialRun]:
    return [run for run in runs if not run.state]


def _is_out_of_memory(error: Exception) -> bool:
    """torch's CPU allocator raises a plain RuntimeError."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "CPUAllocator" in str(error)
