"""Does one job, wherever it was placed."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout

from skewtune.common.credentials import without_credentials
from skewtune.engine.messages import Job, Report
from skewtune_trainables.own_code import describe, is_out_of_memory
from skewtune_trainables.round.checkpoints import Checkpoints

TOO_LARGE = (
    "One config does not fit in the memory of a whole GPU. Choose a smaller network or batch_size, "
    "or fewer inner_folds, or set resources.gpu to 0 to train on the CPU."
)


def work(
    job: Job, progress: Callable[[Report], None], checkpoints: Checkpoints | None = None
) -> Report:
    """Calls `progress` after each epoch. What the training raises becomes a failure's cause."""
    gpu = job.gpu_share
    try:
        from skewtune_trainables.round.training import run_round

        if job.needs.torch:
            import torch

            from skewtune_trainables.nn.devices import gpu_problem, limit_gpu_memory

            if gpu and (problem := gpu_problem()):
                remedy = "Fix its driver or torch, or set resources.gpu to 0 to train on the CPU."
                cause = f"The worker was given a GPU, but {problem}. {remedy}"
                return Report(job.attempt, "failed", cause)
            if 0 < gpu < 1:
                limit_gpu_memory(gpu)
            torch.set_num_threads(job.needs.threads)
        # What a user's code prints must not get into a command's JSON.
        with job.code.loadable(), redirect_stdout(sys.stderr):
            record, artifacts = run_round(
                job.round,
                job.rows,
                "cuda" if gpu else "cpu",
                lambda so_far: progress(Report(job.attempt, "running", record=so_far)),
                checkpoints,
            )
        return Report(job.attempt, "done", record=record, artifacts=artifacts)
    except Exception as error:
        cause, trace = without_credentials(describe(error)), traceback.format_exc()
        if not (gpu and _is_out_of_gpu_memory(error)):
            return Report(job.attempt, "failed", cause, trace)
        if gpu < 1:
            return Report(job.attempt, "share too small", cause, trace)
        return Report(job.attempt, "failed", f"{TOO_LARGE} {cause}", trace)


def own_checkpoints(job: Job, warn: Callable[[str], None]) -> Checkpoints | None:
    """For a job on the scheduler's machine, which writes them straight to the study directory."""
    own = job.checkpointing
    return Checkpoints(own.folder, own.key, own.latest(), own.seconds, warn) if own else None


def _is_out_of_gpu_memory(error: Exception) -> bool:
    on_host = isinstance(error, MemoryError) or "CPUAllocator" in str(error)
    return is_out_of_memory(error) and not on_host
