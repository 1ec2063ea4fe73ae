"""A step's rows: a dense tensor, or mixes of sparse rows that are never multiplied out."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class SparseMixes:
    """`shares @ basis`, for a pack of one. A first layer reads only the terms of `basis`."""

    shares: Tensor
    """`[1, rows, basis rows]`."""
    basis: Tensor
    """Sparse `[basis rows, width]`."""

    def detach(self) -> "SparseMixes":
        return SparseMixes(self.shares.detach(), self.basis)

    def to_dense(self) -> Tensor:
        """`[1, rows, width]`."""
        rows: Tensor = torch.sparse.mm(self.basis.T, self.shares[0].T)
        return rows.T[None]


Rows = Tensor | SparseMixes


def affine(bias: Tensor, rows: Rows, weight: Tensor) -> Tensor:
    """`bias + rows @ weight`, with a `[members, in, out]` weight."""
    if isinstance(rows, Tensor):
        return torch.baddbmm(bias, rows, weight)
    return torch.baddbmm(bias, rows.shares, torch.sparse.mm(rows.basis, weight.squeeze(0))[None])


def joined(real: Tensor, samples: Rows) -> Rows:
    """`[members, rows, width]` real rows, which may be sparse, then the samples."""
    if isinstance(samples, Tensor):
        return torch.cat([real.to_dense(), samples], 1)
    shares = torch.block_diag(torch.eye(real.shape[1], device=real.device), samples.shares[0])
    return SparseMixes(shares[None], torch.cat([real[0], samples.basis]))
