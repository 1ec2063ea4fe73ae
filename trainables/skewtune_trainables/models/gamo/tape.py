"""A step as a list of torch's calls on tensors that stay in place.

A small game spends most of its time between the products: on views, on allocations and in Python.
So a step's code runs once, and later steps replay only those of its calls that compute.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor


class Tape:
    """What it is given also runs at once, so code that takes a tape can be used without replays."""

    def __init__(self) -> None:
        self._calls: list[Callable[[], object]] = []

    def replay(self) -> None:
        for call in self._calls:
            call()

    def defer(self, function: Callable[..., object], *arguments: Any, **keys: Any) -> None:
        """Only in replays: for what changes a player, or reads more than these tensors."""
        self._calls.append(partial(function, *arguments, **keys))

    def run(self, function: Callable[..., object], *arguments: Any, **keys: Any) -> None:
        """For a function that writes to one of its arguments."""
        self.defer(function, *arguments, **keys)
        self._calls[-1]()

    def new(self, function: Callable[..., Any], *arguments: Any, **keys: Any) -> Any:
        """The result of a function that takes `out`, which replays overwrite."""
        result = function(*arguments, **keys)
        self.defer(function, *arguments, **keys, out=result)
        return result

    def cast(self, tensor: Tensor, dtype: torch.dtype) -> Tensor:
        if tensor.dtype == dtype:
            return tensor
        result = torch.empty_like(tensor, dtype=dtype)
        self.run(result.copy_, tensor)
        return result
