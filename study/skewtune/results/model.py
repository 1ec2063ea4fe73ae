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
    """One method on one data set: an item of a data set's `methods`."""

    name: str
    """The entry's name."""
    method: str
    """The method that the entry trains with."""
    state: State
    """`queued`, `running`, `finished`, `failed` or `stopped`."""
    error: str | None = None
    """Why it failed, if it did."""
    trials: int
    """Finished trials of its least advanced search."""
    trials_done: int = 0
    """Finished trials, over all its searches."""
    trials_total: int = 0
    """Planned trials, over all its searches."""
    best_params: dict[str, Any] | None = None
    """The config that `export` writes."""
    searched: tuple[str, ...] = ()
    """The settings that were not constant."""
    best_epoch: int | None = None
    """The epoch that was kept."""
    validation: Metrics | None = None
    """The scores of the search whose config is exported. They are too high, since they picked
    it."""
    test: HeldOutScore | None = None
    """The scores on test rows. None until the method has finished."""
    repeats: dict[str, Spread] = {}
    """With several repeats: the mean and the spread of each test metric, and of the `objective`."""
    subgroups: tuple[Subgroup, ...] = ()
    """Its test scores for each value of the data set's `subgroups` columns."""
    operating_point: Point | None = None
    """The exported model's `threshold` and any `shortfall`, where the objective places one."""
    flagged_share: float | None = None
    """The share of rows that the exported model flags, by its own out-of-fold scores. None where
    that very model was tested."""
    difference: Difference | None = None
    """From the study's reference, or else from the leader. That entry itself has none, and no
    entry has one where the reference lacks a test score."""
    from_leader: Difference | None = None
    """From the leader, whatever the reference. The verdict follows from these."""
    is_reference: bool = False
    """Whether the others' `difference` is from this entry."""
    swept: Swept | None = None
    """The sweep that this entry came from, and its values."""
    seconds: float
    """Time spent on training, over all its searches."""
    diverged: int
    """How many configs diverged."""
    pruned: int
    """How many configs were stopped early."""
    notes: tuple[str, ...] = ()
    """Where its training had to depart from the usual."""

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
    """The data set's name."""
    rows: int
    """The number of rows."""
    features: tuple[Feature, ...]
    """Each feature's `name`, `type` and `missing_share`."""
    class_counts: dict[str, int]
    """The rows of each class."""
    target: str
    """The column that holds the class."""
    positive: str
    """The class that objectives and plots set against the rest."""
    evaluation: Mode
    """Which rows were tested, as `evaluation.test` names it."""
    time: str | None = None
    """The column by which the rows are split, if any."""
    notes: tuple[str, ...]
    """Remarks on how the data was read and split."""
    training_counts: dict[str, int] | None = None
    """The rows of each class, without those of a given test set."""
    roles: ColumnRoles = ColumnRoles()
    """The columns that have a role."""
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
    """One data set's results: an item of the study's `datasets`."""

    selected: Selected | None
    """The leader. None until a method has finished."""
    methods: tuple[MethodResult, ...]
    """Each method's results, best first."""
    warnings: tuple[str, ...]
    """Reasons to read its scores with care."""
    verdict: str
    """At most five sentences: which model to use, what it will do on new rows, whether the floor
    or cost held, and what was not tried."""
    statistics: str = ""
    """The intervals and tests behind the verdict, shown below it."""
    periods: tuple[Period, ...] = ()
    """With `time`: each period's `start`, `end`, `rows`, `positive_share` and `scores`, earliest
    first."""
    budget: Budget = "trials"
    """What was equal for its methods: `trials` or `seconds`. Or else `unequal`."""
    baseline: AgainstBaseline | None = None
    """The best method against the `baseline` column. `switch` says whether it is significantly
    better."""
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

    @property
    def reference_off_floor(self) -> bool:
        """Whether the reference missed the floor, so that every method that kept it is `better`."""
        return any(method.is_reference and method.off_floor for method in self.methods)

    def method(self, name: str) -> MethodResult:
        """The entry of that `name`, as in `results.dataset("pid").method("gamo").test.gmean`."""
        return _named(name, {method.name: method for method in self.methods}, "method")


class Results(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    """The version of the stored format."""
    id: str
    """The study's id, as MLflow and the cluster commands know it."""
    name: str
    """The study's name."""
    state: State
    """`queued`, `running`, `finished`, `failed` or `stopped`."""
    error: str | None = None
    """Why it failed, if it did."""
    objective: str
    """What the searches optimised."""
    confidence: float | None = None
    """The probability with which the objective's floor must hold."""
    trials: int
    """The trials that were asked for, per search."""
    directory: str
    """The study directory."""
    tracking_uri: str
    """MLflow's address."""
    datasets: tuple[DatasetResult, ...]
    """Each data set's results."""
    ranking: Ranking | None
    """The methods' ranks, if the study has several data sets."""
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
