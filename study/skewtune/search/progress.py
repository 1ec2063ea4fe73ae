"""Where one search stands, and what it does next."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from skewtune.search.proposals import Observation, Proposer
from skewtune.search.waves import unfinished_rounds, waves
from skewtune.store.manifest import Manifest, MethodPlan, Search
from skewtune.store.records import RoundRecord
from skewtune.store.splits import Splits
from skewtune_trainables.config import Config
from skewtune_trainables.round.records import RoundTask, Trial


def proposer_for(plan: MethodPlan, splits: Splits, fold: str) -> Proposer:
    counts = np.bincount(splits.labels[splits.search_rows(fold)])
    return Proposer(plan.space, counts.tolist())


class SearchProgress:
    def __init__(
        self,
        search: Search,
        plan: MethodPlan,
        manifest: Manifest,
        splits: Splits,
        records: Iterable[RoundRecord],
    ) -> None:
        self.search, self.plan = search, plan
        self._manifest, self._splits = manifest, splits
        self._waves = waves(manifest.trials, plan.round_size, manifest.settings.wave)
        self._wave: list[range] = []
        self._proposals: list[dict[str, Any]] = []
        self.observations: dict[int, Observation] = {}
        self.round_ends: set[int] = set()
        self.seconds = 0.0
        self._winner_merits: dict[int, float] = {}
        for record in records:
            self.add(record)

    @property
    def finished(self) -> bool:
        return len(self.observations) >= self._manifest.trials

    @property
    def best_first(self) -> int | None:
        """Where the best round starts."""
        merits = self._winner_merits
        return max(merits, key=lambda first: (merits[first], -first), default=None)

    def beats_earlier_rounds(self, record: RoundRecord) -> bool:
        """Only such a round can be the best of the first so many trials."""
        best = record.best_trial
        earlier = [merit for first, merit in self._winner_merits.items() if first < record.first]
        return best is not None and all((best.merit or 0.0) > merit for merit in earlier)

    def add(self, record: RoundRecord) -> None:
        self.observations |= {trial.number: Observation.of(trial) for trial in record.trials}
        self.round_ends.add(record.end)
        self.seconds += record.seconds
        if best := record.best_trial:
            self._winner_merits[record.first] = best.merit or 0.0

    def next_wave(self) -> list[range]:
        """Its rounds; none while the current wave is unfinished, or when all trials are done."""
        if unfinished_rounds(self._wave, self.observations):
            return []
        self._proposals = []
        for wave in self._waves:
            self._wave = wave
            if rounds := unfinished_rounds(wave, self.observations):
                return rounds
        return []

    def params(self, numbers: range) -> dict[int, dict[str, Any]]:
        """Of a round of the current wave."""
        start, end = self._wave[0].start, self._wave[-1].stop
        if not self._proposals:
            earlier = [self.observations[number] for number in range(start)]
            proposer = proposer_for(self.plan, self._splits, self.search.fold)
            self._proposals = proposer.propose(earlier, end - start, self._seed("wave", start))
        return {number: self._proposals[number - start] for number in numbers}

    def task(self, numbers: range) -> RoundTask:
        dataset, fold = self._manifest.dataset(self.search.dataset), self.search.fold
        return RoundTask(
            method=self.plan.method,
            trials=tuple(
                Trial(number, Config.from_params(params), self._seed("trial", number))
                for number, params in self.params(numbers).items()
            ),
            folds=self._splits.inner_folds(fold),
            test_rows=self._splits.test_rows(fold),
            classes=len(dataset.class_counts),
            objective=self._manifest.settings.objective,
            pruning=self._manifest.settings.pruning,
            seed=self._seed("round", numbers.start),
            keep_model=self.search == dataset.exported_search(self.plan.name),
        )

    def _seed(self, purpose: str, number: int) -> int:
        """Alike for all methods, so that they are compared on the same luck."""
        entropy = [self._manifest.settings.seed, number, *f"{purpose} {self.search.fold}".encode()]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])
