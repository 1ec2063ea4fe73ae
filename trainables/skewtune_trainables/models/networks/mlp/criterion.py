"""Each member's own loss form, and its gradient worked out by hand.

Every gradient is `(link(outputs) - targets) * slope * row weight`. Members come sorted by form,
so that a family of forms is a slice, and no member's numbers pass through another's formula.
Any other loss takes its gradient by the outputs from autograd. A batch is `[M, C, B]` in here.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from skewtune_trainables.api import Member
from skewtune_trainables.losses import BATCH_LOSSES, LOSSES, Loss
from skewtune_trainables.losses.sadouk import HINGE_POWERS
from skewtune_trainables.models.networks.mlp.blocks import runs
from skewtune_trainables.models.networks.mlp.launchers import Work

FORM_ORDER = ("l2", "cross_entropy", "hinge", "hinge2", "hinge3", "l2_sigmoid", "mfe", "msfe")
POWER_FACTORS = {"l2": 2, "l2_sigmoid": 2, **HINGE_POWERS}

sigmoid_backward = torch.ops.aten.sigmoid_backward.grad_input


def l2(outputs: Tensor, targets: Tensor, errors: Tensor) -> None:
    torch.sub(outputs, targets, out=errors)


def cross_entropy(outputs: Tensor, targets: Tensor, errors: Tensor) -> None:
    torch.sub(outputs.softmax(1), targets, out=errors)


def sigmoid(outputs: Tensor, targets: Tensor, errors: Tensor) -> None:
    squashed = outputs.sigmoid()
    sigmoid_backward(squashed - targets, squashed, grad_input=errors)


def msfe(outputs: Tensor, targets: Tensor, errors: Tensor) -> None:
    """The slope is the summed squared error of the row's class."""
    squashed = outputs.sigmoid()
    misses = squashed - targets
    sigmoid_backward(misses, squashed, grad_input=errors)
    class_totals = torch.bmm(misses.square_().sum(1, keepdim=True), targets.mT)
    errors.mul_(torch.bmm(class_totals, targets))


class Hinge:
    """The slope is the hinge to one less than its power. Members come sorted by power."""

    def __init__(self, forms: Sequence[str], errors: Tensor) -> None:
        self._lowered, self._hinges = torch.empty_like(errors), torch.empty_like(errors[:, :1])
        self._rivals = torch.empty_like(self._hinges, dtype=torch.int64)
        self._ones = torch.ones_like(self._hinges)
        powers = [HINGE_POWERS[form] for form in forms]
        starts = [bisect_left(powers, power) for power in range(2, powers[-1] + 1)]
        self._factors = [(errors[start:], self._hinges[start:]) for start in starts]

    def __call__(self, outputs: Tensor, targets: Tensor, errors: Tensor) -> None:
        lowered = torch.sub(outputs, targets, out=self._lowered)
        torch.max(lowered, 1, keepdim=True, out=(self._hinges, self._rivals))
        torch.neg(targets, out=errors).scatter_add_(1, self._rivals, self._ones)
        if self._factors:
            torch.sum(lowered.mul_(errors), 1, keepdim=True, out=self._hinges)
        for own, hinges in self._factors:
            own.mul_(hinges)


class Autograd:
    """The row weights go in before the gradient: one row's loss may depend on the others."""

    def __init__(self, losses: Sequence[Loss]) -> None:
        self._losses = losses

    def __call__(self, outputs: Tensor, targets: Tensor, weights: Tensor, errors: Tensor) -> None:
        with torch.inference_mode(False), torch.enable_grad():
            leaves = outputs.mT.clone(memory_format=torch.contiguous_format).requires_grad_()
            members = zip(self._losses, leaves, targets.max(1).indices, strict=True)
            losses = torch.stack([loss.rows(own, labels) for loss, own, labels in members])
            (gradient,) = torch.autograd.grad(losses, leaves, weights[:, 0].clone())
        errors.copy_(gradient.mT)


Gradient = Callable[[Tensor, Tensor, Tensor], None]
GRADIENTS: dict[str, Gradient] = {
    "l2": l2,
    "cross_entropy": cross_entropy,
    "l2_sigmoid": sigmoid,
    "mfe": sigmoid,
    "msfe": msfe,
}


def form_order(member: Member) -> int:
    """Losses with no gradient by hand come last."""
    name = member.loss.name
    by_hand = name in FORM_ORDER and member.loss is LOSSES[name]
    return FORM_ORDER.index(name) if by_hand else len(FORM_ORDER)


def all_by_hand(members: Sequence[Member]) -> bool:
    return all(form_order(member) < len(FORM_ORDER) for member in members)


def _gradient(forms: Sequence[str], errors: Tensor) -> Gradient:
    return Hinge(forms, errors) if forms[0] in HINGE_POWERS else GRADIENTS[forms[0]]


class Criterion:
    """For a chunk of steps: call `load`, then for each step `take`, its `families` and `give`.

    They replace a network's `outputs`, `[M, B, C]`, with the loss's gradient by them.
    """

    def __init__(self, members: Sequence[Member], outputs: Tensor, steps: int) -> None:
        losses = [member.loss for member in members]
        forms = [(*FORM_ORDER, "")[form_order(member)] for member in members]
        self._forms = [(forms[run.start], run) for run in runs(forms)]
        self._by_loss = [(losses[run.start], run) for run in runs(losses)]
        self._network_outputs = outputs.mT
        self._errors = errors = outputs.new_zeros(outputs.mT.shape, dtype=torch.float32)
        self._class_weights = errors.new_tensor(np.stack([m.class_weights for m in members]))
        shifts = np.stack([member.logit_shift for member in members])
        self._shift = errors.new_tensor(shifts).unsqueeze(2) if shifts.any() else None
        self._outputs, self._targets = errors.new_zeros(2, steps, *errors.shape)
        self._row_weights = errors.new_zeros(steps, len(members), 1, errors.shape[2])
        self._step_outputs, self._step_weights = self._outputs.unbind(), self._row_weights.unbind()
        by_hand = runs([GRADIENTS.get(form, form in HINGE_POWERS) for form in forms if form])
        self.families: list[list[Work]] = [[] for _ in range(steps)]
        """For each step, calls that can go side by side."""
        for run in by_hand:
            own = errors[run]
            family = _gradient(forms[run], own)
            parts = zip(self.families, self._outputs[:, run], self._targets[:, run], strict=True)
            for calls, step_outputs, step_targets in parts:
                calls.append(partial(family, step_outputs, step_targets, own))
        self._others = slice(sum(map(bool, forms)), None)
        self._autograd = Autograd(losses[self._others]) if "" in forms else None

    def load(self, labels: Tensor) -> None:
        """`[steps, M, B]`."""
        steps, _, batch = labels.shape
        targets = self._targets[:steps].zero_().scatter_(2, labels.unsqueeze(2), 1)
        by_class = targets.sum(3)
        for form, run in self._forms:
            if form in BATCH_LOSSES:
                by_class[:, run].pow_(-1 if form == "mfe" else -2)
            else:
                by_class[:, run] = self._class_weights[run] * (POWER_FACTORS.get(form, 1) / batch)
        torch.gather(by_class, 2, labels, out=self._row_weights[:steps, :, 0])

    def take(self, step: int) -> None:
        self._step_outputs[step].copy_(self._network_outputs)
        if self._shift is not None:
            self._step_outputs[step].add_(self._shift)

    def give(self, step: int) -> None:
        weights = self._step_weights[step]
        torch.mul(self._errors, weights, out=self._network_outputs)
        if self._autograd:
            parts = self._step_outputs[step], self._targets[step], weights, self._network_outputs
            self._autograd(*(part[self._others] for part in parts))

    def chunk_total(self, labels: Tensor) -> Tensor:
        """`[M]`: the sum of the batch losses of the chunk that these labels were loaded for."""
        steps = len(labels)
        return self._losses(self._outputs[:steps], labels, self._targets[:steps]).sum(0)

    def value(self, scores: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        """`[M, C, rows]` to `[M]`. A row whose target is all zeros does not count."""
        shifted = scores if self._shift is None else scores + self._shift
        return self._losses(shifted, labels, targets)

    def _losses(self, outputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        """As `Loss.batch`, but all members' rows are added up at once."""
        outputs = outputs.mT
        rows = [loss.rows(outputs[..., m, :, :], labels[..., m, :]) for loss, m in self._by_loss]
        totals, counts = (torch.cat(rows, -2).unsqueeze(-2) * targets).sum(-1), targets.sum(-1)
        losses = (self._class_weights * totals).sum(-1) / counts.sum(-1)
        for loss, m in self._by_loss:
            if loss.of_class_means:
                means = totals[..., m, :] / counts[..., m, :].clamp(min=1)
                losses[..., m] = loss.of_class_means(means)
        return losses
