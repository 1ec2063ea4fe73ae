"""What a comparison takes and gives. The pydantic models are part of the results' JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from skewtune_trainables.arrays import Floats, Ints
from skewtune_trainables.decisions.calibration import by_column
from skewtune_trainables.decisions.decision import Decision
from skewtune_trainables.decisions.many_classes import row_blocks
from skewtune_trainables.decisions.totals import Rate

Interval = tuple[float, float]


@dataclass(frozen=True)
class FoldPredictions:
    """What one search's winner made of its test rows."""

    repeat: int
    rows: Ints
    scores: Floats
    """`[rows, classes]`"""
    decision: Decision | None = None
    """None for a round that kept no out-of-fold scores."""
    costs: Floats | None = None
    """`[rows, 2]`, for a decision that reads them."""
    variance_factor: float = 1.0
    """Of a score, beside that of independent rows. It is the same for all folds and methods."""

    @cached_property
    def predicted(self) -> Ints:
        if (decision := self.decision) and decision.point:
            scores, costs = by_column(self.scores), self.costs
            each = (
                decision.predict(scores[rows], costs=None if costs is None else costs[rows])
                for rows in row_blocks(scores)
            )
            return np.concatenate(list(each))
        return np.asarray(self.scores.argmax(1))

    @property
    def log_probabilities(self) -> Floats | None:
        """Not kept: they are twice the size of the scores."""
        return self.decision.log_probabilities(by_column(self.scores)) if self.decision else None

    def log_probability_blocks(self) -> Iterator[Floats]:
        """The same, some rows at a time. There are none without a decision."""
        for rows in row_blocks(self.scores) if self.decision else ():
            assert self.decision
            yield self.decision.log_probabilities(by_column(self.scores[rows]))


class Metrics(BaseModel, frozen=True):
    gmean: float
    """The geometric mean of the classes' recalls."""
    balanced_accuracy: float
    """The mean of the classes' recalls."""
    f1: float
    """The F1 score."""
    auc: float
    """The area under the ROC curve."""
    average_precision: float
    """The precision, averaged over recalls."""
    min_recall: float
    """The worst class's recall."""
    objective: float
    """The value of the study's objective."""


class HeldFloor(BaseModel, frozen=True):
    """Whether the test rows held the objective's floor."""

    rate: Rate
    """The rate that has the floor, such as `precision`."""
    limit: float
    """The floor. For the share that is `flagged`, it is a ceiling."""
    value: float
    """The rate on the test rows."""
    interval: Interval
    """Its 95 % interval."""

    @property
    def broken(self) -> bool:
        """Significantly."""
        low, high = self.interval
        return low > self.limit if self.rate == "flagged" else high < self.limit


class Saving(BaseModel, frozen=True):
    """How much less a method's decisions cost than another way to decide, on the test rows."""

    cost: float
    """The other way's total. Totals are of one repeat, and count a row as often as its weight."""
    total: float
    """How much less the method's decisions cost."""
    total_interval: Interval
    share: float | None
    """The saving as a share of `cost`. None if the other way costs nothing."""
    share_interval: Interval | None


class HeldOutScore(Metrics, frozen=True):
    """A method's score on test rows. Intervals are 95 %."""

    gmean_interval: Interval
    balanced_accuracy_interval: Interval
    f1_interval: Interval
    auc_interval: Interval
    average_precision_interval: Interval
    min_recall_interval: Interval
    objective_interval: Interval
    """The interval of the study's objective."""
    rows: dict[str, int]
    """By class: the rows that were tested at least once."""
    recall: dict[str, float]
    """By class."""
    recall_interval: dict[str, Interval]
    precision: dict[str, float]
    """By class."""
    precision_interval: dict[str, Interval]
    specificity: dict[str, float]
    """By class."""
    specificity_interval: dict[str, Interval]
    mcc: float
    """The Matthews correlation."""
    mcc_interval: Interval
    log_loss: float | None = None
    """None for a study that kept no out-of-fold scores, as are `brier` and `ece`."""
    log_loss_interval: Interval | None = None
    brier: float | None = None
    """The Brier score."""
    brier_interval: Interval | None = None
    ece: float | None = None
    """The expected calibration error of the likeliest class, in 15 equal bins."""
    ece_interval: Interval | None = None
    accuracy: float
    """The share of the rows that were predicted correctly."""
    accuracy_interval: Interval
    many_shot: float | None = None
    """The mean recall of the classes with over 100 training rows. None if none was tested."""
    many_shot_interval: Interval | None = None
    medium_shot: float | None = None
    """The mean recall of the classes with 20 to 100 training rows."""
    medium_shot_interval: Interval | None = None
    few_shot: float | None = None
    """The mean recall of the classes with under 20 training rows."""
    few_shot_interval: Interval | None = None
    positive_share: float
    """The share of the rows that are of the positive class."""
    flagged: float
    """The share of the rows that were predicted as positive."""
    flagged_interval: Interval
    floor: HeldFloor | None = None
    """Whether the floor held, if the objective has one."""
    savings: dict[str, Saving] | None = None
    """For a cost objective: over flagging `none`, flagging `all`, and the `baseline` if any."""
    confusion: list[list[int]] | list[list[float]]
    """Rows are true classes and columns predicted ones, summed over the repeats. Weighted rows
    count by their weights. It is empty past 1,000 classes."""


class SubgroupScore(BaseModel, frozen=True):
    """As in `HeldOutScore`. A rate that rests on no rows is 0, with an interval from 0 to 1."""

    rows: dict[str, int]
    """By class."""
    recall: dict[str, float]
    """By class."""
    recall_interval: dict[str, Interval]
    precision: dict[str, float]
    """By class."""
    precision_interval: dict[str, Interval]
    flagged: float
    """The share of the rows that were predicted as positive."""
    flagged_interval: Interval
    positive_share: float
    """The share of the rows that are of the positive class."""
    positive_share_interval: Interval
    mean_probability: float | None = None
    """The positive class's. A calibrated model's lies in the interval of the positive share."""
    ece: float | None = None
    """The expected calibration error."""
    ece_interval: Interval | None = None


class Subgroup(BaseModel, frozen=True):
    """The test rows that have one value in a column."""

    column: str
    """One of the data set's `subgroups`."""
    value: str
    """The value that these rows have in it."""
    rows: int
    """The number of rows."""
    test: SubgroupScore
    """Their scores."""
    worse_off: bool = False
    """Whether a class's recall, or the positive class's precision, is significantly lower than in
    the rest of the column."""


class Difference(BaseModel, frozen=True):
    """A method's objective minus the leader's or the reference's, on the same test rows."""

    mean: float
    """The difference."""
    interval: Interval
    """Its 95 % interval, widened for the number of comparisons."""
    tie: bool
    """Whether the difference is not significant."""
    inconclusive: bool = False
    """Whether it is a tie with so wide an interval that the method may yet be much worse, or much
    better than a reference."""
    better: bool = False
    """Whether it is significantly better than the reference. If it is neither this nor a tie, it is
    significantly worse."""


class Selected(BaseModel, frozen=True):
    """The leading method, and what to expect of it once the luck of leading is taken out."""

    method: str
    """The leader's name."""
    test: dict[str, float] | None
    """G-mean and the study's objective; none for a study with no test rows."""


class Comparison(BaseModel, frozen=True):
    """The methods on one data set."""

    scores: dict[str, HeldOutScore]
    differences: dict[str, Difference]
    """For every method but the leader."""
    selected: Selected
    warnings: list[str]
    from_reference: dict[str, Difference] = {}
    """For every other method, where a reference was scored."""


class PairTest(BaseModel, frozen=True):
    first: str
    """The winner or, in a tie, the method of better mean rank."""
    second: str
    p_value: float
    """Wilcoxon's signed-rank test, Holm-corrected."""
    tie: bool


class Ranking(BaseModel, frozen=True):
    """The methods across data sets."""

    datasets: list[str]
    """The data sets that were ranked."""
    mean_ranks: dict[str, float]
    """By method, best first. Rank 1 is the best."""
    friedman_p_value: float | None
    """The p-value of Friedman's test that the methods differ."""
    pairs: list[PairTest]
    """Every pair, with a reference too."""
    verdict: str
    """The answer in words."""
    independent: int | None = None
    """With a sweep, how many data sets the tests count: its entries are one, by their mean."""
    reference: str | None = None
    """The study's, if it has a score on every data set."""
    against_reference: list[PairTest] = []
    """Its pair with each other method, corrected for these pairs alone. Friedman's test plays no
    part in them."""
