"""One config's way through a round: its curves, and the epoch that it keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skewtune_trainables.api import EpochResult
from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions import metrics
from skewtune_trainables.decisions.metrics import Objective
from skewtune_trainables.decisions.offsets import fit_offsets
from skewtune_trainables.model import FoldModel, Model
from skewtune_trainables.round.records import Curves, RoundTask, Trial, TrialOutcome, TrialState
from skewtune_trainables.round.selection import best_merit, is_better


class PooledRows:
    """The validation rows of all inner folds, one fold after the other."""

    def __init__(self, task: RoundTask, labels: Ints) -> None:
        self.objective, self.classes = task.objective, task.classes
        self.labels = np.concatenate([labels[f.validation] for f in task.folds], dtype=np.int64)
        self.fold_shares = np.array([len(f.validation) for f in task.folds]) / len(self.labels)
        searched = labels[np.concatenate([task.folds[0].train, task.folds[0].validation])]
        self.focus = metrics.focus_classes(np.bincount(searched, minlength=task.classes))

    def confusion(self, scores: Floats) -> Ints:
        return metrics.confusion_matrix(self.labels, scores.argmax(1), self.classes)

    def score(self, objective: Objective, scores: Floats, confusion: Ints) -> float:
        if objective in metrics.RANKING_OBJECTIVES:
            return metrics.ranking_score(objective, self.labels, scores, self.focus)
        return float(metrics.confusion_score(objective, confusion, self.focus))


@dataclass(frozen=True)
class Kept:
    model: Model
    scores: Floats
    """Of the pooled validation rows, offsets included."""


class TrialRun:
    def __init__(self, trial: Trial, rows: PooledRows) -> None:
        self.trial, self._rows = trial, rows
        self.curves = Curves([], [], [], [], [])
        self.state: TrialState | None = None
        """None while it trains."""
        self.kept: Kept | None = None
        """Given up once the config cannot win."""
        self._kept_epoch = 0

    @property
    def epochs_done(self) -> int:
        return len(self.curves.val_loss)

    def record(
        self, results: Sequence[EpochResult], snapshot: Callable[[], tuple[FoldModel, ...]]
    ) -> None:
        """Take the next epoch's results, by fold. If the snapshot fails, nothing has changed."""
        rows, epoch = self._rows, self.epochs_done
        train_loss = sum(result.train_loss for result in results) / len(results)
        val_loss = float(rows.fold_shares @ [result.val_loss for result in results])
        scores = np.concatenate([result.val_scores for result in results], dtype=np.float32)
        if not (np.isfinite(train_loss + val_loss) and np.isfinite(scores).all()):
            self.end("diverged")
            return
        offsets = np.zeros(rows.classes, dtype=np.float32)
        if self.trial.config.decision == "tuned":
            offsets = fit_offsets(rows.objective, rows.labels, scores, rows.focus)
            scores += offsets
        confusion = rows.confusion(scores)
        gmean = rows.score("gmean", scores, confusion)
        value = (
            gmean if rows.objective == "gmean" else rows.score(rows.objective, scores, confusion)
        )
        past = self.curves
        curves = Curves(
            [*past.train_loss, train_loss],
            [*past.val_loss, val_loss],
            [*past.val_objective, value],
            [*past.val_gmean, gmean],
            [*past.val_recall, metrics.recalls(confusion).tolist()],
        )
        if epoch == 0 or is_better(curves, epoch, self._kept_epoch):
            self.kept, self._kept_epoch = Kept(Model(snapshot(), offsets), scores), epoch
        self.curves = curves
        if self.epochs_done == self.trial.config.epochs:
            self.end("complete")

    def end(self, state: TrialState) -> None:
        self.state = state
        if state != "complete":
            self.kept = None

    def outcome(self) -> TrialOutcome:
        if self.state is None or self.state == "diverged":
            return TrialOutcome(self.trial.number, "diverged", self.curves, None, None)
        merit = best_merit(self.curves)
        return TrialOutcome(self.trial.number, self.state, self.curves, self._kept_epoch + 1, merit)
