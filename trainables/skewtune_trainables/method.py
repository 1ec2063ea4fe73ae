"""What a method declares. Reading it imports neither torch nor scikit-learn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skewtune_trainables.api import Learner, Member
from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.config import Config
from skewtune_trainables.round.records import DataShape

ROW_LOSSES = ("l2", "l2_sigmoid", "hinge", "hinge2", "hinge3", "cross_entropy")
"""A mean over rows, each weighted by its class."""
BATCH_LOSSES = ("mfe", "msfe")
"""Wang's forms, which work on the whole batch and take no class weights."""
LOSSES = (*ROW_LOSSES, *BATCH_LOSSES)

NETWORK_SETTINGS = (
    "lr",
    "network",
    "hidden",
    "init",
    "optimizer",
    "batch_size",
    "epochs",
    "weight_decay",
    "schedule",
    "encoding",
    "ensemble",
    "decision",
)
"""What every method that trains the study's network reads, beside its loss."""
LOSS_SETTINGS = ("loss", "loss_scale")


@dataclass(frozen=True)
class Resampled:
    inputs: Inputs
    labels: Ints
    notes: tuple[str, ...] = ()
    """Where the resampler had to do something else than usual: one sentence each."""


def filled_up(counts: Sequence[int]) -> int:
    """The rows of a fold once every class is as large as the largest."""
    return len(counts) * max(counts)


@dataclass(frozen=True)
class Method:
    """With no hook at all, it trains the study's network on the rows as they are.

    A hook that needs a heavy library imports it when it is called.
    """

    name: str
    summary: str
    settings: tuple[str, ...]
    """The keys of `Config` that it reads. Only these are searched."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Settings that always have one value. What is fitted in one go fixes `epochs` at 1."""
    losses: tuple[str, ...] = ()
    """The loss forms that it searches."""
    uses_gpu: bool = True
    packs: bool = True
    """Whether one learner takes the members of many configs, given that their `shape` is equal."""
    class_weights: Callable[[Config, Ints], Floats] | None = None
    """From the training fold's class counts, the weight of each class's rows."""
    logit_shift: Callable[[Config, Ints], Floats] | None = None
    """From the same counts, what is added to the outputs in the loss, but not in predictions."""
    resample: Callable[[Inputs, Ints, int, int], Resampled] | None = None
    """`(encoded training rows, labels, neighbours, seed)`. A round's configs share the result."""
    learner: Callable[[Sequence[Member], str], Learner] | None = None
    """`(members, device)`, for a method that trains something else, or in another way."""
    resampled_rows: Callable[[Sequence[int]], int] = filled_up
    """From the class counts, how many rows `resample` gives."""
    extra_weights: Callable[[int, Sequence[int]], int] = lambda width, counts: 0
    """From the inputs' width and the class counts, the weights that train beside the network's."""
    seconds: Callable[[Config, DataShape], float] | None = None
    """One config on one fold, on one core, if the cost is not that of the study's network."""
