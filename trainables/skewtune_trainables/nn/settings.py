"""The settings of the study's network. Planning reads them, so they need no torch."""

import math
from collections.abc import Mapping

from skewtune_trainables.api import ROUND_SETTINGS, Config, DataShape, Setting
from skewtune_trainables.losses import BATCH_LOSSES, LOSSES
from skewtune_trainables.nn.networks import NAMED_NETWORKS, NETWORKS, network_settings
from skewtune_trainables.own_code import is_code
from skewtune_trainables.own_code.parameters import parameters_of

AUTO_STEPS, AUTO_EPOCHS = 200, (10, 100)
CYCLES_STEPS, CYCLES_EPOCHS = 600, (16, 64)
"""Under `schedule: cycles`, whose first cycle is a fifteenth of the epochs."""
MOST_COUNT = 100_000


def _auto_batch_size(config: Config, shape: DataShape) -> int:
    return min(max(1 << round(math.log2(sum(shape.class_counts)) / 2), 32), 512)


def _auto_epochs(config: Config, shape: DataShape) -> int:
    steps = math.ceil(sum(shape.class_counts) / config.batch_size)
    has_cycles = config.get("schedule") == "cycles"
    wanted, (least, most) = (
        (CYCLES_STEPS, CYCLES_EPOCHS) if has_cycles else (AUTO_STEPS, AUTO_EPOCHS)
    )
    return min(max(math.ceil(wanted / steps), least), most)


def _loss_settings(name: str) -> dict[str, Setting]:
    """A loss's parameter is continuous unless it is annotated as an `int`."""
    parameters = parameters_of(name, "forward") if is_code(name) else {}
    return {k: Setting(0 if p.annotation in (int, "int") else 0.0) for k, p in parameters.items()}


NETWORK_SETTINGS = {
    "lr": Setting(1e-3, "The network's learning rate.", above=0, at_most=1e6),
    "loss": Setting(
        "cross_entropy",
        "The loss for raw outputs `o` and a one-hot label `d`. `l2` is `sum (d - o)^2`, and "
        "`l2_sigmoid` is the same for `sigmoid(o)`. `hinge` is the multi-class hinge loss, "
        "`hinge2` its square and `hinge3` its cube. `mfe` sums each class's mean error in the "
        "batch, and `msfe` the squares of those means. These two take no class costs, and only "
        "`cost_sensitive` searches them. Your own `module:function` gets a setting `loss__x` as "
        "`x`.",
        among=tuple(LOSSES),
        code=True,
        own_settings=_loss_settings,
        skips=BATCH_LOSSES,
    ),
    "loss_scale": Setting(
        1.0,
        "A factor on every row's loss, to match code that scales a loss differently. `mfe` and "
        "`msfe` ignore it.",
        above=0,
        at_most=1e6,
    ),
    "network": Setting(
        "mlp",
        "The network to train: a built-in one, a pretrained model to fine-tune, or your own "
        "`module:function`. Give a network's own setting `x` as `network__x`. A network may have "
        "250 million weights.",
        among=NAMED_NETWORKS,
        code=True,
        models=True,
        own_settings=network_settings,
    ),
    "hidden": NETWORKS["mlp"].settings["hidden"],
    "init": Setting(
        "uniform",
        "How the first weights are drawn. `uniform` is PyTorch's default, `he` is N(0, 2 / "
        "inputs), and `small_normal` is N(0, 0.01^2). It does not apply to `resnet` or to your "
        "own network.",
        among=("uniform", "he", "small_normal"),
    ),
    "optimizer": Setting(
        "adam",
        "As in `torch.optim`. `sgd` has momentum 0.9. `gamo` always uses Adam.",
        among=("sgd", "adam", "adamw"),
    ),
    "batch_size": Setting(
        32,
        "Rows per step. An epoch's last batch is filled up with its first rows. `auto` is the "
        "power of two nearest to the square root of the training rows, from 32 to 512.",
        at_least=1,
        at_most=MOST_COUNT,
        auto=_auto_batch_size,
    ),
    "epochs": Setting(
        30,
        "Passes over the training rows. The epoch that is best on validation rows is kept. "
        "`auto` is as many as make 200 steps, from 10 to 100. With `schedule: cycles`, it is as "
        "many as make 600 steps, from 16 to 64.",
        at_least=1,
        at_most=MOST_COUNT,
        auto=_auto_epochs,
    ),
    "weight_decay": Setting(
        0.0,
        "The L2 penalty, as in `torch.optim`. The default decay of `resnet` and of fine-tuning "
        "is meant for `adamw`, and no other optimizer gets it.",
        at_least=0,
        at_most=1e9,
    ),
    "schedule": Setting(
        "constant",
        "How `lr` changes from epoch to epoch. `cosine` lowers it along half a cosine. `step` "
        "divides it by 100 at 80 % of the epochs, and again at 90 %. `cycles` rises and falls "
        "four times, each time twice as slowly.",
        among=("constant", "cosine", "step", "cycles"),
    ),
    "warmup": Setting(
        0,
        "The number of epochs over which `lr` rises evenly to its full value.",
        at_least=0,
        at_most=MOST_COUNT,
    ),
    "augment": Setting(
        "none",
        "Random changes to training images. `crop` shifts each image by up to an eighth of each "
        "side, and `crop_flip` also mirrors half of them. Your own `module:function` takes an "
        "encoded float32 batch on the device, and returns the same shape.",
        among=("none", "crop", "crop_flip"),
        code=True,
    ),
    "mixup": Setting(
        0.0,
        "Trains on mixes of two rows and of their losses, in shares drawn from Beta(`mixup`, "
        "`mixup`) (Zhang et al., 2018). 0 turns it off.",
        at_least=0,
        at_most=100,
    ),
    "costs_from": Setting(
        0.0,
        "Class costs begin at this share of the epochs. No earlier epoch is kept or pruned, "
        "unless a time limit ends the training.",
        at_least=0,
        at_most=1,
    ),
    "precision": Setting(
        "float32",
        "`mixed` multiplies in bfloat16 where the hardware supports it and the network is large "
        "enough, so results depend on the hardware. Weights stay in float32.",
        among=("float32", "mixed"),
    ),
    "encoding": Setting(
        "standard",
        "How a number column is scaled. `minmax` maps it to 0 to 1. `pooled` standardises all "
        "number columns with one mean and deviation. `standard` standardises each column and "
        "draws in its long tails. To that, `bins` adds up to 16 quantile bins, `cuts` up to 7 "
        "steep ramps where a tree would split, `kernel` 96 features of a Gaussian kernel, and "
        "`splines` seven cubic B-splines. `scores` turns a lone text column into a linear "
        "model's scores, and is `standard` on a table.",
        among=("minmax", "pooled", "standard", "bins", "cuts", "kernel", "splines", "scores"),
    ),
    **ROUND_SETTINGS,
}
"""The settings that a `Method` declares in order to train the study's network, by key.

Example:
    >>> settings = {**NETWORK_SETTINGS, "power": Setting(0.5)}
"""

FIXED_LOSS_SETTINGS = {
    key: setting for key, setting in NETWORK_SETTINGS.items() if not key.startswith("loss")
}
"""For a method that has its own loss."""


def without(settings: Mapping[str, Setting], *keys: str) -> dict[str, Setting]:
    """For a method that has no use for these keys."""
    return {key: setting for key, setting in settings.items() if key not in keys}
