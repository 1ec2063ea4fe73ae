"""Configs that share one learner, and so train in step."""

from collections.abc import Sequence
from functools import partial

from skewtune_trainables.api import Learner, Member, OneByOne
from skewtune_trainables.method import Method
from skewtune_trainables.model import FoldModel
from skewtune_trainables.nn.looped import SoloNetwork
from skewtune_trainables.nn.packs.learner import PackedLearner
from skewtune_trainables.nn.tensors import denormals_flushed
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.trial_run import TrialRun


def make_learner(method: Method, members: Sequence[Member], device: str) -> Learner:
    if method.learner:
        return method.learner(members, device)
    if members[0].config.network == "mlp" and not members[0].data.layout.sparse:
        return PackedLearner(members, device)
    return OneByOne({member: SoloNetwork(member, device) for member in members})


class Cohort:
    """Training starts at epoch 0. Epochs that a config has already recorded are only replayed."""

    def __init__(
        self, runs: Sequence[TrialRun], source: FoldSource, method: Method, device: str
    ) -> None:
        self._folds = {run: source.folds(run.trial.config) for run in runs}
        self._members = {run: source.members(run.trial, self._folds[run]) for run in runs}
        self.epochs_done = 0
        self.notes = {note for folds in self._folds.values() for note in folds.notes}
        everyone = [member for members in self._members.values() for member in members]
        self._learner = make_learner(method, everyone, device)

    def train_epoch(self) -> None:
        ended = [run for run in self._members if run.state]
        if ended:
            self._learner.drop({member for run in ended for member in self._members.pop(run)})
        with denormals_flushed():
            results = self._learner.train_epoch(self.epochs_done)
        self.notes.update(note for result in results.values() for note in result.notes)
        for run, members in self._members.items():
            if run.epochs_done == self.epochs_done:
                run.record([results[member] for member in members], partial(self._snapshot, run))
        self.epochs_done += 1

    def _snapshot(self, run: TrialRun) -> tuple[FoldModel, ...]:
        folds = list(zip(self._folds[run].encoders, self._members[run], strict=True))
        return tuple(
            FoldModel(encoder, self._learner.snapshot(member))
            for encoder, member in (folds if run.trial.config.ensemble else folds[:1])
        )
