"""What a comparison takes and gives. The pydantic models are part of the results' JSON."""

from dataclasses import dataclass

from pydantic import BaseModel

from skewtune_trainables.arrays import Floats, Ints

Interval = tuple[float, float]


@dataclass(frozen=True)
class FoldPredictions:
    """What one search's winner made of its test rows."""

    repeat: int
    rows: Ints
    scores: Floats
    """`[rows, classes]`. The prediction is the argmax."""


class Metrics(BaseModel, frozen=True):
    gmean: float
    balanced_accuracy: float
    f1: float
    auc: float
    average_precision: float
    min_recall: float
    objective: float
    """The value of the study's objective, whatever that is."""


class HeldOutScore(Metrics, frozen=True):
    """A method's score on test rows. Intervals are 95 %."""

    gmean_interval: Interval
    objective_interval: Interval
    """The interval of the study's objective."""
    rows: dict[str, int]
    """By class: the rows that were tested at least once."""
    recall: dict[str, float]
    recall_interval: dict[str, Interval]
    confusion: list[list[int]]
    """Rows are true classes and columns predicted ones, summed over the repeats."""


class Difference(BaseModel, frozen=True):
    """A method's objective minus the leader's, on the same test rows."""

    mean: float
    interval: Interval
    """Widened for the number of comparisons."""
    tie: bool
    """The difference is not significant."""
    inconclusive: bool = False
    """A tie whose interval is so wide that the method may yet be much worse."""


class Selected(BaseModel, frozen=True):
    """The leading method, and what to expect of it once the luck of leading is taken out."""

    method: str
    test: dict[str, float] | None
    """G-mean and the study's objective; none for a study with no test rows."""


class Comparison(BaseModel, frozen=True):
    """The methods on one data set."""

    scores: dict[str, HeldOutScore]
    differences: dict[str, Difference]
    """For every method but the leader."""
    selected: Selected
    warnings: list[str]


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
    mean_ranks: dict[str, float]
    """Best first; 1 is best."""
    friedman_p_value: float | None
    pairs: list[PairTest]
    verdict: str
