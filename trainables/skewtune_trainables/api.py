"""All that the author of a method or a network reads. Importing it loads no heavy library.

A `Method` declares its `Setting`s, and changes the study's network through hooks or brings a
`Learner` of its own, which `learner.py` describes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from skewtune_trainables.arrays import Floats, Inputs, Ints
from skewtune_trainables.learner import Config as Config
from skewtune_trainables.learner import EpochResult as EpochResult
from skewtune_trainables.learner import FoldData as FoldData
from skewtune_trainables.learner import Layout as Layout
from skewtune_trainables.learner import Learner as Learner
from skewtune_trainables.learner import Member as Member
from skewtune_trainables.learner import OneByOne as OneByOne
from skewtune_trainables.learner import Solo as Solo
from skewtune_trainables.losses import BATCH_LOSSES, RowLoss
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.parameters import ANY_NAME
from skewtune_trainables.predictor import Predictor
from skewtune_trainables.recipe import first_costly_epoch
from skewtune_trainables.rows import Features, Kind

if TYPE_CHECKING:
    from torch.nn import Module


@dataclass(frozen=True)
class DataShape:
    """What the cost of training depends on."""

    kind: Kind
    class_counts: tuple[int, ...]
    """Of one training fold."""
    inputs: int
    """Columns, pixels or terms."""
    image: tuple[int, int, int] | None = None
    """`(channels, height, width)`, where the rows are images."""
    image_size: tuple[int, int] | None = None
    """Where the data set states one."""
    tokens: int = 0
    """About how many the longest text of a batch has, where the rows are texts."""


@dataclass(frozen=True)
class Setting:
    """Something that a study can fix or search. Its values have the type of its default.

    Args:
        default: The value where neither the study nor its search space gives one.
        description: What it does, for the study file's schema.
        search: What is searched in place of the default: a dict of `low`, `high` and `log`, or
            one of `choices`.
        at_least: The lowest value that a number may have.
        above: A number must be larger than this.
        at_most: The highest value that a number may have.
        among: The only values that it may have.
        code: Whether a value may also be a user's `module:name`.
        models: Whether it may also name a pretrained model.
        own_settings: A function from one of its values to that value's own settings by name,
            which a study gives as `key__name`. The name `*` stands for any.
        skips: Choices of a shared search space that this method leaves out.
        applies: A function of a trial's other values that says whether to draw this one at all.
        auto: A function of the settings declared before it and of the data's shape. It returns
            what the value `auto` stands for.
        auto_range: A function of the class counts. It returns what `auto` stands for at the low
            and the high end of a range.

    Example:
        >>> power = Setting(0.5, "1 is inverse frequency.", search={"low": 0.25, "high": 1})
    """

    default: Any
    description: str = ""
    _: KW_ONLY
    search: Mapping[str, Any] | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    among: tuple[Any, ...] = ()
    code: bool = False
    models: bool = False
    own_settings: "Callable[[str], Mapping[str, Setting]] | None" = None
    skips: tuple[str, ...] = ()
    applies: Callable[[Mapping[str, Any]], bool] | None = None
    auto: Callable[[Config, DataShape], Any] | None = None
    auto_range: Callable[[Sequence[int]], tuple[float, float]] | None = None

    def takes(self, value: str, key: str) -> bool:
        """Whether this value has an own setting for a key such as `network__depth`."""
        names = self.own_settings(value) if self.own_settings else {}
        return key.partition("__")[2] in names or ANY_NAME in names


ROUND_SETTINGS = {
    "ensemble": Setting(
        True,
        "Whether the model is the mean of the inner folds' models, or the first fold's model "
        "alone. It has no effect with `refit` or `time`.",
    ),
    "decision": Setting(
        "argmax",
        "How scores become a class. `argmax` takes the highest score. `tuned` first adds an "
        "offset to each class, fitted on validation rows. `calibrated` picks epochs and configs "
        "by their calibrated log loss, and then places the offsets by the probabilities. `auto` "
        "is `tuned` where class costs cannot balance the rarest class, and otherwise `argmax`. "
        "An objective with its own operating point needs no offsets.",
        among=("argmax", "tuned", "calibrated"),
    ),
    "pruner": Setting(
        "halving",
        "How weak configs are stopped early. `halving` stops half of a round's configs after a "
        "quarter of the epochs, and again after half. `asha` starts earlier, prunes more often, "
        "and also compares with earlier rounds. It cannot be searched.",
        among=("halving", "asha"),
    ),
}
"""What the round itself reads, whatever is trained."""


class Resampled(NamedTuple):
    inputs: Inputs
    labels: Ints
    notes: tuple[str, ...] = ()
    """Where the resampler had to do something else than usual: one sentence each."""
    sources: Ints | None = None
    """For each row, the given one whose weight, costs, group and time it takes."""


class Size(NamedTuple):
    """Of a network, and of one row's way through it."""

    weights: int
    products: float
    """Multiply-adds."""
    trained: float = 1
    """The share of its weights that is not frozen."""


@dataclass(frozen=True, eq=False)
class Network:
    """A family of networks, which every method with `NETWORK_SETTINGS` can train."""

    name: str
    summary: str
    build: Callable[[Config, Layout, int], "Module"]
    """`(config, layout, seed)`, on the CPU. It takes `[rows, width]`, images flattened too."""
    size: Callable[[Config, Layout], Size]
    _: KW_ONLY
    settings: Mapping[str, Setting] = field(default_factory=dict)
    """Its own. A study gives `x` as `network__x`, and so does the config that its hooks get."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Values or ranges for other settings, in place of a preset's."""
    needs_images: bool = False
    reads_init: bool = False
    """Whether the setting `init` gives its first weights."""
    to_shrink: str = "a smaller network"
    """Ends the sentence that refuses one with too many weights."""
    has_body: bool = False
    """Whether the module is `head(features(rows))`, with `feature_width` values between them."""
    body_lr: Callable[[Config], float] | None = None
    """A factor on the learning rate of `features`."""
    autocasts: bool = False
    """Whether bfloat16 may pay, under `precision: mixed`."""
    encoder: Callable[[Config, Features], Any] | None = None
    """Its own `Encoder` for these training rows, whatever `encoding` says."""
    stored: Callable[[Config], Mapping[str, Any]] | None = None
    """What `build` needs in its config, beside its settings, to take stored weights."""
    dense_layers: Callable[[Config], Sequence[int]] | None = None
    """The hidden widths, if it is dense layers with ReLU between them, and nothing else."""
    packed: Callable[[Sequence[Member], str], Learner] | None = None
    """Trains members of one `shape` as one batched network, unless the rows are sparse."""
    predictor: Callable[["Module"], Predictor] | None = None
    """A copy that needs no torch, in place of the module's stored weights."""

    def ignores(self, key: str) -> bool:
        """Of the settings that all methods offer, those that only some families read."""
        reads = {
            "hidden": "hidden" in self.settings,
            "init": self.reads_init,
            "encoding": self.encoder is None,
        }
        return not reads.get(key, True)


@dataclass(frozen=True, eq=False)
class Method:
    """A way of training. With no hook at all, it trains the study's network on the rows as given.

    A hook that needs a heavy library imports it when it is called.

    Args:
        name: What results call it.
        summary: What it does, in a sentence or two.
        settings: The `Setting`s that it reads, by key. Only these are searched. Without `epochs`,
            it fits in one go.
        fixed: Values that no study can change.
        class_weights: A function of `(config, class_counts)` that returns each class's weight. The
            counts are the training fold's. Row weights change their shares, but not their sum.
        logit_shift: A function of the same two. What it returns is added to the outputs in the
            loss, but not in predictions.
        loss: A function of the same two that returns a loss, in place of the setting `loss`.
        resample: A function of `(encoded training rows, labels, config, seed)` that returns new
            rows and labels. Configs that differ only in the network's settings share the result.
        learner: A function of `(members, device)` that returns a `Learner`, to train something
            other than the network, or to train it in another way.
        reads_batches: Whether its `resample` and `learner` can take rows that stay on disk, and
            read them by the batch.
        last_stage: For training in stages: a function of the config that returns the first epoch
            of the last stage.
        resampled_rows: A function of the class counts that returns how many rows `resample` gives.
        extra_weights: A function of the inputs' width and the class counts that returns how many
            weights train beside the network's.
        seconds: A function of the config and the data's shape that estimates the time of one fold
            on one core. By default, the network's estimate is used.
        row_seconds: A function of the config that estimates the time to score one row with one
            fold's model.
        low_fidelity: For a method that fits in one go: a function of the config that returns the
            values of a cheap fit, by which `asha` ranks configs.
        patience: A config ends once its validation loss has not fallen for this many epochs.
        warm_start: Whether a search starts with configs that did well on other tables, unless the
            study says otherwise.
        holds_monotone: Whether its learner keeps exactly to `layout.monotone`.
        parameters: For a method that wraps a user's code: a function of that code's `module:name`
            that returns its further settings, with their defaults. The name `*` stands for any.

    Example:
        >>> from skewtune import NETWORK_SETTINGS, Method
        >>> root = Method(
        ...     "root_weighted",
        ...     "Weighs class m by the square root of max n / n_m.",
        ...     NETWORK_SETTINGS,
        ...     class_weights=lambda config, counts: (counts.max() / counts) ** 0.5,
        ... )
    """

    name: str
    summary: str
    settings: Mapping[str, Setting]
    _: KW_ONLY
    fixed: Mapping[str, Any] = field(default_factory=dict)
    class_weights: Callable[[Config, Ints], Floats] | None = None
    logit_shift: Callable[[Config, Ints], Floats] | None = None
    loss: Callable[[Config, Ints], RowLoss] | None = None
    resample: Callable[[Inputs, Ints, Config, int], Resampled | tuple[Inputs, Ints]] | None = None
    learner: Callable[[Sequence[Member], str], Learner] | None = None
    reads_batches: bool = False
    last_stage: Callable[[Config], int] | None = None
    resampled_rows: Callable[[Sequence[int]], int] = lambda counts: len(counts) * max(counts)
    extra_weights: Callable[[int, Sequence[int]], int] = lambda width, counts: 0
    seconds: Callable[[Config, DataShape], float] | None = None
    row_seconds: Callable[[Config], float] | None = None
    low_fidelity: Callable[[Config], Mapping[str, Any]] | None = None
    patience: int | None = None
    warm_start: bool = False
    holds_monotone: bool = False
    parameters: Callable[[str], Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        """Methods are compared under one decision rule, so each reads it."""
        if "decision" not in {**self.settings, **self.fixed}:
            settings = {**self.settings, "decision": ROUND_SETTINGS["decision"]}
            object.__setattr__(self, "settings", settings)

    @property
    def has_network(self) -> bool:
        """If so, it may use a GPU, and one learner takes all members of equal `shape`."""
        return "network" in self.settings

    @property
    def has_epochs(self) -> bool:
        return "epochs" in self.settings or "epochs" in self.fixed

    def last_stage_from(self, config: Config) -> int:
        """The epoch, from 0, in which its deferred costs or its last stage begin.

        Earlier epochs are not yet the method, so none of them is kept or judged.
        """
        if self.last_stage:
            return self.last_stage(config)
        has_costs = self.class_weights or config.get("loss") in BATCH_LOSSES
        return first_costly_epoch(config) if has_costs and self.has_network else 0

    def reads(self, key: str) -> bool:
        """Undeclared keys are passed on: `loss__x` to the loss, and any to wrapped code."""
        return key in self.settings or bool(self.owner(key) or self.parameters)

    def owner(self, key: str) -> str | None:
        """The setting whose values may take this key, as `network` is for `network__depth`."""
        owner, _, name = key.partition("__")
        has_own = owner in self.settings and self.settings[owner].own_settings
        return owner if name and has_own and key not in self.settings else None

    def config(self, params: Mapping[str, Any]) -> Config:
        """From values that may have passed through JSON."""
        defaults = {
            key: each.default for key, each in (ROUND_SETTINGS | dict(self.settings)).items()
        }
        given = {k: tuple(v) if isinstance(v, list) else v for k, v in params.items()}
        if "network__hidden" in given and not is_code(given.get("network")):
            given["hidden"] = given["network__hidden"]
        return Config(
            defaults | {k: v for k, v in given.items() if self.reads(k)} | dict(self.fixed)
        )
