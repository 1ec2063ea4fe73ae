"""Layers with their backward passes written out. Rows are `[members, rows, width]`.

"Errors" are the loss's gradient by some rows. A bias is the weight of an input that is always 1.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from skewtune_trainables.models.gamo.rows import Rows
from skewtune_trainables.models.gamo.sizes import FEWEST_ROUNDED_PRODUCTS
from skewtune_trainables.models.gamo.tape import Tape

EPSILON = 1e-5
"""Batch norm's, as in torch."""

aten = torch.ops.aten


class Pass(NamedTuple):
    outputs: Tensor
    backward: Callable[[Tensor], Tensor]
    """From the errors of the outputs, those of the inputs. It may overwrite what it is given."""


class Parameter:
    """Float32 `[members, rows, columns]`. Its player finds a place for the three tensors."""

    operand: Tensor
    """The value as products read it."""
    gradient: Tensor
    """As products write it."""

    def __init__(self, value: Tensor, dtype: torch.dtype = torch.float32) -> None:
        self.value, self.dtype = value, dtype


class Layer(Protocol):
    parameters: Sequence[Parameter]

    def forward(self, tape: Tape, inputs: Tensor, learning: bool) -> Pass:
        """While `learning`, the backward pass also writes the parameters' gradients."""


def cheapest(dtype: torch.dtype, multiply_adds: int) -> torch.dtype:
    """For one member's product. The pack has no say, or it would change how a member rounds."""
    return dtype if multiply_adds >= FEWEST_ROUNDED_PRODUCTS else torch.float32


class InputLayer:
    """It reads the rows, their 1, and their one-hot class if its weight is that high."""

    def __init__(self, weight: Tensor, dtype: torch.dtype, last: bool = False) -> None:
        """`[members, in, out]`, so that a sparse row reads only the weights of its own terms."""
        self.weight, self._last = Parameter(weight, dtype), last

    def forward(self, tape: Tape, rows: Rows, learning: bool) -> Pass:
        """While `learning`, its backward pass gives the weight's gradient, as rows need none."""
        weight, gradient = self.weight.operand, self.weight.gradient
        if rows.basis:
            weight, gradient = self._of_shares(tape, rows, rows.basis)
        inputs = tape.cast(rows.values[..., : weight.shape[1]], weight.dtype)

        def backward(errors: Tensor) -> Tensor:
            errors = tape.cast(errors, weight.dtype)
            if not learning:
                return _input_errors(tape, errors, weight.mT, rows.width)
            tape.run(torch.bmm, inputs.mT, errors, out=gradient)
            if rows.basis:
                tape.run(self._spread, gradient[0], rows.basis)
            return self.weight.gradient

        return Pass(_product(tape, inputs, weight, self._last), backward)

    def _of_shares(self, tape: Tape, rows: Rows, basis: Callable[[], Tensor]) -> Sequence[Tensor]:
        """The weight that sparse mixes' shares have, and room for its gradient."""
        of_terms, others = self.weight.operand[0].tensor_split([basis().shape[1]])
        weight = others.new_empty(1, rows.width + len(others), others.shape[1])
        tape.run(lambda: torch.cat([torch.sparse.mm(basis(), of_terms), others], out=weight[0]))
        return weight, torch.empty_like(weight)

    def _spread(self, gradient: Tensor, basis: Callable[[], Tensor]) -> None:
        """From the weight of the shares to that of the terms."""
        rows, terms = basis().shape
        self.weight.gradient[0, :terms].addmm_(basis().T, gradient[:rows], beta=0)
        self.weight.gradient[0, terms:] = gradient[rows:]


class Dense:
    """A leaky ReLU, unless `leak` is None, and then the weight."""

    def __init__(
        self, weight: Tensor, dtype: torch.dtype, leak: float | None, last: bool = False
    ) -> None:
        """`[members, in + 1, out]`. It is held transposed, which is quicker with few outputs."""
        self.weight, self._leak, self._last = Parameter(weight.mT, dtype), leak, last
        self.parameters: Sequence[Parameter] = [self.weight]

    def forward(
        self, tape: Tape, inputs: Tensor, learning: bool, units: slice = slice(None)
    ) -> Pass:
        weight, gradient = self.weight.operand[:, units], self.weight.gradient[:, units]
        with_ones = weight.new_ones(*inputs.shape[:2], weight.shape[2])
        active = with_ones[..., :-1]
        if self._leak is None:
            tape.run(active.copy_, inputs)
        else:
            tape.run(aten.leaky_relu.out, tape.cast(inputs, weight.dtype), self._leak, out=active)

        def backward(errors: Tensor) -> Tensor:
            errors = tape.cast(errors, weight.dtype)
            if learning:
                tape.run(torch.bmm, errors.mT, with_ones, out=gradient)
            by_active = _input_errors(tape, errors, weight, inputs.shape[2])
            if self._leak is not None:
                arguments = by_active, active, self._leak, True
                tape.run(aten.leaky_relu_backward.grad_input, *arguments, grad_input=by_active)
            return by_active

        return Pass(_product(tape, with_ones, weight.mT, self._last), backward)


class BatchNorm:
    """A ReLU, and then batch norm, to which each unit of each member is a channel."""

    def __init__(self, members: int, units: int) -> None:
        ones = torch.ones(members, 1, units)
        self.parameters: Sequence[Parameter] = [Parameter(ones), Parameter(torch.zeros_like(ones))]

    def forward(self, tape: Tape, inputs: Tensor, learning: bool) -> Pass:
        members, rows, units = inputs.shape
        scale, shift = (each.value.view(-1) for each in self.parameters)
        by_scale, by_shift = (each.gradient.view(-1) for each in self.parameters)

        def by_member(channels: Tensor) -> Tensor:
            return channels.view(rows, members, units).transpose(0, 1)

        # The one layout in which torch's batch norm is quick.
        active = inputs.new_empty(rows, members * units)
        tape.run(torch.clamp_min, inputs, 0, out=by_member(active))
        outputs, *moments = tape.new(
            torch.native_batch_norm, active, scale, shift, None, None, True, 0.0, EPSILON
        )

        def through_both() -> None:
            """The kernel's own `out` variant takes twice as long."""
            by_active, *by_parameters = aten.native_batch_norm_backward.default(
                outputs, active, scale, None, None, *moments, True, EPSILON, [True] * 3
            )
            torch._foreach_copy_([by_scale, by_shift], by_parameters)
            aten.threshold_backward.grad_input(by_active, active, 0, grad_input=outputs)

        def backward(errors: Tensor) -> Tensor:
            tape.run(by_member(outputs).copy_, errors)
            tape.run(through_both)
            return by_member(outputs)

        return Pass(by_member(outputs), backward)


def _product(tape: Tape, inputs: Tensor, weight: Tensor, last: bool) -> Tensor:
    """A last layer's outputs lie class by class, where a softmax is ten times as quick."""
    outputs: Tensor = (
        tape.new(torch.bmm, weight.mT, inputs.mT).mT
        if last
        else tape.new(torch.bmm, inputs, weight)
    )
    return outputs


def _input_errors(tape: Tape, errors: Tensor, weight: Tensor, width: int) -> Tensor:
    """Of the first `width` inputs. A bfloat16 product would copy a part of the weight."""
    if weight.dtype == torch.float32:
        weight = weight[..., :width]
    by_inputs: Tensor = tape.new(torch.bmm, errors, weight)
    return by_inputs[..., :width]
