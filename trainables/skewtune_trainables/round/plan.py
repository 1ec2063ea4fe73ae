"""Which configs of a round train together, and whether all of them fit in memory at once."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skewtune_trainables.api import Member
from skewtune_trainables.arrays import Inputs
from skewtune_trainables.method import Method
from skewtune_trainables.round.folds import EncodedFolds, FoldSource
from skewtune_trainables.round.trial_run import TrialRun

CPU_BUDGET = 2**30
"""Bytes. A host that runs out of memory kills the process, whereas a GPU raises an error."""
BYTES_PER_WEIGHT = 24
"""Float32: itself, its gradient, Adam's two means and its step, and the kept epoch's copy."""
ASSUMED_WEIGHTS = 2_000_000
"""Of a network that is no MLP."""

Group = tuple[TrialRun, ...]


@dataclass
class Plan:
    groups: list[Group]
    fits: bool
    """If not, one group at a time is in memory."""
    encoded: list[EncodedFolds]
    """Held here only so that they need not be encoded again."""

    def make_room(self, failed: Group) -> bool:
        """After a group ran out of memory. False if there is nothing left to try."""
        running = tuple(run for run in failed if not run.state)
        self.encoded = []
        if self.fits and len(self.groups) > 1:
            self.fits = False
            return True
        # Even its last running config gets a fresh start: the others may still have held memory.
        if len(failed) < 2:
            return False
        index, half = self.groups.index(failed), len(running) // 2
        self.groups[index : index + 1] = filter(None, [running[:half], running[half:]])
        self.fits = False
        return True


def plan_round(runs: Sequence[TrialRun], source: FoldSource, method: Method, device: str) -> Plan:
    budget = CPU_BUDGET if device == "cpu" else math.inf
    row_bytes: dict[Hashable, int] = {}
    weight_bytes: dict[TrialRun, int] = {}
    held: dict[Hashable, EncodedFolds] = {}
    groups: dict[Hashable, list[list[TrialRun]]] = {}

    def size(some: Sequence[TrialRun]) -> int:
        keys = {source.key(run.trial.config) for run in some}
        return sum(row_bytes[key] for key in keys) + sum(weight_bytes[run] for run in some)

    for run in sorted(runs, key=lambda run: source.key(run.trial.config)):
        key = source.key(run.trial.config)
        if key not in held and sum(row_bytes.values()) > budget:
            held.clear()
        held[key] = source.folds(run.trial.config)
        members = source.members(run.trial, held[key])
        shape, row_bytes[key], weight_bytes[run] = _measure(members, method)
        alike = groups.setdefault(shape if method.packs else run, [])
        if alike and size([*alike[-1], run]) <= budget:
            alike[-1].append(run)
        else:
            alike.append([run])
    fits = size(runs) <= budget
    flat = [tuple(group) for alike in groups.values() for group in alike]
    worth_holding = fits or len(row_bytes) == 1
    return Plan(flat, fits, list(held.values()) if worth_holding else [])


def _measure(members: Sequence[Member], method: Method) -> tuple[Hashable, int, int]:
    """A config's shape, and the bytes of its rows and of its networks."""
    rows = sum(_bytes(m.data.train_inputs) + _bytes(m.data.validation_inputs) for m in members)
    extra = (
        method.extra_weights(m.data.layout.width, m.data.class_counts.tolist()) for m in members
    )
    return members[0].shape, rows, BYTES_PER_WEIGHT * (sum(map(_weights, members)) + sum(extra))


def _bytes(inputs: Inputs) -> int:
    if isinstance(inputs, np.ndarray):
        return inputs.nbytes
    return int(inputs.data.nbytes + inputs.indices.nbytes)


def _weights(member: Member) -> int:
    config, layout = member.config, member.data.layout
    if config.network != "mlp":
        return ASSUMED_WEIGHTS
    return sum(a * b for a, b in pairwise((layout.width, *config.hidden, layout.classes)))
