"""Does one job, wherever it was placed."""

import sys
import traceback
from collections.abc import Callable

from skewtune.engine.messages import Done, Failed, Job, Progressed, Rows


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
        if job.module_folder and job.module_folder not in sys.path:
            sys.path.append(job.module_folder)
        torch.set_num_threads(job.needs.threads)
        outcome = run_round(
            job.task,
            rows.features,
            rows.labels,
            "cuda" if on_gpu else "cpu",
            lambda curves, share: report(Progressed(job.attempt, curves, share)),
        )
        return Done(job.attempt, outcome, torch.cuda.get_device_name() if on_gpu else "cpu")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        return Failed(job.attempt, cause, traceback.format_exc())
