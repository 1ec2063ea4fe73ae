"""Runs a user's generator an epoch at a time, and validates and checkpoints it at each `yield`."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp.grad_scaler import GradScaler
from torch.optim.lr_scheduler import LRScheduler

from skewtune_trainables.api import Config, EpochResult, Member
from skewtune_trainables.arrays import NamedArrays
from skewtune_trainables.nn.batch_norm import allow_single_rows
from skewtune_trainables.nn.loop_fold import Fold, TrainingRows, kept_state, restore
from skewtune_trainables.nn.looped import validated
from skewtune_trainables.nn.networks import build_network, snapshot_network
from skewtune_trainables.nn.states import from_arrays, outline, to_arrays
from skewtune_trainables.nn.tensors import outputs_of, reseed, seeded
from skewtune_trainables.own_code import CodeError, blamed, load_function, located
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.seeds import derive_seed

MOST_CURVES = 50
ROWS_FOR_TRAIN_LOSS = 512
STATEFUL = torch.optim.Optimizer, LRScheduler, GradScaler, torch.Generator, np.random.Generator
ONCE_AN_EPOCH = "should yield once in each iteration of `for epoch in fold.epochs`"


class OwnLoop:
    """Python's, NumPy's and torch's default generators are seeded anew as each epoch begins.

    So loops that take turns cannot disturb each other, and a checkpoint needs no random state.
    """

    def __init__(self, member: Member, device: str) -> None:
        config, data = member.config, member.data
        self._member, self._device, self._name = member, device, config.trainable
        self._network = network = build_network(config, data.layout, member.seed).to(device)
        network.register_forward_pre_hook(_flattened)
        allow_single_rows(network)
        self._kept: list[Any] = [network]
        self._fold = Fold(network, TrainingRows(data), self._epochs(), device, data, self._kept)
        self._loop: Any = None
        self._epoch, self._has_begun = 0, False
        self._kept_in_setup: int | None = None
        """None until the loop takes its first of `fold.epochs`."""
        self._loaded: NamedArrays | None = None
        self._at_yield: object = None
        self._why_not_resumable: str | None = None

    def train_epoch(self, epoch: int) -> EpochResult:
        self._epoch, self._has_begun = epoch, False
        part = "setup" if self._loop is None else epoch
        with seeded(derive_seed(self._member.seed, part), self._device):
            numbers = self._numbers(self._next())
            modes = [(layer, layer.training) for layer in self._network.modules()]
            loss = numbers.pop("train_loss") if "train_loss" in numbers else self._train_loss()
            result = validated(self._network, self._member, epoch, loss, self._device)
        for layer, mode in modes:
            layer.training = mode
        self._at_yield = self._versions()
        curves = {key: value for key, value in numbers.items() if math.isfinite(value)}
        return replace(result, notes=tuple(self._notes()), curves=curves)

    def snapshot(self) -> Predictor:
        return snapshot_network(self._network, self._member.config, self._member.data.layout)

    def state(self) -> NamedArrays | None:
        if self._why_not_resumable:
            return None
        return self._loaded or to_arrays(list(map(kept_state, self._kept)))

    def load(self, state: NamedArrays) -> None:
        """The rest waits for the loop's setup, in which a new scheduler sets the learning rate."""
        self._network.load_state_dict(from_arrays(state)[0])
        self._loaded = state

    def _epochs(self) -> Iterator[int]:
        self._kept_in_setup = len(self._kept)
        if self._loaded:
            self._restore(from_arrays(self._loaded, self._device))
        self._loaded = None
        while self._epoch < self._member.config.epochs:
            if self._has_begun:
                self._refuse(f"{ONCE_AN_EPOCH}, but did not in epoch {self._epoch}.")
            if self._at_yield and self._at_yield != self._versions():
                self._refuse(
                    "changes the network or a kept object after its yield, where a checkpoint "
                    "would miss it. Make the yield the last line of the loop."
                )
            reseed(derive_seed(self._member.seed, self._epoch), self._device)
            self._has_begun = True
            yield self._epoch

    def _restore(self, states: list[Any]) -> None:
        if len(states) != len(self._kept):
            self._refuse("gives fold.keep more or fewer objects than its checkpoint holds.")
        for thing, state in zip(self._kept, states, strict=True):
            restore(thing, state)

    def _next(self) -> object:
        """What it yields for one more epoch."""
        with blamed(self._name):
            if self._loop is None:
                self._loop = load_function(self._name)(Config(self._member.config), self._fold)
            if not inspect.isgenerator(self._loop):
                self._refuse(f"is no generator: it {ONCE_AN_EPOCH}.")
            before = _torch_modes(self._device)
            yielded = next(self._loop, StopIteration)
        if yielded is StopIteration:
            epochs = self._member.config.epochs
            self._refuse(f"ended after {self._epoch} of {epochs} epochs. It {ONCE_AN_EPOCH}.")
        line = self._line()
        if _torch_modes(self._device) != before:  # They would hold for other configs too.
            self._refuse(f"yields inside no_grad or autocast, at {line}. Yield outside of it.")
        if self._kept_in_setup is not None and not self._has_begun:
            self._refuse(f"{ONCE_AN_EPOCH}, but yields at {line} without starting a new epoch.")
        return yielded

    def _numbers(self, yielded: object) -> dict[str, float]:
        given = yielded if isinstance(yielded, Mapping) else {"train_loss": yielded}
        numbers = {key: _number(value) for key, value in given.items()}
        wrong = [key for key, value in numbers.items() if value is None or not isinstance(key, str)]
        if wrong or not 0 < len(numbers) <= MOST_CURVES:
            gave = f"{len(numbers)} numbers"
            if wrong:
                gave = f"a {type(given[wrong[0]]).__name__}" + f" for {wrong[0]!r}" * (
                    given is yielded
                )
            self._refuse(
                f'should yield 1 to {MOST_CURVES} numbers by name, such as {{"train_loss": 0.3}}, '
                f"but {self._line()} gave {gave}."
            )
        return {key: value for key, value in numbers.items() if value is not None}

    def _train_loss(self) -> float:
        """For a loop that tells none: the cross-entropy of some training rows."""
        data = self._member.data
        rows = np.random.default_rng(data.seed).permutation(len(data.train))[:ROWS_FOR_TRAIN_LOSS]
        outputs = outputs_of(self._network, data.train_inputs[rows], self._device).cpu()
        return nn.functional.cross_entropy(outputs, torch.tensor(data.train_labels[rows])).item()

    def _versions(self) -> object:
        """Differs once anything that is kept has changed: torch counts a tensor's writes."""
        try:
            states = list(map(kept_state, self._kept))
            return repr(outline(states, lambda values: getattr(values, "_version", 0)))
        except TypeError as error:
            self._why_not_resumable = f"keeps a state in which {error}"
            return None

    def _notes(self) -> Iterator[str]:
        for name, thing in inspect.getgeneratorlocals(self._loop).items():
            if isinstance(thing, STATEFUL) and not any(thing is each for each in self._kept):
                self._why_not_resumable = f"does not pass '{name}' to fold.keep"
        if self._kept_in_setup is None:
            self._why_not_resumable = "does not loop over fold.epochs"
        elif len(self._kept) > self._kept_in_setup:
            self._why_not_resumable = "calls fold.keep after its first epoch began"
        if self._why_not_resumable:
            yield (
                f"'{self._name}' {self._why_not_resumable}, so after an interruption it starts "
                "again from its first epoch."
            )
        if self._member.data.train_weights is not None and "weights" not in vars(self._fold):
            yield f"'{self._name}' does not read fold.weights, so it trains without row weights."

    def _line(self) -> str:
        return f"line {self._loop.gi_frame.f_lineno}"

    def _refuse(self, what: str) -> NoReturn:
        if inspect.isgenerator(self._loop) and not self._loop.gi_running:
            self._loop.close()
        raise CodeError(f"{located(self._name)} {what}")


def _flattened(network: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The study's networks take flat rows, and a loop has images."""
    rows, *others = inputs
    return rows.flatten(1) if rows.ndim > 2 else rows, *others


def _torch_modes(device: str) -> tuple[bool, bool]:
    return torch.is_grad_enabled(), torch.is_autocast_enabled(torch.device(device).type)


def _number(value: object) -> float | None:
    if isinstance(value, Tensor | np.ndarray) and math.prod(value.shape) == 1:
        return float(value.item())
    return float(value) if isinstance(value, Real) else None
