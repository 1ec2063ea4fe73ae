"""A round as a Tune trainable."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Self

import ray
from ray import tune

from skewtune.engine.messages import Done, Failed, Job, Progressed
from skewtune.engine.work import work

REPORT_SECONDS = 5.0
IDLE_SECONDS = 0.05


@dataclass
class Parcel:
    """Tune copies, stores and sends back a trial's config, so the job is taken out after use."""

    job: Job | None
    rows: Any
    """An object reference, so that a data set goes to each node once."""
    bundle: dict[str, float]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return "round"

    def empty(self) -> None:
        self.job = self.rows = None


class RoundTrainable(tune.Trainable):
    """Each step reports progress, then the outcome, then idles until the trial is stopped."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["parcel"].bundle])

    def setup(self, config: dict[str, Any]) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        parcel: Parcel = new_config["parcel"]
        self._progress: Progressed | None = None
        self._outcome: Future[Done | Failed] | None = None
        if parcel.job:
            rows, on_gpu = ray.get(parcel.rows), "GPU" in parcel.bundle
            self._outcome = self._thread.submit(work, parcel.job, rows, on_gpu, self._keep)
        parcel.empty()
        return True

    def step(self) -> dict[str, Any]:
        if self._outcome is None:
            time.sleep(IDLE_SECONDS)
            return {"report": None, "idle": True}
        if not wait([self._outcome], timeout=REPORT_SECONDS).done:
            return {"report": self._progress, "idle": False}
        outcome, self._outcome = self._outcome.result(), None
        return {"report": outcome, "idle": True}

    def _keep(self, progress: Progressed) -> None:
        self._progress = progress
