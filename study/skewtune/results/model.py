"""A study's results, as `--json` prints them and `load_results` returns them."""

from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel

from skewtune.common.errors import InputError, spelling_hint
from skewtune.results.repeats import Spread
from skewtune.results.scores import (
    Difference,
    HeldOutScore,
    Interval,
    Metrics,
    Ranking,
    Selected,
    Subgroup,
)
from skewtune.spec.study import Mode
from skewtune.spec.sweep import Swept
from skewtune.store.files import FORMAT_VERSION
from skewtune.store.manifest import BASELINE, DatasetPlan
from skewtune.store.records import State
from skewtune_trainables.decisions.arguments import CostTerms

Entry = TypeVar("Entry")
Budget = Literal["trials", "seconds", "unequal"]


class Feature(BaseModel, frozen=True):
    name: str
    type: str
    missing_share: float


class Point(BaseModel, frozen=True):
    threshold: float | None
    """The probability above which the positive class is flagged, where the rule is one such."""
    shortfall: str | None
    """If the floor was out of reach on validation rows: why, and the best that can be had."""


class MethodResult(BaseModel, frozen=True):
    name: str
    method: str
    state: State
    error: str | None = None
    trials: int
    """Finished trials of its least advanced search."""
    trials_done: int = 0
    trials_total: int = 0
    """Both over all its searches."""
    best_params: dict[str, Any] | None = None
    searched: tuple[str, ...] = ()
    """The settings that were not constant."""
    best_epoch: int | None = None
    validation: Metrics | None = None
    """Of the search whose config is exported. Optimistically biased: it picked the config."""
    test: HeldOutScore | None = None
    """None until the method has finished."""
    repeats: dict[str, Spread] = {}
    """With several: the mean and the spread of each test metric, and of the `objective`."""
    subgroups: tuple[Subgroup, ...] = ()
    """Its test scores for each value of the data set's `subgroups` columns."""
    operating_point: Point | None = None
    """Of the model to export, where the objective places one."""
    flagged_share: float | None = None
    """What the model to export predicts as positive, by its own out-of-fold scores. None where
    that very model was tested."""
    difference: Difference | None = None
    """From the study's reference, or else from the leader. That entry itself has none, and no
    entry has one where the reference lacks a test score."""
    from_leader: Difference | None = None
    """From the leader, whatever the reference. The verdict follows from these."""
    is_reference: bool = False
    swept: Swept | None = None
    """The sweep that this entry came from, and its values."""
    seconds: float
    """Spent on training, over all its searches."""
    diverged: int
    pruned: int
    notes: tuple[str, ...] = ()

    @property
    def off_floor(self) -> bool:
        """Whether the objective's floor was out of its reach, or broke on test rows."""
        broken = self.test and self.test.floor and self.test.floor.broken
        return bool(broken or (self.operating_point and self.operating_point.shortfall))


class ColumnRoles(BaseModel, frozen=True):
    """The columns that the study gave a role."""

    id: str | None = None
    weight: str | None = None
    """With one, every figure is the population's."""
    split: str | None = None
    baseline: str | None = None
    group: str | None = None
    costs: CostTerms | None = None
    """Of a miss and of a false alarm, if one of them is a column."""
    subgroups: tuple[str, ...] = ()
    monotone: dict[str, str] = {}

    @classmethod
    def of(cls, plan: DatasetPlan) -> Self:
        return cls(**plan.data_schema.roles.model_dump(), group=plan.group)


class DatasetSummary(BaseModel, frozen=True):
    name: str
    rows: int
    features: tuple[Feature, ...]
    class_counts: dict[str, int]
    target: str
    positive: str
    evaluation: Mode
    time: str | None = None
    """The column by which the rows are split, if any."""
    notes: tuple[str, ...]
    training_counts: dict[str, int] | None = None
    """By class, without a given test set."""
    roles: ColumnRoles = ColumnRoles()
    swept: Swept | None = None
    """The sweep that this data set came from, and its values."""


class Period(BaseModel, frozen=True):
    start: str
    end: str
    """Its first and last time: dates in ISO 8601, or the column's numbers."""
    rows: int
    positive_share: float
    scores: dict[str, float]
    """Each method's test objective, or G-mean in place of a user's own. Empty for a period that
    was not tested, or whose test rows lack a class."""


class AgainstBaseline(BaseModel, frozen=True):
    """The best method beside today's score, on the same test rows."""

    column: str
    method: str
    difference: float
    """The method's objective minus the baseline's."""
    interval: Interval
    """Paired, and widened for the number of methods."""
    switch: bool
    """Whether the method is significantly better."""


class DatasetResult(DatasetSummary, frozen=True):
    selected: Selected | None
    """None until a method has finished."""
    methods: tuple[MethodResult, ...]
    """Best first."""
    warnings: tuple[str, ...]
    verdict: str
    """At most five sentences: which model to use, what it will do on new rows, whether the floor
    or cost held, and what was not tried."""
    statistics: str = ""
    """The intervals and tests behind the verdict, shown below it."""
    periods: tuple[Period, ...] = ()
    """With `time`, earliest first."""
    budget: Budget = "trials"
    """What was equal for its methods."""
    baseline: AgainstBaseline | None = None
    reference: str | None = None
    """The entry that each `difference` is from. None stands for the leader."""

    @property
    def best_trained(self) -> MethodResult:
        """The leader, unless that is the baseline."""
        return next(method for method in self.methods if method.method != BASELINE)

    @property
    def off_floor(self) -> bool:
        """Whether even the leader did not reach the objective's floor."""
        return bool(self.selected) and self.methods[0].off_floor

    def method(self, name: str) -> MethodResult:
        """The entry of that `name`, as in `results.dataset("pid").method("gamo").test.gmean`."""
        return _named(name, {method.name: method for method in self.methods}, "method")


class Results(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    id: str
    name: str
    state: State
    error: str | None = None
    objective: str
    confidence: float | None = None
    trials: int
    """Asked for, per search."""
    directory: str
    tracking_uri: str
    datasets: tuple[DatasetResult, ...]
    ranking: Ranking | None
    method_names: tuple[str, ...] = ()
    """Every entry, in the study's order."""
    reference: str | None = None
    """The entry that differences and tests are against. None stands for the leader."""

    def dataset(self, name: str) -> DatasetResult:
        """The data set of that `name`, as in `results.dataset("pid").verdict`."""
        return _named(name, {dataset.name: dataset for dataset in self.datasets}, "data set")


def _named(name: str, entries: dict[str, Entry], kind: str) -> Entry:
    if name not in entries:
        raise InputError(f"The study has no {kind} '{name}'. {spelling_hint(name, entries)}")
    return entries[name]
