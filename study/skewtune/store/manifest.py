"""`study.json`: the study with everything resolved, so that reading it needs no data."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel

from skewtune.common.errors import InputError, spelling_hint
from skewtune.data.schema import Schema
from skewtune.spec.settings import Mode, Subsample
from skewtune.spec.study import Evaluation
from skewtune.spec.sweep import Swept
from skewtune.store.files import STUDY_VERSION
from skewtune.store.search import Search as Search
from skewtune_spaces import Params, Space
from skewtune_spaces.space import Kind
from skewtune_trainables.decisions.objectives import Objective
from skewtune_trainables.decisions.thresholds import CAUTION

FINAL_FOLD = "final"
BASELINE = "baseline"


class OuterFold(BaseModel, frozen=True):
    name: str
    """`r1f2` is the second fold of the first repeat. `final` is the search on all rows."""
    repeat: int | None
    """From 0. None if it has no test rows."""


class MethodPlan(BaseModel, frozen=True):
    name: str
    method: str
    space: Params
    """Every setting that the method reads."""
    params: Params = Params()
    """As its entry in the study states them."""
    of_best: bool = False
    """Whether that entry is one of the set `best`, which a release may improve like a preset."""
    code: dict[str, str] = {}
    """The digest of each `module:name` of the user's that it runs."""
    has_network: bool = True
    """If so, it can use a GPU."""
    round_size: int
    trial_seconds: float
    """An estimate for one config on all inner folds."""
    pruned_share: float = 1.0
    """Of that, what pruning leaves."""
    scoring_seconds: float = 0.0
    """An estimate for a round's winner on all its validation and test rows."""
    portfolio: tuple[dict[str, Any], ...] = ()
    """The params that each search tries first."""
    configs: int | None = None
    """How many its space holds, where they are few. A search tries each once, and ends."""
    patience: int | None = None
    probes: int | None = None
    """In a race, the most rows on which a winner's scores are aligned."""
    caution: float = CAUTION
    """What `confidence` allows for the luck of its winners."""
    ignored_threshold: bool = False
    """Whether its rounds overruled any threshold of the user's estimator, as today's do not."""
    swept: Swept | None = None

    @property
    def is_blend(self) -> bool:
        return self.method == "blend"

    @property
    def is_baseline(self) -> bool:
        """If so, it is a column of scores, and has no model."""
        return self.method == BASELINE

    @property
    def is_searched(self) -> bool:
        return not (self.is_blend or self.is_baseline)

    def trials(self, asked: int) -> int:
        """Those of one search, where the study asks for so many."""
        return min(asked, self.configs or asked)

    def estimated_seconds(self, numbers: range) -> float:
        """Of a round. Its winner is scored only if it beats all configs before it."""
        share = (
            max(self.pruned_share, 1 / len(numbers)) if numbers.start == 0 else self.pruned_share
        )
        return len(numbers) * (self.trial_seconds * share + self.scoring_seconds / numbers.stop)


class DatasetPlan(BaseModel, frozen=True):
    name: str
    source: dict[str, Any]
    """Its entry in the study file, with absolute paths and no credentials."""
    fingerprint: str
    data_schema: Schema
    class_counts: dict[str, int]
    training_counts: dict[str, int] | None = None
    """The same, less a given test set. None where a stored study knows it by its splits alone."""
    positive: str | None = None
    """Where the study named it."""
    notes: tuple[str, ...]
    kind: Kind = "table"
    params: Params = Params()
    """As the study and this data set's entry state them."""
    space: Params
    """The same over the search space's: what any method starts from, one that joins later too."""
    evaluation: Mode
    folds: tuple[OuterFold, ...]
    subsample: int | None = None
    """The most rows of one class that a model trains on, where that leaves any out."""
    methods: tuple[MethodPlan, ...]
    shelved: tuple[MethodPlan, ...] = ()
    """Methods that were begun, then left out. Their records wait for them."""

    @property
    def group(self) -> str | None:
        """The column of groups, where there is one."""
        name: str | None = self.source.get("group")
        return None if str(name).lower() == "none" else name

    @property
    def swept(self) -> Swept | None:
        return Swept(**self.source["swept"]) if "swept" in self.source else None

    @property
    def rows(self) -> int:
        return sum(self.class_counts.values())

    def searches(self, method: str) -> list[Search]:
        return [Search(self.name, method, fold.name) for fold in self.folds]

    def exported_search(self, method: str) -> Search:
        """The search whose config and model are the method's result."""
        names = [fold.name for fold in self.folds]
        return Search(self.name, method, FINAL_FOLD if FINAL_FOLD in names else names[0])


class Settings(BaseModel, frozen=True):
    """Those that shape results, beside the data and the spaces."""

    objective: str
    pruning: bool
    wave: int
    evaluation: Evaluation
    seed: int
    sampler: str
    confidence: float | None
    subsample: Subsample


class Manifest(BaseModel, frozen=True):
    format_version: int = STUDY_VERSION
    id: str
    """Safe in a path or a URL."""
    name: str
    settings: Settings
    stated: tuple[str, ...] = ()
    """The settings that the study names, such as `seed` and `evaluation.folds`."""
    search_space: Space[Params] = Space[Params]()
    """The study's own. A preset is one that `extends` it, and states nothing."""
    trials: int
    races: bool = False
    """Whether it was planned for one good model under a time limit. Its searches have no waves."""
    default_methods: tuple[str, ...] = ()
    """What `methods` stood for, where the study left it out."""
    datasets: tuple[DatasetPlan, ...]
    tracking_uri: str | None
    """With no credentials. None stands for SQLite in the study directory."""
    versions: dict[str, str]
    code: dict[str, str] = {}
    """The digests of the user's own objective and sampler."""
    reference: str | None = None
    """No setting, since nothing that is trained depends on it."""

    def dataset(self, name: str) -> DatasetPlan:
        return next(dataset for dataset in self.datasets if dataset.name == name)

    def objective(self, dataset: DatasetPlan) -> Objective:
        settings = self.settings
        return Objective.of(
            settings.objective, dataset.class_counts, dataset.positive, settings.confidence
        )

    def entries(self) -> Iterator[tuple[DatasetPlan, MethodPlan]]:
        """Each method on each data set."""
        return ((dataset, method) for dataset in self.datasets for method in dataset.methods)

    def method_names(self) -> list[str]:
        return list(dict.fromkeys(method.name for _, method in self.entries()))

    def code_names(self) -> list[str]:
        """All of the user's code that the study runs."""
        return [*self.code, *(name for _, method in self.entries() for name in method.code)]


def check_reference(reference: str | None, names: Collection[str]) -> None:
    if reference is not None and reference not in names:
        hint = spelling_hint(reference, names)
        raise InputError(f"reference: the study has no method '{reference}'. {hint}")
