"""Every setting that a study can fix or search."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from skewtune_spaces.domains import ANY_INTEGER, Domain, Pick, Section, Span

Positive = Annotated[float, Field(gt=0, le=1e6, strict=True)]
NonNegative = Annotated[float, Field(ge=0, le=1e9, strict=True)]
Share = Annotated[float, Field(gt=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=1, le=100_000, strict=True), ANY_INTEGER]
Leaves = Annotated[int, Field(ge=2, le=100_000, strict=True), ANY_INTEGER]
Widths = Annotated[tuple[Count, ...], Field(max_length=100)]
Loss = Literal["l2", "l2_sigmoid", "hinge", "hinge2", "hinge3", "cross_entropy", "mfe", "msfe"]
Network = Annotated[str, Field(pattern=r"^(mlp|cnn|[\w.]+:\w+)$")]
Decision = Literal["argmax", "tuned"]
CountOrAuto = Annotated[
    Annotated[Literal["auto"], Tag("<auto>")] | Annotated[Span[Count, Count], Tag("<given>")],
    Discriminator(lambda given: "<auto>" if isinstance(given, str) else "<given>"),
]


class Params(Section):
    """A method reads the settings that apply to it, and ignores the rest."""

    tau: Span[NonNegative, NonNegative | Literal["auto"]] | None = None
    """Strength of the class costs: class m weighs 1 + tau * (1 - n_m / max n)."""
    lr: Span[Positive, Positive] | None = None
    """Learning rate of the networks."""
    loss: Pick[Loss] | None = None
    """Loss form."""
    loss_scale: Span[Positive, Positive] | None = None
    """A factor on the loss of every row. `mfe` and `msfe` take none."""
    network: Pick[Network] | None = None
    """`mlp`, `cnn` (images), or `module:function` for a network of your own."""
    hidden: Pick[Widths] | None = None
    """Units in each hidden layer of an MLP; `[]` is a linear model."""
    init: Pick[Literal["uniform", "he", "small_normal"]] | None = None
    """First weights: torch's default, He's normal, or N(0, 0.01^2)."""
    optimizer: Pick[Literal["sgd", "adam"]] | None = None
    """SGD has momentum 0.9."""
    batch_size: CountOrAuto | None = None
    """Rows per step. `auto` grows with the square root of the training rows."""
    epochs: CountOrAuto | None = None
    """Passes over the training rows, of which the best is kept. `auto` gives few rows more."""
    weight_decay: Span[NonNegative, NonNegative] | None = None
    """L2 penalty, added to the gradient."""
    schedule: Pick[Literal["constant", "cosine"]] | None = None
    """How the learning rate changes by epoch."""
    encoding: Pick[Literal["minmax", "pooled", "standard", "bins", "cuts", "kernel"]] | None = None
    """How numbers are given to a network."""
    ensemble: Pick[bool] | None = None
    """Whether to predict with the mean of the inner folds' models, or with the first alone."""
    decision: Pick[Decision] | None = None
    """`tuned` fits per-class offsets on validation rows before the argmax."""
    neighbours: Span[Count, Count] | None = None
    """Nearest neighbours of SMOTE, Borderline-SMOTE and ADASYN."""
    gamo_loss: Pick[Literal["least_squares", "cross_entropy"]] | None = None
    """GAMO's loss variant."""
    adjustment: Span[NonNegative, NonNegative] | None = None
    """The factor of the log class shares in `logit_adjusted`."""
    trees: Span[Count, Count] | None = None
    """Trees in a forest, or boosting rounds."""
    min_leaf: Span[Count, Count] | None = None
    """The fewest rows in a leaf."""
    feature_share: Span[Share, Share] | None = None
    """The share of the inputs that a tree's split may look at."""
    leaves: Span[Leaves, Leaves] | None = None
    """The most leaves in a boosted tree."""
    shrinkage: Span[Share, Share] | None = None
    """Learning rate of the boosted trees."""

    def domains(self) -> dict[str, Domain]:
        """The settings that are given."""
        return {key: domain for key, domain in self if domain is not None}
