"""One method on one data set: its rounds, its winners and its result."""

from dataclasses import dataclass
from functools import cached_property

from skewtune.comparison.model import FoldPredictions, Metrics
from skewtune.results.model import MethodResult
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import DatasetPlan, MethodPlan, Search
from skewtune.store.records import RoundRecord, State, Status, TrialRecord, best_round
from skewtune_spaces import Choices, Range


@dataclass(frozen=True)
class Entry:
    directory: StudyDirectory
    status: Status
    dataset: DatasetPlan
    method: MethodPlan

    @property
    def wanted_trials(self) -> int:
        return self.status.counted_trials.get(self.dataset.name, self.directory.manifest.trials)

    @property
    def exported_search(self) -> Search:
        return self.dataset.exported_search(self.method.name)

    @cached_property
    def rounds(self) -> dict[Search, list[RoundRecord]]:
        """Those that count: a time limit leaves some searches ahead of the rest."""
        return {
            search: [r for r in self.directory.rounds(search) if r.end <= self.wanted_trials]
            for search in self.dataset.searches(self.method.name)
        }

    @cached_property
    def winner(self) -> tuple[RoundRecord, TrialRecord] | None:
        """The config to export."""
        return best_round(self.rounds[self.exported_search])

    @cached_property
    def trials(self) -> int:
        return min(sum(len(r.trials) for r in rounds) for rounds in self.rounds.values())

    @property
    def error(self) -> str | None:
        if self.trials < self.wanted_trials:
            return self.status.failures.get(self.dataset.name, {}).get(self.method.name)
        if any(best_round(rounds) is None for rounds in self.rounds.values()):
            return "Every config of a search diverged. Try a lower lr."
        return None

    @property
    def state(self) -> State:
        if self.error:
            return "failed"
        if self.trials >= self.wanted_trials:
            return "finished"
        return self.status.state if self.status.state in ("queued", "running") else "stopped"

    def predictions(self) -> list[FoldPredictions]:
        """Of a finished method: what each search's winner made of its test rows."""
        splits = self.directory.splits(self.dataset.name)
        return [
            FoldPredictions(
                fold.repeat,
                splits.test_rows(fold.name),
                self.directory.test_scores(search, best[0]),
            )
            for fold, (search, rounds) in zip(self.dataset.folds, self.rounds.items(), strict=True)
            if fold.repeat is not None and (best := best_round(rounds))
        ]

    def result(self) -> MethodResult:
        """All but the test score, which `load_results` adds."""
        records = [record for rounds in self.rounds.values() for record in rounds]
        states = [trial.state for record in records for trial in record.trials]
        record, trial = self.winner or (None, None)
        domains = self.method.space.domains()
        return MethodResult(
            name=self.method.name,
            method=self.method.method,
            state=self.state,
            error=self.error,
            trials=self.trials,
            trials_done=len(states),
            trials_total=self.wanted_trials * len(self.rounds),
            best_params=trial.params if trial else None,
            searched=tuple(key for key, d in domains.items() if isinstance(d, Choices | Range)),
            best_epoch=trial.best_epoch if trial else None,
            validation=Metrics(**{**record.validation, "objective": trial.score})
            if record and trial
            else None,
            seconds=sum(record.seconds for record in records),
            diverged=states.count("diverged"),
            pruned=states.count("pruned"),
            notes=tuple(dict.fromkeys(note for record in records for note in record.notes)),
        )
