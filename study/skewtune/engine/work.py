"""Does one job, wherever it was placed."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout

from skewtune.credentials import without_credentials
from skewtune.engine.messages import Done, Failed, Job, Progressed, Rows
from skewtune_trainables.own_code import describe


def work(job: Job, rows: Rows, on_gpu: bool, report: Callable[[Progressed], None]) -> Done | Failed:
    try:
        import torch

        from skewtune_trainables.round.training import run_round

        if on_gpu and not torch.cuda.is_available():
            return Failed(
                job.attempt,
                f"The worker was given a GPU that torch {torch.__version__} cannot see. "
                "Install a CUDA build of torch there, or set resources.gpu to 0.",
            )
        torch.set_num_threads(job.needs.threads)
        # What a user's code prints must not get into a command's JSON.
        with job.code.loadable(), redirect_stdout(sys.stderr):
            record, artifacts = run_round(
                job.round,
                rows.features,
                rows.labels,
                "cuda" if on_gpu else "cpu",
                lambda live: report(Progressed(job.attempt, live)),
            )
        return Done(job.attempt, record, artifacts)
    except Exception as error:
        return Failed(job.attempt, without_credentials(describe(error)), traceback.format_exc())
