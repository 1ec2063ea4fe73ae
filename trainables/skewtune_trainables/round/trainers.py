"""Trains a group of configs, one model's epoch at a time, and saves and loads its learners."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any, TypeVar

import numpy as np

from skewtune_trainables.api import EpochResult, Learner, Member, Method, OneByOne
from skewtune_trainables.arrays import Floats
from skewtune_trainables.learner import state_of
from skewtune_trainables.losses import LOSSES
from skewtune_trainables.own_code import CodeError, located
from skewtune_trainables.predictors.ensemble import Encoded, Ensemble
from skewtune_trainables.predictors.files import from_files, to_bytes, unzipped
from skewtune_trainables.round.checkpoints import Checkpoints, Part, restoring
from skewtune_trainables.round.folds import FoldSource
from skewtune_trainables.round.groups import make_learner
from skewtune_trainables.round.saving import SavedPredictor, packed, unpacked
from skewtune_trainables.round.selection import TrialRun

STATE = "state/"

Result = TypeVar("Result")


@dataclass(eq=False)
class _Unit:
    """What trains an epoch in one go: a member that trains alone, or else a whole learner."""

    name: str
    learner: Learner
    source: Any
    """The solo or the learner, which may be `Resumable`."""
    runs: dict[Member, TrialRun]
    epochs_done: int = 0
    results: dict[Member, EpochResult] = field(default_factory=dict)
    """Of the last epoch, while they wait for those of their config's other folds."""
    fitted: Any = None
    """The model of a member that has no state, from a checkpoint after its last epoch."""

    @property
    def is_running(self) -> bool:
        return any(not run.state for run in self.runs.values())

    def drop_ended(self, epoch: int) -> None:
        """A replay drops each where it first ended, as a pack's rounding depends on its size."""
        ended = {m for m, run in self.runs.items() if run.state and run.epochs_trained <= epoch}
        if ended:
            self.learner.drop(ended)
            self.runs = {member: run for member, run in self.runs.items() if member not in ended}

    def snapshot(self, member: Member) -> Any:
        return self.fitted or self.learner.snapshot(member)

    def save(self) -> bytes | None:
        """With no state to give, there is only something to save after its last epoch."""
        if (state := state_of(self.source)) is not None:
            arrays = {STATE + name: each for name, each in state.items()}
        elif any(
            self.epochs_done == self.runs[member].epochs and math.isfinite(result.val_loss)
            for member, result in self.results.items()
        ):
            arrays = {"fitted": np.frombuffer(to_bytes(self.snapshot(*self.runs)), np.uint8)}
        else:
            return None
        facts: dict[str, Any] = {"epochs": self.epochs_done}
        for result in self.results.values():  # Only a member that trains alone ever waits.
            facts["result"] = {**vars(result), "val_scores": None}
            arrays["scores"] = result.val_scores
        return packed(facts, arrays)

    def load(self, content: bytes) -> None:
        facts, arrays = unpacked(content)
        self.epochs_done = facts["epochs"]
        self.drop_ended(self.epochs_done - 1)
        if "result" in facts:
            result = EpochResult(**{**facts["result"], "val_scores": arrays.pop("scores")})
            self.results = dict.fromkeys(self.runs, result)
        if "fitted" in arrays:
            self.fitted = SavedPredictor(from_files(unzipped(arrays["fitted"].tobytes())))
        else:
            with restoring():
                self.source.load({name.removeprefix(STATE): each for name, each in arrays.items()})


class GroupTrainer:
    """Each learner starts where the checkpoint has it, or else at epoch 0. Epochs that a config
    has already recorded are only replayed. `prefix` starts the names of its parts there."""

    def __init__(
        self,
        group: Sequence[TrialRun],
        source: FoldSource,
        device: str,
        checkpoints: Checkpoints | None = None,
        prefix: str = "",
    ) -> None:
        runs = [run for run in group if not run.state or run.epochs_trained]
        self._folds = {run: source.folds(run.config) for run in runs}
        self._members = {r: source.members(r.config, r.trial.seed, self._folds[r]) for r in runs}
        self._method, self._refits = source.method, source.refits
        self._validates_later = not source.sample.validates_on_all
        self.notes = {note for folds in self._folds.values() for note in folds.notes}
        everyone = {member: run for run, members in self._members.items() for member in members}
        learner = make_learner(source.method, list(everyone), device)
        self._units = list(self._split(learner, everyone, prefix))
        self._let_go()
        for unit in self._units:
            if checkpoints and unit.name in checkpoints.parts:
                unit.load(checkpoints.read(unit.name))

    @property
    def epochs_done(self) -> float:
        """By all of its configs that still run."""
        return min((unit.epochs_done for unit in self._units if unit.is_running), default=math.inf)

    def step(self, threads: int = 1) -> None:
        """Trains one epoch of the model, or the pack of models, that is furthest behind.

        With more `threads`, so many of those train at once.
        """
        self._let_go()
        epoch = min(unit.epochs_done for unit in self._units)
        units = [unit for unit in self._units if unit.epochs_done == epoch][:threads]
        trained = in_threads([partial(self._train, unit) for unit in units], threads)
        for unit, results in zip(units, trained, strict=True):
            self._count(unit, results)

    def _train(self, unit: _Unit) -> Mapping[Member, EpochResult]:
        unit.drop_ended(unit.epochs_done)
        with _arithmetic(self._method):
            return unit.learner.train_epoch(unit.epochs_done)

    def _count(self, unit: _Unit, results: Mapping[Member, EpochResult]) -> None:
        epoch = unit.epochs_done
        unit.epochs_done += 1
        self.notes.update(note for result in results.values() for note in result.notes)
        new = {m: run for m, run in unit.runs.items() if run.epochs_trained == epoch}
        unit.results = {member: _checked(results[member], member) for member in new}
        units = {member: each for each in self._units for member in each.runs}
        for run in dict.fromkeys(new.values()):
            if all(units[member].epochs_done > epoch for member in self._members[run]):
                self._add_epoch(run, units)

    def parts(self) -> Iterator[Part]:
        for unit in self._units:
            if unit.is_running and unit.epochs_done:
                yield Part(unit.name, str(unit.epochs_done), unit.save)

    def _split(
        self, learner: Learner, runs: dict[Member, TrialRun], prefix: str
    ) -> Iterator[_Unit]:
        def name(members: Collection[Member]) -> str:
            places = (f" {runs[m].trial.number}/{self._members[runs[m]].index(m)}" for m in members)
            return f"{prefix}learner{''.join(places)}"

        if type(learner) is not OneByOne:
            yield _Unit(name(runs), learner, learner, runs)
            return
        for member, solo in learner.solos.items():
            yield _Unit(name([member]), OneByOne({member: solo}), solo, {member: runs[member]})

    def _let_go(self) -> None:
        self._units = [unit for unit in self._units if unit.is_running]

    def _add_epoch(self, run: TrialRun, units: Mapping[Member, _Unit]) -> None:
        members = self._members[run]
        own = [units[member].results.pop(member) for member in members]
        if self._refits:  # Its stand-in rows count for nothing, unless it has diverged.
            own[-1] = replace(own[-1], val_scores=own[-1].val_scores[:0])
        run.add_epoch(own, partial(self._snapshot, run, units))
        self.notes.update(_why_diverged(members[0]) if run.state == "diverged" else ())

    def _snapshot(self, run: TrialRun, units: Mapping[Member, _Unit], offsets: Floats) -> Ensemble:
        folds = list(zip(self._folds[run].encoders, self._members[run], strict=True))
        needs_all = run.config.ensemble or self._refits or self._validates_later
        parts = tuple(
            Encoded(encoder, units[member].snapshot(member))
            for encoder, member in (folds if needs_all else folds[:1])
        )
        if self._refits:
            return Ensemble(parts[-1:], offsets, parts[:-1])
        if needs_all and not run.config.ensemble:
            return Ensemble(parts[:1], offsets, parts)
        return Ensemble(parts, offsets)


def in_threads(jobs: Sequence[Callable[[], Result]], threads: int) -> list[Result]:
    """With one, they run in the caller's, which holds the device and the settings of torch."""
    if threads == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(call, jobs))


def learners_of(runs: Sequence[TrialRun], parts: Collection[str], prefix: str) -> list[str]:
    """Those of a checkpoint's parts that hold a learner of any of these configs."""
    own = (name for name in parts if name.startswith(f"{prefix}learner"))
    return [name for name in own if any(f" {run.trial.number}/" in name for run in runs)]


def _arithmetic(method: Method) -> AbstractContextManager[None]:
    """Methods with no network do not wait for torch to be imported."""
    if not method.has_network:
        return nullcontext()
    from skewtune_trainables.nn.tensors import denormals_flushed

    return denormals_flushed()


def _checked(result: EpochResult, member: Member) -> EpochResult:
    """With plain numbers, which a checkpoint gives back as they were."""
    wanted = (len(member.data.validation_labels), member.data.layout.classes)
    if (shape := np.shape(result.val_scores)) != wanted:
        raise CodeError(f"The learner's val_scores should have the shape {wanted}, not {shape}.")
    curves = {name: float(value) for name, value in result.curves.items()}
    losses = float(result.train_loss), float(result.val_loss)
    return EpochResult(*losses, result.val_scores, curves=curves)


def _why_diverged(member: Member) -> list[str]:
    loss = member.loss
    if not np.isfinite(member.class_weights + member.logit_shift).all():
        return ["The method's class weights or logit shifts hold NaN or inf."]
    if loss in LOSSES.values() or loss.is_finite(member.data.layout.classes):
        return []
    return [f"The loss {located(loss.name)} or its gradient is NaN or inf for ordinary outputs."]
