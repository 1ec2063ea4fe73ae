"""Does one job, wherever it was placed."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout

from skewtune.common.credentials import without_credentials
from skewtune.engine.messages import Done, Failed, Job, Progressed, Rows
from skewtune_trainables.own_code import describe


def work(job: Job, rows: Rows, gpu: float, report: Callable[[Progressed], None]) -> Done | Failed:
    """`gpu` is the share of a card that the job holds."""
    try:
        from skewtune_trainables.round.training import run_round

        if job.needs.torch:
            import torch

            from skewtune_trainables.nn.devices import gpu_problem, limit_gpu_memory

            if gpu and (problem := gpu_problem()):
                cause = f"The worker was given a GPU, but {problem}."
                return Failed(job.attempt, f"{cause} Mend that, or set resources.gpu to 0.")
            if 0 < gpu < 1:
                limit_gpu_memory(gpu)
            torch.set_num_threads(job.needs.threads)
        # What a user's code prints must not get into a command's JSON.
        with job.code.loadable(), redirect_stdout(sys.stderr):
            record, artifacts = run_round(
                job.round,
                rows.features,
                rows.labels,
                "cuda" if gpu else "cpu",
                lambda live: report(Progressed(job.attempt, live)),
            )
        return Done(job.attempt, record, artifacts)
    except Exception as error:
        return Failed(job.attempt, without_credentials(describe(error)), traceback.format_exc())
