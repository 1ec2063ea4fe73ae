"""Whether torch can train on a GPU, and how much of it a process may take."""

import warnings

import torch

USABLE_MEMORY = 0.9
"""Of a share. Each process's CUDA context lies outside of what torch's allocator counts."""


def gpu_problem() -> str | None:
    """Why the GPU cannot be used, if so. `is_available` is true of cards that have no kernels."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
        except Exception as error:
            if "out of memory" in str(error) or "ALLOC_FAILED" in str(error):
                return None  # It works, and is only full for now.
            # Of a card that is too old, torch says more in a warning than in the error.
            said = [str(error), *(str(warning.message) for warning in caught[:1])]
            causes = [text.strip().partition("\n")[0].rstrip(".") for text in said]
            return f"torch {torch.__version__} cannot run on it: {'; '.join(causes)}"
    return None


def limit_gpu_memory(share: float) -> None:
    """Ray only counts shares. With this, a process that outgrows its own harms no other."""
    torch.cuda.set_per_process_memory_fraction(USABLE_MEMORY * share)
