"""Why a GPU is not used. All but the last test put torch's errors in a card's place."""

import warnings

import pytest
import torch

from skewtune_trainables.nn.devices import gpu_problem, limit_gpu_memory

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
OLD_CARD = "Found GPU0 Tesla V100 which is of compute capability (CC) 7.0"


@pytest.mark.parametrize(
    ("error", "warning", "cause"),
    [
        (f"{OLD_DRIVER}.", None, OLD_DRIVER),
        (f"{NO_KERNEL}\nFor debugging", f"{OLD_CARD}.\nThe list", f"{NO_KERNEL}; {OLD_CARD}"),
        ("CUDA error: out of memory", None, None),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", None, None),
    ],
)
def test_a_card_that_runs_no_kernel_is_refused_with_the_cause(error, warning, cause, monkeypatch):
    def fail(*shape, device):
        if warning:
            warnings.warn(warning, stacklevel=1)
        raise RuntimeError(error)

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert gpu_problem() == (cause and f"torch {torch.__version__} cannot run on it: {cause}")


@pytest.mark.gpu
def test_a_process_cannot_outgrow_its_share_of_a_working_card():
    assert gpu_problem() is None
    third = torch.cuda.get_device_properties().total_memory // 3
    limit_gpu_memory(0.25)
    try:
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(third, dtype=torch.uint8, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
