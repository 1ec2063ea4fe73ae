"""SGD and Adam as `torch.optim` has them, with a learning rate and a decay for each member.

A step is `begin_step()`, then `gradient * scale` added to each block of `sink`, then `end_step()`.
What changes from one chunk of steps to the next lies in tensors, so that a chunk can be replayed.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate

import torch
from torch import Tensor

MOMENTUM = 0.9
LARGEST_SCALE = 1e4
FLOATS_IN_CACHE_LINE = 16
GPU_ADAM_PARTS = 32
"""On a card, fused Adam gives each 65,536 weights of a tensor to one block of threads. It takes up
to 36 tensors in one launch, so a small pack is quicker in parts."""


class Blocks:
    """Zeroed `[M, rows, columns]` tensors that lie in one flat buffer."""

    def __init__(self, shapes: Sequence[Sequence[int]], device: str | torch.device) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        starts = [0, *accumulate(size + -size % FLOATS_IN_CACHE_LINE for size in sizes)]
        self.flat = torch.zeros(starts.pop(), device=device)
        self.blocks = [
            self.flat[start : start + size].view(tuple(shape))
            for start, size, shape in zip(starts, sizes, shapes, strict=True)
        ]
        self.by_member = [self.flat.view(1, 1, -1)] if shapes[0][0] == 1 else self.blocks
        """The fewest views that cover all blocks with the members first."""

    def zeros_like(self) -> "Blocks":
        return Blocks([block.shape for block in self.blocks], self.flat.device)

    def parts(self, most: int) -> list[Tensor]:
        """Of the flat buffer, each in whole cache lines."""
        return [part.flatten() for part in self.flat.view(-1, FLOATS_IN_CACHE_LINE).chunk(most)]


class Sgd:
    """Gradients go straight into the momentum.

    Rather than shrink the momentum at each step, which is a pass over it, new gradients are scaled
    up by as much. `sink` is the momentum times `scale`.
    """

    BUFFERS = 1

    def __init__(self, weights: Blocks, learning_rate: Tensor, decay: Tensor | None) -> None:
        self.sink = weights.zeros_like()
        self.scale = 1.0
        self.state = [self.sink]
        self._pairs = list(zip(weights.by_member, self.sink.by_member, strict=True))
        self._learning_rate, self._decay = learning_rate, decay

    def resume(self, steps_done: int) -> None:
        """No step depends on how many came before."""

    def begin_step(self) -> None:
        if self.scale > LARGEST_SCALE:
            self._undo_scale()
        self.scale /= MOMENTUM
        if self._decay is not None:
            for weight, momentum in self._pairs:
                momentum.addcmul_(weight, self._decay, value=self.scale)

    def end_step(self) -> None:
        for weight, momentum in self._pairs:
            weight.addcmul_(momentum, self._learning_rate, value=-1 / self.scale)

    def end_chunk(self) -> None:
        self._undo_scale()

    def _undo_scale(self) -> None:
        self.sink.flat.div_(self.scale)
        self.scale = 1.0


def fused_adam(
    weights: Sequence[Tensor],
    means: Sequence[Tensor],
    squares: Sequence[Tensor],
    steps_done: int,
    *,
    lr: float,
    beta1: float,
    decay: float,
    decoupled: bool = False,
) -> Callable[[Sequence[Tensor]], None]:
    """A function that takes one step, from gradients that lie in memory as the weights do.

    It is `torch.optim.Adam(fused=True)` without the class, which would import torch's compiler.
    """
    steps = weights[0].new_full((), steps_done, dtype=torch.float32)
    return _counted_adam(weights, means, squares, steps, lr, beta1, decay, decoupled)


def _counted_adam(
    weights: Sequence[Tensor],
    means: Sequence[Tensor],
    squares: Sequence[Tensor],
    steps: Tensor,
    lr: float,
    beta1: float,
    decay: float,
    decoupled: bool,
) -> Callable[[Sequence[Tensor]], None]:
    # The checks of `torch.optim.adam.adam` take as long as the step of 40,000 weights.
    kernel = torch._fused_adamw_ if decoupled else torch._fused_adam_
    one = torch.ones_like(steps)

    def step(gradients: Sequence[Tensor]) -> None:
        steps.add_(one)
        kernel(
            list(weights),
            list(gradients),
            list(means),
            list(squares),
            [],
            [steps] * len(weights),
            lr=lr,
            beta1=beta1,
            beta2=0.999,
            eps=1e-8,
            weight_decay=decay,
            amsgrad=False,
            maximize=False,
        )

    return step


class Adam:
    """One fused call gives every member's step for a learning rate of 1."""

    BUFFERS = 4

    def __init__(self, weights: Blocks, learning_rate: Tensor, decay: Tensor | None) -> None:
        self.sink = weights.zeros_like()
        self.scale = 1.0
        self.state = [weights.zeros_like(), weights.zeros_like()]
        self._weights, self._learning_rate, self._decay = weights, learning_rate, decay
        self._unit_step = weights.zeros_like()
        self._steps = weights.flat.new_zeros(())
        parts = 1 if weights.flat.is_cpu else GPU_ADAM_PARTS
        self._gradients, step, mean, square = (
            each.parts(parts) for each in (self.sink, self._unit_step, *self.state)
        )
        # AdamW's own decay, at 1, wipes the last step from the buffer that stands in for weights.
        self._step = _counted_adam(
            step, mean, square, self._steps, lr=1.0, beta1=0.9, decay=1.0, decoupled=True
        )

    def resume(self, steps_done: int) -> None:
        self._steps.fill_(steps_done)

    def begin_step(self) -> None:
        if self._decay is None:
            self.sink.flat.zero_()
            return
        for weight, gradient in zip(self._weights.by_member, self.sink.by_member, strict=True):
            torch.mul(weight, self._decay, out=gradient)

    def end_step(self) -> None:
        self._step(self._gradients)
        for weight, step in zip(self._weights.by_member, self._unit_step.by_member, strict=True):
            weight.addcmul_(step, self._learning_rate)

    def end_chunk(self) -> None:
        """Nothing is left over."""


OPTIMIZERS: dict[str, type[Sgd | Adam]] = {"sgd": Sgd, "adam": Adam}
