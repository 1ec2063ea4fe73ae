"""What a round asks of the cluster, and how many rounds the cluster can take."""

import math
import time
from collections.abc import Callable, Collection

import ray
from ray.exceptions import WorkerCrashedError

from skewtune.engine import private_api
from skewtune.engine.messages import Broken, Capacity, Needs
from skewtune.engine.sharing import Bundle, OtherStudies, fair_rounds, total

SMALLEST_WINDOW = 4
SURPLUS = 16
UNMET_SECONDS = 45.0
"""How long a round waits for a node that fits it, unless an autoscaler is adding nodes."""
LAUNCH_SECONDS = 1800.0
"""And how long if one is."""


class Placement:
    def __init__(self, embedded: bool, warn: Callable[[str], None] = print) -> None:
        self._embedded, self._warn = embedded, warn
        self._nodes, self._others = _live_nodes(), OtherStudies()
        self._per_round: Bundle = {"CPU": 1.0}
        self._gpu_found: bool | None = None
        self._last_met = self._last_launch = time.monotonic()
        self._fair_part = 0
        self.most_actors = math.inf
        """Beyond this, an idle actor keeps another study from its part of the cluster."""

    def bundle(self, needs: Needs) -> dict[str, float]:
        with_gpu = {"CPU": needs.cpu, "GPU": needs.gpu}
        if needs.gpu and (not needs.gpu_optional or self._has_gpus(with_gpu)):
            return with_gpu
        return {"CPU": needs.cpu}

    def capacity(self, held: Collection[Bundle], running: int) -> Capacity | Broken:
        """`held` are the bundles of the study's unfinished rounds."""
        self._nodes, wanted = _live_nodes(), total(held)
        if held:
            self._per_round = {name: amount / len(held) for name, amount in wanted.items()}
        supply = total(self._nodes)
        workers = fair_rounds(supply, self._per_round) if supply.get("CPU") else 0
        # Waiting rounds keep workers from idling, and tell an autoscaler to grow.
        window = max(SMALLEST_WINDOW, 2 * int(supply.get("CPU", 0) / self._per_round["CPU"]))
        if self._embedded:
            return Capacity(workers, window)

        kinds = {tuple(bundle.items()): bundle for bundle in held}.values()
        misfit = next((bundle for bundle in kinds if not self._fits(bundle)), None)
        if cause := self._reason_to_give_up(misfit):
            return Broken(cause)
        workers = 0 if misfit else workers
        served = running >= min(len(held), self._fair_part)
        others = self._others.exchange(({}, True) if misfit else (wanted, served))
        self._fair_part = fair_rounds(supply, self._per_round, [wants for wants, _ in others])
        if not any(wants for wants, _ in others):
            self.most_actors = math.inf
            return Capacity(workers, window)
        # A round beyond the fair part takes a free worker, or else asks for a node.
        self.most_actors = self._fair_part + all(served for _, served in others)
        return Capacity(min(workers, self._fair_part), int(self.most_actors))

    def surplus(self, waiting: int) -> float:
        """How many rounds that have no worker may ask Ray for one. Each slows Tune's loop down."""
        if self._embedded:  # Only where some rounds hold a GPU is the count of workers a guess.
            return SURPLUS if self._gpu_found or self._per_round.get("GPU") else 0
        growing = waiting > SURPLUS and private_api.autoscaler_is_adding_nodes()
        return math.inf if growing else SURPLUS

    def _fits(self, bundle: Bundle) -> bool:
        return any(all(node.get(k, 0) >= bundle[k] for k in bundle) for node in self._nodes)

    def _reason_to_give_up(self, misfit: Bundle | None) -> str | None:
        now = time.monotonic()
        if misfit is None:
            self._last_met = self._last_launch = now
            return None
        if private_api.autoscaler_is_adding_nodes():
            self._last_launch = now
        if now - self._last_launch > UNMET_SECONDS:
            why = "no autoscaler is adding a larger node"
        elif now - self._last_met > LAUNCH_SECONDS:
            why = f"the autoscaler has added no larger node in {LAUNCH_SECONDS / 60:.0f} minutes"
        else:
            return None
        asked = " and ".join(f"{amount:g} {name}" for name, amount in misfit.items())
        most = " and ".join(
            f"{max(node.get(name, 0) for node in self._nodes):g} {name}" for name in misfit
        )
        return (
            f"A round asks for {asked}, but nodes have at most {most}, and {why}. "
            "Add a node or lower `resources`, then submit again."
        )

    def _has_gpus(self, bundle: Bundle) -> bool:
        """A cluster's cards may be busy or yet to come, so there each worker tries its own."""
        if not self._embedded and self._fits(bundle):
            return True
        if self._gpu_found is None and self._embedded:
            self._gpu_found = self._fits(bundle) and self._gpu_works()
        elif self._gpu_found is None:
            self._gpu_found = private_api.autoscaler_can_provide(bundle)
            self._last_met = self._last_launch = time.monotonic()
        return self._gpu_found

    def _gpu_works(self) -> bool:
        # In a worker that then ends, so that no CUDA context stays on the card.
        probe = ray.remote(num_cpus=0, num_gpus=1, max_calls=1, max_retries=0)(_gpu_problem)
        try:
            problem = ray.get(probe.remote())
        except WorkerCrashedError:
            problem = "the worker that tested it crashed"
        if problem:
            self._warn(f"The GPU is not used: {problem}.")
        return not problem


def _live_nodes() -> list[Bundle]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def _gpu_problem() -> str | None:
    from skewtune_trainables.nn.devices import gpu_problem

    return gpu_problem()
