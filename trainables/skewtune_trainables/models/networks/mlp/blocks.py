"""How a pack's numbers lie in memory: by layer, then by member."""

import math
from collections.abc import Sequence
from itertools import accumulate, groupby

import torch
from torch import Tensor

FLOATS_IN_CACHE_LINE = 16


class Blocks:
    """Zeroed `[M, rows, columns]` tensors that lie in one flat buffer."""

    def __init__(
        self,
        shapes: Sequence[Sequence[int]],
        device: str | torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        sizes = [math.prod(shape) for shape in shapes]
        starts = [0, *accumulate(size + -size % FLOATS_IN_CACHE_LINE for size in sizes)]
        self.flat = torch.zeros(starts.pop(), dtype=dtype, device=device)
        self.blocks = [
            self.flat[start : start + size].view(tuple(shape))
            for start, size, shape in zip(starts, sizes, shapes, strict=True)
        ]
        self.by_member = [self.flat.view(1, 1, -1)] if shapes[0][0] == 1 else self.blocks
        """The fewest views that cover all blocks with the members first."""

    def zeros_like(self, dtype: torch.dtype = torch.float32) -> "Blocks":
        return Blocks([block.shape for block in self.blocks], self.flat.device, dtype)

    def of(self, members: slice) -> list[Tensor]:
        """The fewest views that cover these members."""
        views = [block[members] for block in self.blocks]
        return [self.flat] if len(views[0]) == len(self.blocks[0]) else views

    def parts(self, most: int) -> list[Tensor]:
        """Of the flat buffer, each in whole cache lines."""
        return [part.flatten() for part in self.flat.view(-1, FLOATS_IN_CACHE_LINE).chunk(most)]


def runs(keys: Sequence[object]) -> list[slice]:
    """The stretches of equal keys."""
    stretches = (list(run) for _, run in groupby(range(len(keys)), keys.__getitem__))
    return [slice(run[0], run[-1] + 1) for run in stretches]
