"""Batched matrix products between fixed buffers, each through the library that is quickest."""

from functools import cache, partial

import torch
from torch import Tensor

from skewtune_trainables.models.networks.mlp.launchers import Work

LEAST_FOR_ONEDNN = 3_000_000
"""Multiply-adds. A call of oneDNN costs 15 microseconds more than one of MKL."""


class Product:
    """`left @ right` into `out`, which is contiguous, or is so once transposed."""

    def __init__(self, left: Tensor, right: Tensor, out: Tensor) -> None:
        self._rerouted = out.dtype == torch.float32 and takes_onednn(left, out.shape[2])
        if not out.is_contiguous():
            left, right, out = right.mT, left.mT, out.mT
        self._add = partial(out.baddbmm_, left, right)
        self.write: Work = partial(torch.bmm, left, right, out=out)
        if self._rerouted:
            self.write = partial(_through_onednn, self.write)

    def add(self, scale: float) -> None:
        if self._rerouted:
            _through_onednn(partial(self._add, alpha=scale))
        else:
            self._add(alpha=scale)


def takes_onednn(left: Tensor, columns: int) -> bool:
    """If so, a factor that is a slice of a buffer is copied at each call."""
    if left.dtype == torch.bfloat16:
        return True
    return left.is_cpu and left.numel() * columns >= LEAST_FOR_ONEDNN and _onednn_is_quicker()


def _through_onednn(multiply: Work) -> None:
    """Torch hands float32 to oneDNN only with leave to round it, which is process-wide."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        multiply()
    finally:
        matmul.fp32_precision = before


@cache
def _onednn_is_quicker() -> bool:
    """On AMD's CPUs it uses AVX-512, which MKL does not. It counts only if it rounds nothing."""
    # `gpu-check` may meet an older torch.
    found: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    if not (found.get("sse4a") and found.get("avx512_bf16")):
        return False
    rows, product = torch.full((2, 2, 128, 128), 1 + 2**-20)
    _through_onednn(partial(torch.bmm, rows, torch.eye(128).repeat(2, 1, 1), out=product))
    return torch.equal(product, rows)
