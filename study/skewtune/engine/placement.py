"""What a round asks of the cluster, and how many rounds the cluster can take."""

import ray

from skewtune.engine.messages import Capacity, Needs

SMALLEST_WINDOW = 4


class Placement:
    def __init__(self, embedded: bool) -> None:
        self._embedded = embedded
        self._cpu_per_round = 1.0
        self._resources = ray.cluster_resources()

    def bundle(self, needs: Needs) -> dict[str, float]:
        self._cpu_per_round = needs.cpu
        if needs.gpu and (self._has_gpus() or not needs.gpu_optional):
            return {"CPU": needs.cpu, "GPU": needs.gpu}
        return {"CPU": needs.cpu}

    def capacity(self) -> Capacity:
        self._resources = ray.cluster_resources()
        workers = int(self._resources.get("CPU", 0) / self._cpu_per_round)
        # Waiting rounds keep workers from idling, and tell an autoscaler to grow.
        return Capacity(workers, window=max(SMALLEST_WINDOW, 2 * workers))

    def _has_gpus(self) -> bool:
        if not self._resources.get("GPU"):
            return False
        if not self._embedded:
            return True
        import torch

        return torch.cuda.is_available()
