"""Optuna's TPE proposes configs. Its state is rebuilt from the finished trials each time."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from skewtune.store.records import TrialRecord
from skewtune_spaces import Choices, Domain, Params, Range
from skewtune_trainables.losses.class_weights import balancing_tau
from skewtune_trainables.method import BATCH_LOSSES

RANDOM_TRIALS = 8
LARGEST_GRID = 16
"""A space with no more configs than this has each tried once before any is repeated."""
DIVERGED_MERIT = -1.0

optuna.logging.set_verbosity(optuna.logging.WARNING)


@dataclass(frozen=True)
class Observation:
    """A finished trial without its curves, which a long study could not keep in memory."""

    params: dict[str, Any]
    merit: float | None
    pruned_after: int | None

    @classmethod
    def of(cls, trial: TrialRecord) -> "Observation":
        epochs = len(trial.curves.val_objective)
        return cls(trial.params, trial.merit, epochs if trial.state == "pruned" else None)


class Proposer:
    def __init__(self, space: Params, class_counts: Sequence[int]) -> None:
        # tau comes last, since whether it is drawn depends on the loss.
        self._domains = dict(sorted(space.domains().items(), key=lambda item: item[0] == "tau"))
        self._distributions = {
            key: _distribution(domain, class_counts)
            for key, domain in self._domains.items()
            if isinstance(domain, Choices | Range)
        }

    def propose(
        self, earlier: Sequence[Observation], count: int, seed: int
    ) -> list[dict[str, Any]]:
        """The next trials' params. Asking for more leaves the first ones as they are."""
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(self.as_optuna_trial(observation) for observation in earlier)
        for drawn in self._grid()[len(earlier) : len(earlier) + count]:
            study.enqueue_trial(drawn)
        return [self._draw(study.ask()) for _ in range(count)]

    def as_optuna_trial(self, observation: Observation) -> FrozenTrial:
        searched = {key: d for key, d in self._distributions.items() if key in observation.params}
        merit = DIVERGED_MERIT if observation.merit is None else observation.merit
        pruned = observation.pruned_after
        return optuna.trial.create_trial(
            state=TrialState.COMPLETE if pruned is None else TrialState.PRUNED,
            value=merit,
            params={key: _as_choice(observation.params[key]) for key in searched},
            distributions=searched,
            intermediate_values={} if pruned is None else {pruned: merit},
        )

    def _draw(self, trial: optuna.Trial) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for key, domain in self._domains.items():
            if key == "tau" and params.get("loss") in BATCH_LOSSES:
                continue
            value: Any = domain
            match self._distributions.get(key):
                case CategoricalDistribution(choices=choices) if isinstance(domain, Choices):
                    drawn = trial.suggest_categorical(key, choices)
                    value = next(c for c in domain.choices if _as_choice(c) == drawn)
                case IntDistribution(low=low, high=high, log=log):
                    value = trial.suggest_int(key, low, high, log=log)
                case FloatDistribution(low=least, high=most, log=log):
                    # Four digits are as good as sixteen, and can be read and typed.
                    value = float(f"{trial.suggest_float(key, least, most, log=log):.4g}")
                    value = min(max(value, least), most)
            params[key] = list(value) if isinstance(value, tuple) else value
        return {key: params[key] for key in Params.model_fields if key in params}

    def _grid(self) -> list[dict[str, Any]]:
        choices = [getattr(d, "choices", None) for d in self._distributions.values()]
        axes = [axis for axis in choices if axis]
        if len(axes) < len(choices) or math.prod(map(len, axes)) > LARGEST_GRID:
            return []
        grid = [dict(zip(self._distributions, c, strict=True)) for c in itertools.product(*axes)]
        return [grid[i] for i in np.random.default_rng(0).permutation(len(grid))]


def _distribution(domain: Domain, class_counts: Sequence[int]) -> BaseDistribution:
    if isinstance(domain, Range):
        low, high = domain.low, domain.high
        if high == "auto":
            high = max(2 * max(class_counts) / min(class_counts), 0 if low == "auto" else low)
        if low == "auto":
            low = min(balancing_tau(class_counts) / 3, high)
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        return kind(low, high, log=domain.log and low > 0)
    choices = domain.choices if isinstance(domain, Choices) else (domain,)
    return CategoricalDistribution(list(dict.fromkeys(map(_as_choice, choices))))


def _as_choice(value: Any) -> Any:
    """Optuna takes only plain values, so layer widths become text."""
    return str(list(value)) if isinstance(value, list | tuple) else value
