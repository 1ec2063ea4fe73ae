"""The keys of a study file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, PrivateAttr, Tag, field_validator

from skewtune.errors import spelling_hint
from skewtune.paths import user_path
from skewtune.spec.dataset import DatasetSpec
from skewtune.spec.duration import Duration
from skewtune_spaces import PRESETS, Decision, Params, Section, Space
from skewtune_trainables.decisions.metrics import Objective
from skewtune_trainables.methods import DEFAULT_METHODS, METHODS

Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
Mode = Literal["nested", "holdout", "given", "none"]


class MethodSpec(Section):
    method: str
    """The way of training."""
    name: Name | None = None
    """What results call it, so that one method can be entered twice."""
    params: Params = Params()
    """Overrides for this entry."""

    @field_validator("method")
    @classmethod
    def _is_known(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"unknown method '{method}'. {spelling_hint(method, METHODS)}")
        return method

    @property
    def label(self) -> str:
        return self.name or self.method


def _method_entry(entry: Any) -> Any:
    if isinstance(entry, dict) and "name" in entry:
        return {"method": entry["name"], **entry}
    return {"method": entry} if isinstance(entry, str) else entry


MethodEntry = Annotated[
    MethodSpec, BeforeValidator(_method_entry, json_schema_input_type=str | MethodSpec)
]
SpaceEntry = Annotated[
    Annotated[str, Tag("<name>")] | Annotated[Space, Tag("<space>")],
    Discriminator(lambda entry: "<space>" if isinstance(entry, dict | Space) else "<name>"),
]


class Evaluation(Section):
    test: Mode | Literal["auto"] = "auto"
    """Which rows give the test score. `auto` goes by the data."""
    folds: Annotated[int, Field(ge=2, le=100)] = 3
    """Outer folds. `holdout` tests on one of them."""
    inner_folds: Annotated[int, Field(ge=1, le=100)] = 3
    """Validation folds of a search. 1 is a single split, with a third for validation."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """How often the test is repeated with other splits."""


class Resources(Section):
    cpu: Annotated[float, Field(gt=0, le=1024)] = 1
    """Cores per round."""
    gpu: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"
    """The share of one GPU per round. `auto` uses GPUs where there are any."""


class StudySpec(Section):
    """A study: which data, which methods, and how they are tuned and tested."""

    version: Literal[1] = 1
    """The format's version."""
    name: Name | None = None
    """By default, the study file's name, or else the first data set's."""
    datasets: Annotated[tuple[DatasetSpec, ...], Field(min_length=1, max_length=1000)]
    """Each gets a leaderboard of its own."""
    methods: Annotated[tuple[MethodEntry, ...], Field(min_length=1, max_length=200)] = tuple(
        MethodSpec(method=method) for method in DEFAULT_METHODS
    )
    """The ways of training to compare."""
    search_space: SpaceEntry = "default"
    """A preset's name, a file, or what such a file holds."""
    params: Params = Params()
    """Overrides of the search space."""
    decision: Decision | None = None
    """Short for the same key under `params`."""
    objective: Objective = "gmean"
    """What searches maximise, and methods are compared by."""
    trials: Annotated[int, Field(ge=1, le=100_000)] = 32
    """Configs per search."""
    pruning: bool = True
    """Whether to stop the weaker configs of a round early."""
    wave: Annotated[int, Field(ge=1, le=1024)] = 2
    """Rounds of one search that run at once. Widen it for a large cluster."""
    evaluation: Evaluation = Evaluation()
    """How the test score is made."""
    resources: Resources = Resources()
    """What one round holds."""
    time_limit: Duration | None = None
    """Seconds, or such as `10m` or `1h30m`. The study ends by then, and can be resumed."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Seeds the splits, the search and the training."""
    tracking_uri: str | None = None
    """MLflow's address. Else MLFLOW_TRACKING_URI, else SQLite in the study directory."""
    storage: str | None = None
    """On a cluster: a shared folder or S3 URI that keeps the study directory."""

    _folder: Path | None = PrivateAttr(None)

    @field_validator("datasets", "methods")
    @classmethod
    def _names_differ(cls, entries: tuple[DatasetSpec | MethodSpec, ...]) -> Any:
        names = Counter(entry.label for entry in entries)
        if twice := [f"'{name}'" for name, count in names.items() if count > 1]:
            raise ValueError(f"several are called {', '.join(twice)}: give each its own 'name'")
        return entries

    @property
    def label(self) -> str:
        return self.name or self.datasets[0].label

    @property
    def folder(self) -> Path | None:
        """Where the study file lies, and so a network's module is looked for."""
        return self._folder

    def located_in(self, folder: Path) -> Self:
        """A copy whose relative paths are resolved against `folder`."""
        space = self.search_space
        if isinstance(space, str) and space not in PRESETS:
            space = str(folder / user_path(space))
        datasets = tuple(dataset.located_in(folder) for dataset in self.datasets)
        located = self.model_copy(update={"datasets": datasets, "search_space": space})
        located._folder = folder
        return located
