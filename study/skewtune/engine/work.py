"""Does one job, wherever it was placed."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout

from skewtune.common.credentials import without_credentials
from skewtune.engine.messages import Job, Report
from skewtune_trainables.own_code import describe


def work(job: Job, progress: Callable[[Report], None]) -> Report:
    """Calls `progress` after each epoch. What the training raises becomes a failure's cause."""
    gpu = job.bundle.get("GPU", 0)
    try:
        from skewtune_trainables.round.training import run_round

        if job.needs.torch:
            import torch

            from skewtune_trainables.nn.devices import gpu_problem, limit_gpu_memory

            if gpu and (problem := gpu_problem()):
                remedy = "Mend that, or set resources.gpu to 0."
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
            )
        return Report(job.attempt, "done", record=record, artifacts=artifacts)
    except Exception as error:
        cause = without_credentials(describe(error))
        return Report(job.attempt, "failed", cause, traceback.format_exc())
